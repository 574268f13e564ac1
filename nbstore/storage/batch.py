"""Documents made ready for the writer. Imports no SQL, so that workers start at once."""

import time
from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from math import isqrt
from typing import NamedTuple

import orjson
from isal import isal_zlib

from nbstore.documents.features import Bag, FeatureSettings
from nbstore.errors import StoreError

IMPORT, CORRECTION = "import", "correction"

# A feature's three counts travel as one integer, so that summing a document costs one addition
# a feature: occurrences in the low bits, then weight, then documents.
WEIGHT_SHIFT, DOCUMENTS_SHIFT = 24, 50
WEIGHT_UNIT = 4096
# A tally is written when it reaches one of these. Two that are not full fit the bits together.
_DOCUMENTS, _OCCURRENCES, _ROWS = 4000, 4_000_000, 100_000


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


def packed(bag: Bag) -> bytes:
    """The ledger's form of a bag: JSON in zlib's format, sorted so as to lose the text's order."""
    return isal_zlib.compress(orjson.dumps(bag, option=orjson.OPT_SORT_KEYS), 1)


def unpacked(entry: Entry) -> Bag:
    try:
        bag: Bag = orjson.loads(isal_zlib.decompress(entry.features or b""))
    except (isal_zlib.error, orjson.JSONDecodeError, TypeError):  # type: ignore[misc]
        raise StoreError(
            f"the ledger's record of document {entry.id} is damaged; "
            "`nbstore check --repair` drops it"
        ) from None
    return bag


def weight_of(bag: Bag) -> int:
    """What a document adds to each feature's `weight`: 4096 / √features, in exact integers."""
    return isqrt(WEIGHT_UNIT**2 // len(bag)) if bag else 0


class Tally:
    """The sum of some documents of one category."""

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self.documents = self.occurrences = self.presences = self.weight = 0

    def add(self, bag: Bag) -> None:
        weight = weight_of(bag)
        presence = (1 << DOCUMENTS_SHIFT) + (weight << WEIGHT_SHIFT)
        counts, get = self.counts, self.counts.get
        for feature, occurrences in bag.items():
            counts[feature] = get(feature, 0) + (presence + occurrences)
        self.documents += 1
        self.occurrences += sum(bag.values())
        self.presences += len(bag)
        self.weight += weight * len(bag)

    def rows(self) -> Iterator[tuple[str, int, int, int]]:
        """Each feature with its documents, occurrences and weight."""
        for feature, count in self.counts.items():
            documents, rest = divmod(count, 1 << DOCUMENTS_SHIFT)
            weight, occurrences = divmod(rest, 1 << WEIGHT_SHIFT)
            yield feature, documents, occurrences, weight

    def merge(self, other: "Tally") -> None:
        if self.counts:
            counts, get = self.counts, self.counts.get
            for feature, count in other.counts.items():
                counts[feature] = get(feature, 0) + count
        else:
            self.counts = other.counts
        self.documents += other.documents
        self.occurrences += other.occurrences
        self.presences += other.presences
        self.weight += other.weight


class Tallies(defaultdict[str, Tally]):
    """A tally for each category."""

    def __init__(self, *_: object) -> None:
        super().__init__(Tally)

    def is_full(self, share: float = 1) -> bool:
        documents = occurrences = rows = 0
        for tally in self.values():
            documents += tally.documents
            occurrences += tally.occurrences
            rows += len(tally.counts)
        return max(documents / _DOCUMENTS, occurrences / _OCCURRENCES, rows / _ROWS) >= share


class Batch:
    """Ledger entries, with the sum of those whose features have been read."""

    def __init__(self, settings: FeatureSettings | None) -> None:
        self.settings = settings  # what the features were made with; None if that is no matter
        self.entries: list[Entry] = []
        self.tallies = [Tallies()]
        self.discarded: list[Entry] = []  # summed already, but not to be learned

    def add(self, entry: Entry, bag: Bag) -> None:
        self.entries.append(entry._replace(features=packed(bag)))
        self.tally(entry.category, bag)

    def tally(self, category: str, bag: Bag) -> None:
        """Sum the features of an entry that is in `entries` with them."""
        self._open_tallies()[category].add(bag)

    def merge(self, other: "Batch") -> None:
        self.entries += other.entries
        self.discarded += other.discarded
        for tallies in other.tallies:
            own = self._open_tallies()
            for category, tally in tallies.items():
                own[category].merge(tally)

    def is_full(self, share: float = 1) -> bool:
        """Whether this has that share of the most that one transaction should hold."""
        size = len(self.entries) + len(self.discarded)
        return size >= _DOCUMENTS * share or len(self.tallies) > 1 or self.tallies[0].is_full(share)

    def _open_tallies(self) -> Tallies:
        if self.tallies[-1].is_full():
            self.tallies.append(Tallies())
        return self.tallies[-1]
