"""What learning takes in, and the row that the ledger keeps of it."""

import os
from enum import StrEnum
from typing import NamedTuple, Self

import orjson
from isal import isal_zlib

from nbstore.clock import SECOND, now
from nbstore.documents.features import extractor_of
from nbstore.documents.kinds import Bag, Document
from nbstore.errors import StoreError

# Where a label comes from, the weakest first. An import stands for any sign: a labelled folder or
# row, or mail that was answered or flagged.
ORIGINS = WEAK, IMPORT, CORRECTION = "weak", "import", "correction"


def strength(origin: str) -> int:
    return ORIGINS.index(origin)


class Labelled(NamedTuple):
    """The one input of learning: a document, its category, and where that label comes from."""

    document: Document
    category: str
    origin: str
    source: str | None = None
    id: str | None = None  # in place of the document's own
    received: int | None = None  # Unix seconds, in place of the document's own date
    learned: int | None = None  # Unix microseconds, for a label that was given earlier
    # For a label in doubt, which replaces no other and awaits a review: with which other
    # documents, or "" for alone.
    review_with: str | None = None
    is_row: bool = False  # so its id may be one that another table has used too


class Entry(NamedTuple):
    """A row of the ledger. `features` is None where they have not been read."""

    id: str
    category: str
    origin: str
    received: int  # Unix seconds
    learned: int  # Unix microseconds
    extractor: int
    source: str | None
    features: bytes | None
    # The rest is not stored.
    # An id that is a digest of the content: the same id is the same document, whatever was added.
    is_digest: bool = False
    sender: str | None = None
    review_with: str | None = None
    is_row: bool = False

    @classmethod
    def of(cls, labelled: Labelled, bag: Bag | None) -> Self:
        document, category, origin, source, id, received, learned, review_with, is_row = labelled
        id = id or document.id or "r1:" + os.urandom(16).hex()
        if learned is None:
            learned = now()
        if received is None:
            received = document.received or learned // SECOND
        features = None if bag is None else packed(bag)
        row = id, category, origin, received, learned, extractor_of(document), source, features
        # Only these two origins have to do with senders, and an import need not pay for the rest.
        sender = None if origin == IMPORT else document.sender
        return cls(*row, id == document.id, sender, review_with, is_row)

    @property
    def row(self) -> tuple[object, ...]:
        return self[: self._fields.index("is_digest")]

    def bag(self) -> Bag:
        try:
            bag: Bag = orjson.loads(self.bag_as_json())
        except (isal_zlib.error, orjson.JSONDecodeError, TypeError):  # type: ignore[misc]
            raise StoreError(
                f"the ledger's record of document {self.id} is damaged; "
                "`nbstore check --repair` drops it"
            ) from None
        return bag

    def bag_as_json(self) -> bytes:
        """One bag always gives the same JSON, but not always the same compressed bytes."""
        return isal_zlib.decompress(self.features or b"")

    @property
    def checksum(self) -> bytes:
        """Of its features, as zlib's format ends with one."""
        return (self.features or b"")[-4:]

    def has_features_of(self, other: "Entry") -> bool:
        if self.features is None or other.features is None or self.features == other.features:
            return self.features == other.features
        return self.checksum == other.checksum and self.bag() == other.bag()


class Outcome(StrEnum):
    LEARNED = "learned"
    KNOWN = "already known"
    MOVED = "moved"
    REPLACED = "replaced"
    OUTRANKED = "corrected earlier"
    FORGOTTEN = "forgotten earlier"
    EXPIRED = "older than expired mail"
    UNREAD = "removed meanwhile"  # unknown to the ledger, and its features were not read
    UNCONFIRMED = "filed by nbstore and not confirmed"
    DISPUTED = "learned otherwise earlier"  # and the new label is in doubt
    TAKEN = "its id is known from another source, with other text"
    LIKE_SPAM = "looks like spam"
    SPARED = "in Junk, but from a trusted sender"


def packed(bag: Bag) -> bytes:
    """The ledger's form of a bag: JSON in zlib's format, sorted so as to lose the text's order."""
    return isal_zlib.compress(orjson.dumps(bag, option=orjson.OPT_SORT_KEYS), 1)
