"""The tables as queries see them. Only the migrations create them; a test holds the two equal."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

REVISION = "0002"
VERSION_TABLE = "nbstore_version"

metadata = MetaData()
# Byte order: the same on both databases, fast, and untouched by a change of locale.
Key = Text().with_variant(Text(collation="C"), "postgresql")

models = Table(
    "nbstore_models",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Key, nullable=False),
    Column("settings", Text, nullable=False),
    Column("vocabulary", BigInteger, nullable=False),
    Column("generation", BigInteger, nullable=False),
    # Imports pass over mail received up to this time, so that old forgotten ids can be dropped.
    Column("horizon", BigInteger, nullable=False),
    Column("base_id", Integer),
    UniqueConstraint("name", name="nbstore_models_name"),
    # An id is never used again, so an id and a generation name one state for good.
    sqlite_autoincrement=True,
)

categories = Table(
    "nbstore_categories",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("model_id", Integer, nullable=False),
    Column("name", Key, nullable=False),
    Column("documents", BigInteger, nullable=False),
    Column("occurrences", BigInteger, nullable=False),
    Column("presences", BigInteger, nullable=False),
    Column("weight", BigInteger, nullable=False),
    UniqueConstraint("model_id", "name", name="nbstore_categories_name"),
)

feature_counts = Table(
    "nbstore_feature_counts",
    metadata,
    Column("model_id", Integer, primary_key=True),
    Column("feature", Key, primary_key=True),
    Column("category_id", Integer, primary_key=True),
    Column("documents", BigInteger, nullable=False),
    Column("occurrences", BigInteger, nullable=False),
    Column("weight", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

documents = Table(
    "nbstore_documents",
    metadata,
    Column("model_id", Integer, primary_key=True),
    Column("id", Key, primary_key=True),
    Column("category_id", Integer, nullable=False),
    Column("origin", Text, nullable=False),
    Column("received", BigInteger, nullable=False),
    Column("learned", BigInteger, nullable=False),
    Column("extractor", Integer, nullable=False),
    Column("source", Text),
    Column("features", LargeBinary, nullable=False),
)

forgotten = Table(
    "nbstore_forgotten",
    metadata,
    Column("model_id", Integer, primary_key=True),
    Column("id", Key, primary_key=True),
    Column("received", BigInteger, nullable=False),
    Column("forgotten", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# Labels that this origin and weaker ones must not give. An empty category stands for every one.
withheld = Table(
    "nbstore_withheld",
    metadata,
    Column("model_id", Integer, primary_key=True),
    Column("id", Key, primary_key=True),
    Column("category", Key, primary_key=True),
    Column("origin", Key, primary_key=True),
    sqlite_with_rowid=False,
)

# Documents whose label is in doubt, with the group in which each is to be reviewed, and when.
unreviewed = Table(
    "nbstore_unreviewed",
    metadata,
    Column("model_id", Integer, primary_key=True),
    Column("id", Key, primary_key=True),
    Column("review_with", Text, nullable=False),
    Column("due", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

senders = Table(
    "nbstore_senders",
    metadata,
    Column("model_id", Integer, primary_key=True),
    Column("address", Key, primary_key=True),
    Column("sent_from", BigInteger, nullable=False),
    Column("wrote_to", BigInteger, nullable=False),
    Column("rescued", BigInteger, nullable=False),
    Column("junked", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# The rest is the watcher's. No table has a second index for a planner to choose by mistake.
mailboxes = Table(
    "nbstore_mailboxes",
    metadata,
    Column("model_id", Integer, primary_key=True),
    Column("name", Key, primary_key=True),
    Column("state", Text, nullable=False),
)

# Which message lies under each file name or UID, so that none has to be read twice.
places = Table(
    "nbstore_places",
    metadata,
    Column("model_id", Integer, primary_key=True),
    Column("place", Key, primary_key=True),
    Column("id", Key, nullable=False),
    Column("flags", Integer, nullable=False),
    Column("modified", BigInteger, nullable=False, server_default="0"),
    Column("size", BigInteger, nullable=False, server_default="0"),
    Column("awaited", Text),
    sqlite_with_rowid=False,
)

messages = Table(
    "nbstore_messages",
    metadata,
    Column("model_id", Integer, primary_key=True),
    Column("id", Key, primary_key=True),
    Column("mailbox", Integer, primary_key=True),
    Column("state", Text, nullable=False),
)

# The messages that await a decision, and from when.
agenda = Table(
    "nbstore_agenda",
    metadata,
    Column("model_id", Integer, primary_key=True),
    Column("mailbox", Integer, primary_key=True),
    Column("due", BigInteger, primary_key=True),
    Column("id", Key, primary_key=True),
    sqlite_with_rowid=False,
)

# What the user has asked a watcher to do about a message.
requests = Table(
    "nbstore_requests",
    metadata,
    Column("model_id", Integer, primary_key=True),
    Column("mailbox", Integer, primary_key=True),
    Column("id", Key, primary_key=True),
    Column("request", Key, primary_key=True),
    sqlite_with_rowid=False,
)

# The messages whose corrections await the user's word.
held = Table(
    "nbstore_held",
    metadata,
    Column("model_id", Integer, primary_key=True),
    Column("mailbox", Integer, primary_key=True),
    Column("id", Key, primary_key=True),
    sqlite_with_rowid=False,
)

journal = Table(
    "nbstore_journal",
    metadata,
    Column("model_id", Integer, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("time", BigInteger, nullable=False),
    Column("mailbox", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("target", Text),
    Column("category", Text),
    Column("score", Double),
    Column("reason", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("clues", Text),
    Column("origin", Text),
    Column("former_category", Text),
    Column("former_origin", Text),
)
