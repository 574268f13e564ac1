"""What became of the documents of an import."""

from collections import Counter
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from nbstore.ledger.entry import Entry, Outcome
from nbstore.sources.items import Skipped, shown

_LISTED = 100
CLASH = "also under another category"
REPEATED_ID = "an earlier row has its id, with other text"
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
    """What an import did. `failures` and `clashes` list the first hundred of each.

    `spam_folders` were not learned as ham, since most of their mail looks like spam.
    """

    learned: int = 0
    known: int = 0
    moved: int = 0
    replaced: int = 0
    skipped: int = 0
    categories: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    failures: list[Skipped] = field(default_factory=list)
    clashes: list[Clash] = field(default_factory=list)
    spam_folders: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.found = 0  # documents that could be read, whatever became of them
        # By folder: the mail that might be spam, and how much of it looks so.
        self.in_doubt, self.like_spam = Counter[str](), Counter[str]()

    def note_skipped(self, skipped: Skipped) -> None:
        self.skipped += 1
        self.reasons[skipped.reason] += 1
        if skipped.failed and len(self.failures) < _LISTED:
            self.failures.append(skipped._replace(source=shown(skipped.source)))

    def note(self, entry: Entry, outcome: Outcome) -> None:
        if folder := entry.review_with:
            self.in_doubt[folder] += 1
            self.like_spam[folder] += outcome in (Outcome.LIKE_SPAM, Outcome.DISPUTED)
        if name := _COUNTED.get(outcome):
            setattr(self, name, getattr(self, name) + 1)
            self.categories[entry.category] += 1
        else:
            self.note_skipped(
                Skipped(entry.source or "", str(outcome), failed=outcome is Outcome.TAKEN)
            )

    def note_withdrawn(self, entry: Entry, folder: str, *, was_new: bool) -> None:
        """A document that has been noted as learned or known, and was then taken back."""
        self.learned -= was_new
        self.known -= not was_new
        self.categories -= Counter([entry.category])
        self.like_spam[folder] += 1
        self.note_skipped(Skipped(entry.source or "", str(Outcome.LIKE_SPAM)))

    def note_superseded(self, count: int) -> None:
        """So many of those that were learned have taken the place of an older reading."""
        self.replaced += count
        self.learned -= min(count, self.learned)

    def as_dict(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def note_copy(self, entry: Entry, kept_by: str, *, has_other_text: bool) -> None:
        """An id that this import has met before, under the category `kept_by`."""
        if has_other_text:
            self.note_skipped(Skipped(entry.source or "", REPEATED_ID, failed=True))
            return
        if kept_by == entry.category:
            self.note(entry, Outcome.KNOWN)
            return
        self.note_skipped(Skipped(entry.source or "", CLASH))
        if len(self.clashes) < _LISTED:
            self.clashes.append(Clash(entry.source or "", entry.category, kept_by))
