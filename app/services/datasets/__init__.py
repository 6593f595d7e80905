"""Loan histories: uploading, importing, listing and deleting them."""
