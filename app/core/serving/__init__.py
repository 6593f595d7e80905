"""A fitted model as it serves: what it takes, what it doubts, and what is stored of it."""
