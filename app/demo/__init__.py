"""Sample data and models for `loanleaf serve --demo`."""
