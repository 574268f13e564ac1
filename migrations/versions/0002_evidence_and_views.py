"""The labels that imports must not give."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "nbstore_withheld",
        *required(sa.Integer, "model_id"),
        *required(KEY, "id", "category"),
        sa.PrimaryKeyConstraint("model_id", "id", "category"),
        sqlite_with_rowid=False,
    )
    # The watcher narrows these to categories when it next decides on each message.
    op.execute(
        "INSERT INTO nbstore_withheld SELECT DISTINCT model_id, id, '' FROM nbstore_messages"
        """ WHERE state NOT LIKE '%"stage":"confirmed"%'"""
    )
