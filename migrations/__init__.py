"""The Alembic history of a store. A revision never imports nbstore."""
