"""Runs revisions on the connection that nbstore has locked, inside its transaction."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table="nbstore_version",
    transactional_ddl=True,
)
context.run_migrations()
