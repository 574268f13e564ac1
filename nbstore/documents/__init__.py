"""Folders and mailboxes to messages, and messages to features. Knows no SQL."""
