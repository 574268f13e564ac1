"""Documents made ready for the writer. Imports no SQL, so that workers start at once."""

import time
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from math import isqrt
from typing import Any, NamedTuple

import orjson
from isal import isal_zlib

from nbstore.documents.features import Bag, FeatureSettings
from nbstore.errors import StoreError

IMPORT, CORRECTION = "import", "correction"

# A feature's three counts travel as one integer, so that summing a document costs one addition
# a feature: occurrences in the low bits, then weight, then documents.
WEIGHT_SHIFT, DOCUMENTS_SHIFT = 24, 50
WEIGHT_UNIT = 4096
# A tally is closed when it reaches one of these, and the largest document still fits the bits.
_DOCUMENTS, _OCCURRENCES, _ROWS = 4000, 8_000_000, 100_000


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
    # An id that is a digest of the content: the same id is the same document, whatever was added.
    is_digest: bool = False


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


def now() -> int:
    return time.time_ns() // 1000


def as_json(value: Any) -> str:
    """A set travels as one JSON parameter, so no statement meets a limit on parameters."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def packed(bag: Bag) -> bytes:
    """The ledger's form of a bag: JSON in zlib's format, sorted so as to lose the text's order."""
    return isal_zlib.compress(orjson.dumps(bag, option=orjson.OPT_SORT_KEYS), 1)


def unzipped(entry: Entry) -> bytes:
    """The JSON in an entry's features. Unlike their compressed bytes, it is one for one bag."""
    return isal_zlib.decompress(entry.features or b"")


def unpacked(entry: Entry) -> Bag:
    try:
        bag: Bag = orjson.loads(unzipped(entry))
    except (isal_zlib.error, orjson.JSONDecodeError, TypeError):  # type: ignore[misc]
        raise StoreError(
            f"the ledger's record of document {entry.id} is damaged; "
            "`nbstore check --repair` drops it"
        ) from None
    return bag


def same_features(one: Entry, other: Entry) -> bool:
    """One bag does not always compress to the same bytes, but they end in the same checksum."""
    if one.features is None or other.features is None or one.features == other.features:
        return one.features == other.features
    return one.features[-4:] == other.features[-4:] and unpacked(one) == unpacked(other)


def weight_of(bag: Bag) -> int:
    """What a document adds to each feature's `weight`: 4096 / √features, in exact integers."""
    return isqrt(WEIGHT_UNIT**2 // len(bag)) if bag else 0


class Sum(NamedTuple):
    """Some documents of one category as SQL takes them: `pairs` is a JSON object in the order of
    the index, from each of `features` features to its three counts in one integer."""

    category: str
    documents: int
    occurrences: int
    presences: int
    weight: int
    features: int
    pairs: str


class _Tally:
    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self.documents = self.occurrences = self.presences = self.weight = 0


class Tallies:
    """The running sum of some documents, by category."""

    def __init__(self) -> None:
        self._tallies: defaultdict[str, _Tally] = defaultdict(_Tally)
        self._documents = self._occurrences = self.rows = 0

    def add(self, category: str, bag: Bag) -> None:
        tally, weight, occurrences = self._tallies[category], weight_of(bag), sum(bag.values())
        presence = (1 << DOCUMENTS_SHIFT) + (weight << WEIGHT_SHIFT)
        counts, get, rows = tally.counts, tally.counts.get, len(tally.counts)
        for feature, count in bag.items():
            counts[feature] = get(feature, 0) + (presence + count)
        tally.documents += 1
        tally.occurrences += occurrences
        tally.presences += len(bag)
        tally.weight += weight * len(bag)
        self._documents += 1
        self._occurrences += occurrences
        self.rows += len(counts) - rows

    @property
    def is_full(self) -> bool:
        return (
            self._documents >= _DOCUMENTS or self._occurrences >= _OCCURRENCES or self.rows >= _ROWS
        )

    def take(self) -> list[Sum]:
        """The sums so far. The tallies start again from nothing."""
        sums = [
            Sum(
                name,
                t.documents,
                t.occurrences,
                t.presences,
                t.weight,
                len(t.counts),
                as_json(t.counts),
            )
            for name, t in self._tallies.items()
        ]
        self._tallies.clear()
        self._documents = self._occurrences = self.rows = 0
        return sums


class Batch:
    """Ledger entries, with the sum of those whose features have been read."""

    def __init__(self, settings: FeatureSettings | None) -> None:
        self.settings = settings  # what the features were made with; None if that is no matter
        self.entries: list[Entry] = []
        self.discarded: list[Entry] = []  # summed already, but not to be learned
        self._sums: list[Sum] = []
        self._open = Tallies()

    def add(self, entry: Entry, bag: Bag) -> None:
        self.add_many([entry], [bag])

    def add_many(self, entries: Sequence[Entry], bags: Sequence[Bag | None]) -> None:
        """Add entries, each with its bag, or with None if that has not been read."""
        for entry, bag in zip(entries, bags, strict=True):
            if bag is not None:
                self._open.add(entry.category, bag)
                if self._open.is_full:
                    self.close()
        for entry, bag in zip(entries, bags, strict=True):
            self.entries.append(entry if bag is None else entry._replace(features=packed(bag)))

    def close(self) -> list[Sum]:
        """Put what has been tallied into the form that SQL takes, and return all the sums."""
        self._sums += self._open.take()
        return self._sums

    def extend(self, other: "Batch") -> None:
        self.entries += other.entries
        self.discarded += other.discarded
        self._sums += other.close()

    @property
    def load(self) -> float:
        """The work of writing it, where 1 is about as much as one transaction should hold."""
        documents = len(self.entries) + len(self.discarded)
        rows = self._open.rows + sum(each.features for each in self._sums)
        return max(documents / _DOCUMENTS, rows / _ROWS)
