"""Adding up documents' features, into the form that SQL takes."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import isqrt
from typing import Any, NamedTuple

import orjson

from nbstore.documents.kinds import Bag
from nbstore.ledger.entry import WEAK

# A feature's three counts travel as one integer, so that summing a document costs one addition
# a feature: occurrences in the low bits, then weight, then documents.
WEIGHT_SHIFT, DOCUMENTS_SHIFT = 24, 50
WEIGHT_UNIT = 4096
# A tally is full at one of these, and the largest document then still fits the bits.
MOST_DOCUMENTS, MOST_OCCURRENCES, MOST_ROWS = 4000, 8_000_000, 100_000


def as_json(value: Any) -> str:
    """A set travels as one JSON parameter, so no statement meets a limit on parameters."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def weight_of(bag: Bag, origin: str) -> int:
    """What a document adds to each feature's `weight`: 4096 / √features, in exact integers.

    Weak evidence adds a third of that, so that the user's corrections stand out from it.
    """
    unit = WEIGHT_UNIT // 3 if origin == WEAK else WEIGHT_UNIT
    return isqrt(unit**2 // len(bag)) if bag else 0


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


@dataclass
class _Tally:
    counts: dict[str, int] = field(default_factory=dict)
    documents: int = 0
    occurrences: int = 0
    presences: int = 0
    weight: int = 0

    def as_sum(self, category: str) -> Sum:
        totals = self.documents, self.occurrences, self.presences, self.weight
        return Sum(category, *totals, len(self.counts), as_json(self.counts))


class Tallies:
    """The running sum of some documents, by category."""

    def __init__(self) -> None:
        self._tallies: defaultdict[str, _Tally] = defaultdict(_Tally)
        self._documents = self._occurrences = self.rows = 0

    def add(self, category: str, origin: str, bag: Bag) -> None:
        tally = self._tallies[category]
        weight, occurrences = weight_of(bag, origin), sum(bag.values())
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
            self._documents >= MOST_DOCUMENTS
            or self._occurrences >= MOST_OCCURRENCES
            or self.rows >= MOST_ROWS
        )

    def take(self) -> list[Sum]:
        """The sums so far. The tallies start again from nothing."""
        sums = [tally.as_sum(category) for category, tally in self._tallies.items()]
        self._tallies.clear()
        self._documents = self._occurrences = self.rows = 0
        return sums
