"""An IMAP account as a mailbox to watch."""
