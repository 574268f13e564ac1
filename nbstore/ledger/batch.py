"""Documents made ready for the writer."""

from collections.abc import Sequence

from nbstore.documents.feature_settings import FeatureSettings
from nbstore.documents.kinds import Bag
from nbstore.ledger import sums
from nbstore.ledger.entry import Entry, Labelled
from nbstore.ledger.sums import Sum, Tallies


class Batch:
    """Ledger entries, with the sum of those whose features have been read."""

    def __init__(self, settings: FeatureSettings | None) -> None:
        self.settings = settings  # what the features were made with; None if that is no matter
        self.entries: list[Entry] = []
        self.discarded: list[Entry] = []  # summed already, but not to be learned
        self._sums: list[Sum] = []
        self._open = Tallies()

    def add(self, labelled: Labelled, bag: Bag | None) -> Entry:
        """Add a document with its bag, or with None if that has not been read."""
        if bag is not None:
            self._open.add(labelled.category, labelled.origin, bag)
            if self._open.is_full:
                self.close()
        self.entries.append(entry := Entry.of(labelled, bag))
        return entry

    def keep(self, chosen: Sequence[bool]) -> None:
        """Discard the entries that are not chosen."""
        pairs = list(zip(self.entries, chosen, strict=True))
        self.entries = [entry for entry, is_chosen in pairs if is_chosen]
        self.discarded += [entry for entry, is_chosen in pairs if entry.features and not is_chosen]

    def close(self) -> list[Sum]:
        """Put what has been tallied into the form that SQL takes, and return all the sums."""
        self._sums += self._open.take()
        return self._sums

    def extend(self, other: "Batch") -> None:
        self.entries += other.entries
        self.discarded += other.discarded
        self._sums += other.close()

    @property
    def fullness(self) -> float:
        """The work of writing it, where 1 is as much as one transaction should hold."""
        documents = len(self.entries) + len(self.discarded)
        rows = self._open.rows + sum(each.features for each in self._sums)
        return max(documents / sums.MOST_DOCUMENTS, rows / sums.MOST_ROWS)
