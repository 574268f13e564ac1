"""What became of the documents of an import."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from nbstore.ledger.entry import Entry, Outcome
from nbstore.sources.items import Skipped, shown

_LISTED = 100
CLASH = "also under another category"
_COUNTED = {
    outcome: outcome.name.lower()
    for outcome in (Outcome.LEARNED, Outcome.KNOWN, Outcome.MOVED, Outcome.REPLACED)
}


class Clash(NamedTuple):
    """One document under two categories. The first in sorted order keeps it."""

    source: str
    category: str
    kept_by: str


@dataclass
class Summary:
    """What an import did. `failures` and `clashes` list the first hundred of each."""

    learned: int = 0
    known: int = 0
    moved: int = 0
    replaced: int = 0
    skipped: int = 0
    categories: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    failures: list[Skipped] = field(default_factory=list)
    clashes: list[Clash] = field(default_factory=list)

    def note_skipped(self, skipped: Skipped) -> None:
        self.skipped += 1
        self.reasons[skipped.reason] += 1
        if skipped.failed and len(self.failures) < _LISTED:
            self.failures.append(skipped._replace(source=shown(skipped.source)))

    def note(self, entry: Entry, outcome: Outcome) -> None:
        if name := _COUNTED.get(outcome):
            setattr(self, name, getattr(self, name) + 1)
            self.categories[entry.category] += 1
        else:
            self.note_skipped(Skipped(entry.source or "", str(outcome)))

    def note_copy(self, entry: Entry, kept_by: str) -> None:
        """A document that this import has met before, under the category `kept_by`."""
        if kept_by == entry.category:
            self.note(entry, Outcome.KNOWN)
            return
        self.note_skipped(Skipped(entry.source or "", CLASH))
        if len(self.clashes) < _LISTED:
            self.clashes.append(Clash(entry.source or "", entry.category, kept_by))
