"""How the prediction log is written, indexed and read."""
