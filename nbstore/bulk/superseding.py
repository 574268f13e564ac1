"""Replacing what an older extractor learned from a file that now gives another id."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

from nbstore.batching import batched
from nbstore.documents.features import EXTRACTOR_VERSION
from nbstore.documents.kinds import TEXT_ID, Features
from nbstore.ledger.batch import Batch
from nbstore.ledger.entry import CORRECTION, IMPORT, Entry, Labelled
from nbstore.sources.items import Found

if TYPE_CHECKING:
    from nbstore.storage import Access, Session

_MAILDIR_FILE = re.compile(r"/(?:cur|new)(/[^/:]*)(?::2,\w*)?\Z")
_NUMBER_IN_MBOX = re.compile(r":\d+\Z")
_AT_ONCE = 1000


class Reading(NamedTuple):
    """What a file has given in this import."""

    source: str
    id: str
    received: int | None
    was_packed: bool
    wrapper_id: str | None

    @classmethod
    def of(cls, found: Found) -> Self:
        labelled, wrapper_id = (
            found.labelled("", IMPORT),
            getattr(found.document, "wrapper_id", None),
        )
        source, id = labelled.source or "", found.document.id or ""
        return cls(source, id, labelled.received, found.was_packed, wrapper_id)


def _file_of(source: str) -> str:
    """The same for each message of an mbox, and whatever flags a Maildir's file has been given."""
    return _NUMBER_IN_MBOX.sub("", _MAILDIR_FILE.sub(r"\1", os.path.abspath(source)))


class Superseding:
    def __init__(self, access: "Access") -> None:
        self._access = access
        with access.reading() as session:
            self._old = {entry.id: entry for entry in session.read_before(EXTRACTOR_VERSION)}
        self._new: dict[str, list[Reading]] = defaultdict(list)
        self._successors: dict[str, list[str]] = defaultdict(list)  # by the old id
        self._still_given: set[str] = set()

    @property
    def is_needed(self) -> bool:
        return bool(self._old)

    @cached_property
    def _by_file(self) -> dict[str, list[Entry]]:
        found = defaultdict(list)
        for entry in self._old.values():
            found[_file_of(entry.source or "")].append(entry)
        return found

    def note(self, readings: Iterable[Reading]) -> None:
        for reading in readings:
            if reading.wrapper_id in self._old:
                self._successors[reading.wrapper_id].append(reading.id)
            elif reading.id in self._old:
                self._still_given.add(reading.id)
            elif reading.source and (file := _file_of(reading.source)) in self._by_file:
                self._new[file].append(reading)

    def finish(self) -> int:
        """Returns how many documents were replaced."""
        with self._access.reading() as session:
            for file, readings in self._new.items():
                gone = [entry for entry in self._by_file[file] if entry.id not in self._still_given]
                self._match(session, gone, readings)
        replaced = 0
        for ids in batched(self._successors, _AT_ONCE):
            with self._access.writing() as session:
                replaced += self._replace(session, ids)
        return replaced

    def _match(self, session: "Session", gone: list[Entry], readings: list[Reading]) -> None:
        """An id that a file no longer gives may also be that of mail that has left it since."""
        by_time = defaultdict(list)
        for reading in readings:
            by_time[reading.received].append(reading.id)
        for old in gone:
            is_all_of_it = not _NUMBER_IN_MBOX.search(old.source or "")
            if is_all_of_it and (
                readings[0].was_packed
                or old.received in by_time
                or _is_like(session, old, readings[0])
            ):
                self._successors[old.id] = [reading.id for reading in readings]
            elif old.received in by_time:
                self._successors[old.id] = by_time[old.received]

    def _replace(self, session: "Session", ids: list[str]) -> int:
        """A correction passes to its successors, and stays itself if none of them is learned."""
        successors = {id for old in ids for id in self._successors[old]}
        learned, batch, replaced = session.entries(successors, features=False), Batch(None), []
        for old in session.entries(ids, features=False).values():
            heirs = [learned[id] for id in self._successors[old.id] if id in learned]
            if heirs or old.origin != CORRECTION:
                replaced.append(old.id)
            for heir in heirs if old.origin == CORRECTION else ():
                if heir.origin != CORRECTION:
                    document = Features({}, heir.extractor, heir.id)
                    batch.add(Labelled(document, old.category, CORRECTION, heir.source), None)
        session.learn(batch)
        return len(session.withdraw(replaced))


def _is_like(session: "Session", old: Entry, new: Reading) -> bool:
    """A text has no date of its own, but most of its words survive a new guess at its charset."""
    found = session.entries([old.id, new.id]) if new.id.startswith(TEXT_ID) else {}
    if len(found) < 2:
        return False
    before, after = (set(entry.bag()) for entry in found.values())
    return 2 * len(before & after) >= min(len(before), len(after))
