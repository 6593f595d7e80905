"""The second stage: finding the header among the rows, and setting aside those that are no records."""
