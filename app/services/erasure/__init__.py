"""Removing a person from datasets, models and the log."""
