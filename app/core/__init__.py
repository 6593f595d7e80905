"""Learning and scoring. Standard library only, and no I/O."""
