"""What each column is, and which of them a model learns from."""
