"""Writing receipts into the repository, by hand or after a merge."""
