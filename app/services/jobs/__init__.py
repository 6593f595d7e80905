"""Work that outlasts a request: its queue, its runner and the periodic clean-up."""
