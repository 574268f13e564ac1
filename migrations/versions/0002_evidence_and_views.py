"""Weak evidence, correspondents, bases, the watcher's records that go with them, three views."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
PAGE = 2000


def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    create_tables()
    add_columns()
    convert_agenda()
    convert_mailboxes()
    convert_messages()
    create_views()


def create_table(name: str, key: list[sa.Column[Any]], *rest: sa.Column[Any]) -> None:
    key = required(sa.Integer, "model_id") + key
    primary_key = sa.PrimaryKeyConstraint(*(column.name for column in key))
    op.create_table(name, *key, *rest, primary_key, sqlite_with_rowid=False)


def create_tables() -> None:
    create_table("nbstore_withheld", required(KEY, "id", "category", "origin"))
    review = required(sa.Text, "review_with") + required(sa.BigInteger, "due")
    create_table("nbstore_unreviewed", required(KEY, "id"), *review)
    times = required(sa.BigInteger, "sent_from", "wrote_to", "rescued", "junked")
    create_table("nbstore_senders", required(KEY, "address"), *times)
    create_table(
        "nbstore_requests", required(sa.Integer, "mailbox") + required(KEY, "id", "request")
    )
    create_table("nbstore_held", required(sa.Integer, "mailbox") + required(KEY, "id"))


def add_columns() -> None:
    op.add_column("nbstore_models", sa.Column("base_id", sa.Integer))

    for name in "modified", "size":
        column = sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
        op.add_column("nbstore_places", column)
    op.add_column("nbstore_places", sa.Column("awaited", sa.Text))
    # What could not be read may only have been refused for a while.
    op.execute("UPDATE nbstore_places SET awaited = 'filed' WHERE id = ''")

    for name in "clues", "origin", "former_category", "former_origin":
        op.add_column("nbstore_journal", sa.Column(name, sa.Text))
    op.execute(
        "UPDATE nbstore_journal SET origin = CASE WHEN substr(reason, 1, 10) = 'moved from'"
        " THEN 'correction' ELSE 'import' END WHERE action = 'learn'"
    )


def convert_agenda() -> None:
    """Times below zero stood for the user's requests, and 2 ** 62 for a held move."""
    op.execute(
        "INSERT INTO nbstore_requests SELECT model_id, mailbox, id,"
        " CASE due WHEN -3 THEN 'undo' WHEN -2 THEN 'accept' ELSE 'discard' END"
        " FROM nbstore_agenda WHERE due < 0"
    )
    op.execute(
        "INSERT INTO nbstore_held SELECT model_id, mailbox, id FROM nbstore_agenda"
        f" WHERE due = {2**62}"
    )
    op.execute("DELETE FROM nbstore_agenda")
    op.execute("INSERT INTO nbstore_agenda SELECT model_id, mailbox, 0, id FROM nbstore_messages")


def convert_mailboxes() -> None:
    connection = op.get_bind()
    rows = connection.exec_driver_sql(
        "SELECT b.model_id, b.name, b.state, m.name FROM nbstore_mailboxes AS b"
        " JOIN nbstore_models AS m ON m.id = b.model_id"
    )
    update = "UPDATE nbstore_mailboxes SET state = :state WHERE model_id = :id AND name = :name"
    for model_id, name, text, model in rows.fetchall():
        old = json.loads(text)
        new = {
            key: old[key] for key in ("number", "started", "paused_until", "holder", "heartbeat")
        }
        new |= {"model": model, "was_trained": not old["seeding"], "is_surveyed": old["surveyed"]}
        # Without its cursor each folder is listed again, which shows the junk keywords.
        new["folders"] = {folder: {"size": size} for folder, size in old["sizes"].items()}
        new["roles"] = {f: role for f, role in old["roles"].items() if role in ("Junk", "Archive")}
        connection.execute(
            sa.text(update), {"state": json.dumps(new), "id": model_id, "name": name}
        )


def converted_message(old: dict[str, Any]) -> dict[str, Any]:
    same = "id", "homes", "copies", "deliveries", "found", "changed", "move", "attempts", "filed_by"
    new = {key: old[key] for key in same}
    stage = old["stage"]
    new["stage"] = "filed" if stage in ("confirmed", "ignored") else stage
    new["weighed_as"] = "import" if stage == "confirmed" else ""
    new["is_ignored"], new["is_placed"] = stage == "ignored", stage == "old"
    new["waiting_since"] = old["read_since"]
    if old["held"]:
        # The watcher fills in what kind of move this is, which takes the mailbox's layout.
        noticed = {"folder": old["noticed_in"], "noticed": old["noticed_at"]}
        new["correction"] = noticed | {"evidence": "moved to a mapped folder", "is_held": True}
    return new


