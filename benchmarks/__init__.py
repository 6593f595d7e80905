"""Loanleaf against its peers. Run with `make bench`."""
