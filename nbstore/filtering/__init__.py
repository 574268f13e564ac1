"""Sorting live mail: header stamping, the sorter and its mailboxes, the spamd server."""
