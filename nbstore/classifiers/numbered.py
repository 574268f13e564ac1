"""Many bags in a form that is cheap to send to another process and to score there."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, pairwise

from nbstore.documents.kinds import Bag


class NumberedBags:
    """Each distinct feature once, and each bag as the numbers and occurrences of its features."""

    def __init__(self, bags: Iterable[Bag]) -> None:
        numbering: defaultdict[str, int] = defaultdict(count().__next__)
        self._numbers, self._occurrences, self._ends = array("I"), array("I"), [0]
        for bag in bags:
            self._numbers.fromlist(list(map(numbering.__getitem__, bag)))
            self._occurrences.fromlist(list(bag.values()))
            self._ends.append(len(self._numbers))
        self.features = list(numbering)

    def __iter__(self) -> Iterator[tuple[Sequence[int], Sequence[int]]]:
        for start, end in pairwise(self._ends):
            yield self._numbers[start:end], self._occurrences[start:end]
