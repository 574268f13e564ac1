"""Where documents come from, and what labels them there: folders, mailboxes on disk, pipes."""
