"""A private copy of a model, to experiment on.

The user's store is read once, in one short snapshot, and every process then sees the same counts.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from typing import Any, NamedTuple, Self

from sqlalchemy import URL

from nbstore.batching import batched
from nbstore.bulk.importing import Path, import_folders
from nbstore.bulk.summary import Summary
from nbstore.errors import UsageError
from nbstore.storage import ledger
from nbstore.storage.batch import unzipped
from nbstore.storage.store import Store

Folders = Path | Mapping[str, Path | Iterable[Path]]
# Called with a stage's name, the work just done in it, and its total if that is known.
Progress = Callable[[str, int, int | None], object]
_FORGOTTEN_AT_ONCE = 2000


class Example(NamedTuple):
    """A learned document. Those that have the same features share their `twin`, the least id."""

    id: str
    category: str
    twin: str
    received: int
    source: str | None


def read_only(path: str) -> Store:
    return Store(URL.create("sqlite", database=path, query={"mode": "ro"}), create=False)


class Scratch:
    """A SQLite store in a temporary folder. It is closed between steps, so workers may fork."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="nbstore-")
        self.path = os.path.join(self._folder.name, "all.db")
        self.examples: list[Example] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def copy(self, store: Store, progress: Progress | None) -> None:
        if progress:
            progress("Copying", 0, None)
        with tempfile.TemporaryFile(dir=self._folder.name) as dump, self._filling() as own:
            store.dump(dump)
            dump.seek(0)
            own.load(dump)

    def learn(
        self,
        folders: Folders,
        settings: Mapping[str, Any],
        workers: int | None,
        progress: Progress | None,
    ) -> Summary:
        report = (lambda size: progress("Reading", size, None)) if progress else None
        with self._filling() as own:
            own.configure(settings)
            return import_folders(own, folders, workers=workers, progress=report)

    @contextmanager
    def _filling(self) -> Iterator[Store]:
        twins: dict[bytes, str] = {}
        with Store(self.path) as own:
            yield own
            with own.reading() as (transaction, self.model):
                for entry in ledger.entries(transaction, self.model):
                    digest = blake2b(unzipped(entry), digest_size=12).digest()
                    twin = twins.setdefault(digest, entry.id)
                    example = Example(entry.id, entry.category, twin, entry.received, entry.source)
                    self.examples.append(example)
        self.names = [category.name for category in self.model.categories]
        if len(self.names) < 2:
            found = f"only the category {self.names[0]!r}" if self.names else "no documents"
            raise UsageError(f"found {found}; measuring needs documents of two categories or more")

    @contextmanager
    def without(self, examples: Sequence[Example]) -> Iterator[str]:
        """The path of another copy, which has forgotten these documents."""
        with tempfile.TemporaryDirectory(dir=self._folder.name) as folder:
            path = shutil.copy(self.path, folder)
            with Store(path) as rest:
                for some in batched(examples, _FORGOTTEN_AT_ONCE):
                    rest.forget_many(each.id for each in some)
            yield path
