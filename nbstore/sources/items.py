"""What every source of documents is made of.

One process lists a source's items, which is quick. Workers read each item into documents, and
have the source label them.
"""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from nbstore.clock import SECOND, now
from nbstore.documents.kinds import Document
from nbstore.ledger.correspondence import Written
from nbstore.ledger.entry import Labelled
from nbstore.sources.evidence import Flag

STANDARD_INPUT = "-"


class Skipped(NamedTuple):
    """Something that gives no document. `failed` tells a fault from what is just no document."""

    source: str
    reason: str
    failed: bool = False

    @property
    def size(self) -> int:
        return 0

    def read(self) -> Iterator["Skipped"]:
        yield self


class Found(NamedTuple):
    source: str
    document: Document
    modified: int | None = None  # of its file, in Unix seconds
    flags: int = Flag.READ  # mail in a format that keeps no state counts as read
    was_packed: bool = False  # compressed, or in Apple's wrapping
    category: str | None = None  # as its row has them
    id: str | None = None

    def labelled(self, category: str, origin: str) -> Labelled:
        received = self.document.received
        if received is None and self.modified:
            received = min(self.modified, now() // SECOND)
        source = None if self.source == STANDARD_INPUT else shown(self.source)
        return Labelled(self.document, category, origin, source, received=received)


class Item(Protocol):
    """Something to read, such as a file. It is sent to a worker, so it has to be small."""

    @property
    def size(self) -> int:
        """In bytes."""

    def read(self) -> Iterator[Found | Skipped]:
        """Whatever is wrong with the item comes back as `Skipped`."""


class Source(Protocol):
    @property
    def path(self) -> str: ...

    def items(self) -> Iterator[Item]: ...


class LabelledSource(Source, Protocol):
    @property
    def category(self) -> str | None: ...

    def label(self, found: Found) -> Labelled | Written | Skipped: ...


def documents_in(sources: Iterable[Source]) -> Iterator[Found | Skipped]:
    """Read sources one document at a time, in this process."""
    return (found for source in sources for item in source.items() for found in item.read())


def shown(path: str) -> str:
    """A path as valid text: bytes that are not UTF-8 are escaped."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def failure(source: str, error: Exception) -> Skipped:
    reason = error.strerror if isinstance(error, OSError) else None
    return Skipped(source, reason or str(error), failed=True)
