"""The long-running filter: it follows a mailbox, sorts new mail and learns from its owner."""