def convert_messages() -> None:
    connection = op.get_bind()
    page = sa.text(
        "SELECT model_id, id, mailbox, state FROM nbstore_messages"
        " WHERE (model_id, id, mailbox) > (:model_id, :id, :mailbox)"
        f" ORDER BY model_id, id, mailbox LIMIT {PAGE}"
    )
    update = sa.text(
        "UPDATE nbstore_messages SET state = :state"
        " WHERE model_id = :model_id AND id = :id AND mailbox = :mailbox"
    )
    # The watcher narrows these to categories when it next decides on each message.
    op.execute(
        "INSERT INTO nbstore_withheld SELECT DISTINCT model_id, id, '', 'import'"
        """ FROM nbstore_messages WHERE state NOT LIKE '%"stage":"confirmed"%'"""
    )
    last = {"model_id": 0, "id": "", "mailbox": 0}
    while rows := [row._asdict() for row in connection.execute(page, last)]:
        for row in rows:
            row["state"] = json.dumps(converted_message(json.loads(row["state"])))
        connection.execute(update, rows)
        last = {key: rows[-1][key] for key in last}


def timestamp(seconds: str) -> str:
    if op.get_bind().dialect.name == "sqlite":
        return f"datetime({seconds}, 'unixepoch')"
    return f"to_timestamp({seconds})"


def create_views() -> None:
    op.execute(
        f"""
        CREATE VIEW learned_documents AS
        SELECT m.name AS model, d.id, c.name AS category, d.origin,
               {timestamp("d.received")} AS received, {timestamp("d.learned / 1000000")} AS learned,
               d.source
        FROM nbstore_models AS m
        JOIN nbstore_documents AS d ON d.model_id = m.id
        JOIN nbstore_categories AS c ON c.id = d.category_id
        """
    )
    op.execute(
        f"""
        CREATE VIEW mail_decisions AS
        SELECT m.name AS model, {timestamp("j.time")} AS time, j.mailbox, j.action, j.folder,
               j.target, j.category, j.score, j.sender, j.subject
        FROM nbstore_models AS m
        JOIN nbstore_journal AS j ON j.model_id = m.id
        WHERE j.state IN ('done', 'undone')
        """
    )
    # The strength is the square of the correlation between having the feature and being in the
    # category, with the correlation's sign. It needs no function that a SQLite shell may lack.
    # The stems that the setting `phrases` adds end with a star, and tell a reader nothing new.
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    phrases = (
        "json_extract(m.settings, '$.phrases') = 1"
        if is_sqlite
        else "CAST(m.settings AS json) ->> 'phrases' = 'true'"
    )
    op.execute(
        f"""
        CREATE VIEW telling_features AS
        SELECT model, category, feature, documents, everywhere - documents AS elsewhere,
               coalesce(
                   (documents * total - everywhere * size)
                   * abs(documents * total - everywhere * size)
                   / nullif(size * (total - size) * everywhere * (total - everywhere), 0),
                   0
               ) AS strength
        FROM (
            SELECT m.name AS model, c.name AS category, f.feature, f.documents,
                   CAST(c.documents AS double precision) AS size, m.total,
                   (SELECT CAST(sum(o.documents) AS bigint) FROM nbstore_feature_counts AS o
                    WHERE o.model_id = f.model_id AND o.feature = f.feature) AS everywhere
            FROM (
                SELECT m.id, m.name, CAST(sum(c.documents) AS double precision) AS total,
                       coalesce({phrases}, false) AS has_phrases
                FROM nbstore_models AS m
                JOIN nbstore_categories AS c ON c.model_id = m.id
                GROUP BY m.id, m.name, m.settings
            ) AS m
            JOIN nbstore_feature_counts AS f ON f.model_id = m.id
            JOIN nbstore_categories AS c ON c.id = f.category_id
            WHERE NOT (m.has_phrases AND substr(f.feature, length(f.feature)) = '*')
        ) AS counted
        """
    )
