"""Loanleaf: a REST service that scores loan applicants."""
