"""The counts, the ledger, the watcher's records and the public views."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    create_tables()
    create_watcher_tables()
    create_views()


def create_tables() -> None:
    op.create_table(
        "nbstore_models",
        sa.Column("id", sa.Integer, primary_key=True),
        *required(KEY, "name"),
        *required(sa.Text, "settings"),
        *required(sa.BigInteger, "vocabulary", "generation", "horizon"),
        sa.UniqueConstraint("name", name="nbstore_models_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "nbstore_categories",
        sa.Column("id", sa.Integer, primary_key=True),
        *required(sa.Integer, "model_id"),
        *required(KEY, "name"),
        *required(sa.BigInteger, "documents", "occurrences", "presences", "weight"),
        sa.UniqueConstraint("model_id", "name", name="nbstore_categories_name"),
    )
    op.create_table(
        "nbstore_feature_counts",
        *required(sa.Integer, "model_id"),
        *required(KEY, "feature"),
        *required(sa.Integer, "category_id"),
        *required(sa.BigInteger, "documents", "occurrences", "weight"),
        sa.PrimaryKeyConstraint("model_id", "feature", "category_id"),
        sqlite_with_rowid=False,
        # Room in each page lets Postgres update a count without touching the index.
        postgresql_with={"fillfactor": 70},
    )
    op.create_table(
        "nbstore_documents",
        *required(sa.Integer, "model_id"),
        *required(KEY, "id"),
        *required(sa.Integer, "category_id"),
        *required(sa.Text, "origin"),
        *required(sa.BigInteger, "received", "learned"),
        *required(sa.Integer, "extractor"),
        sa.Column("source", sa.Text),
        *required(sa.LargeBinary, "features"),
        sa.PrimaryKeyConstraint("model_id", "id"),
    )
    op.create_table(
        "nbstore_forgotten",
        *required(sa.Integer, "model_id"),
        *required(KEY, "id"),
        *required(sa.BigInteger, "received", "forgotten"),
        sa.PrimaryKeyConstraint("model_id", "id"),
        sqlite_with_rowid=False,
    )


def create_watcher_tables() -> None:
    op.create_table(
        "nbstore_mailboxes",
        *required(sa.Integer, "model_id"),
        *required(KEY, "name"),
        *required(sa.Text, "state"),
        sa.PrimaryKeyConstraint("model_id", "name"),
    )
    op.create_table(
        "nbstore_places",
        *required(sa.Integer, "model_id"),
        *required(KEY, "place", "id"),
        *required(sa.Integer, "flags"),
        sa.PrimaryKeyConstraint("model_id", "place"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nbstore_messages",
        *required(sa.Integer, "model_id"),
        *required(KEY, "id"),
        *required(sa.Integer, "mailbox"),
        *required(sa.Text, "state"),
        sa.PrimaryKeyConstraint("model_id", "id", "mailbox"),
    )
    op.create_table(
        "nbstore_agenda",
        *required(sa.Integer, "model_id", "mailbox"),
        *required(sa.BigInteger, "due"),
        *required(KEY, "id"),
        sa.PrimaryKeyConstraint("model_id", "mailbox", "due", "id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nbstore_journal",
        *required(sa.Integer, "model_id"),
        *required(sa.BigInteger, "number", "time"),
        *required(sa.Text, "mailbox", "id", "action", "state", "folder"),
        sa.Column("target", sa.Text),
        sa.Column("category", sa.Text),
        sa.Column("score", sa.Double),
        *required(sa.Text, "reason", "sender", "subject"),
        sa.PrimaryKeyConstraint("model_id", "number"),
    )


def setting(name: str, default: float) -> str:
    if op.get_bind().dialect.name == "sqlite":
        stored = f"json_extract(m.settings, '$.{name}')"
    else:
        stored = f"CAST(m.settings AS json) ->> '{name}'"
    return f"coalesce(CAST({stored} AS double precision), {default})"


def create_views() -> None:
    op.execute(
        """
        CREATE VIEW counts AS
        SELECT m.name AS model, f.feature, c.name AS category, f.documents, f.occurrences
        FROM nbstore_models AS m
        JOIN nbstore_feature_counts AS f ON f.model_id = m.id
        JOIN nbstore_categories AS c ON c.id = f.category_id
        """
    )
    op.execute(
        """
        CREATE VIEW category_counts AS
        SELECT m.name AS model, c.name AS category, c.documents, c.occurrences
        FROM nbstore_models AS m
        JOIN nbstore_categories AS c ON c.model_id = m.id
        """
    )
    # There is no GROUP BY, so that any filter or join on `feature` reaches the index. Each
    # feature is represented by the first of its rows.
    same_feature = (
        "nbstore_feature_counts AS o WHERE o.model_id = f.model_id AND o.feature = f.feature"
    )
    op.execute(
        f"""
        CREATE VIEW probabilities AS
        SELECT model, feature, category, probability,
               (strength * assumed + seen * probability) / (strength + seen) AS weighted_probability
        FROM (
            SELECT m.name AS model, f.feature, c.name AS category,
                   CAST(coalesce(own.documents, 0) AS double precision)
                       / c.documents AS probability,
                   (SELECT CAST(sum(o.documents) AS double precision) FROM {same_feature}) AS seen,
                   {setting("strength", 1.0)} AS strength,
                   {setting("assumed", 0.5)} AS assumed
            FROM nbstore_models AS m
            JOIN nbstore_feature_counts AS f ON f.model_id = m.id
            JOIN nbstore_categories AS c ON c.model_id = m.id
            LEFT JOIN nbstore_feature_counts AS own
                ON own.model_id = f.model_id AND own.feature = f.feature AND own.category_id = c.id
            WHERE f.category_id = (SELECT min(o.category_id) FROM {same_feature})
        ) AS rates
        """
    )
