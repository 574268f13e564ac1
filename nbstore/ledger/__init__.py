"""Labelled documents to entries of the ledger and their sums. Knows no SQL."""
