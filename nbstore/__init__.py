"""A text and mail classifier whose counts live in SQLite or Postgres."""
