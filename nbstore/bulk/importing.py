"""Labelled folders to batches to the store: workers read and sum, and one process writes."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from typing import TYPE_CHECKING

from nbstore.bulk.summary import Summary
from nbstore.bulk.summing import Summed, Task, read_and_sum
from nbstore.bulk.workers import Workers
from nbstore.documents import finding, folders
from nbstore.documents.charsets import load_detector
from nbstore.documents.features import FeatureSettings
from nbstore.documents.files import Item, Skipped
from nbstore.documents.folders import Labelled
from nbstore.documents.reading import size_of
from nbstore.names import checked
from nbstore.settings import Settings
from nbstore.storage.batch import CORRECTION, IMPORT, Batch, Entry

if TYPE_CHECKING:
    from nbstore.storage.store import Store

Path = str | os.PathLike[str]
_Results = Iterator[tuple[Task, Summed]]
_TURN_SECONDS = 0.45
_LEAST_ROOM, _LITTLE_ROOM, _MOST_ROOM = 0.2, 0.6, 1.5  # for the load of a transaction
# The larger a chunk, the fewer rows its documents come to.
_CHUNK_SIZE = 10_000_000


def import_folders(
    store: "Store",
    folders: Path | Mapping[str, Path | Iterable[Path]],
    *,
    relabel: bool = False,
    dry_run: bool = False,
    workers: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> Summary:
    """Learn a root whose children are categories, or a mapping of each category to its paths.

    It is safe to run again, and it never undoes a correction unless `relabel` is set. `progress`
    is called with the number of bytes just read.
    """
    roots, named = [], []
    if isinstance(folders, Mapping):
        for category, paths in folders.items():
            each = [paths] if isinstance(paths, str | os.PathLike) else paths
            named += [(category, os.fspath(path)) for path in each]
    else:
        roots.append(os.fspath(folders))
    with Workers(workers) as pool:
        job = Import(roots, named, pool, dry_run=dry_run)
        return job.run(store, relabel=relabel, progress=progress)


class _Seen:
    """The category under which each id was first met, in 14 bytes an id."""

    def __init__(self) -> None:
        self._buckets = [bytearray() for _ in range(1 << 12)]
        self._categories: list[str] = []

    def earlier_category(self, entry: Entry) -> str | None:
        digest = bytes.fromhex(entry.id[-24:])
        bucket = self._buckets[digest[0] << 4 | digest[1] >> 4]
        if (at := bucket.find(digest[1:])) >= 0:
            return self._categories[int.from_bytes(bucket[at + 11 : at + 14])]
        if self._categories[-1:] != [entry.category]:
            self._categories.append(entry.category)
        bucket += digest[1:] + (len(self._categories) - 1).to_bytes(3)
        return None


class Import:
    """One run over some folders. As `correction`, its labels count as given by the user."""

    def __init__(
        self,
        roots: list[str],
        named: list[tuple[str, str]],
        workers: Workers,
        *,
        dry_run: bool = False,
        correction: bool = False,
    ) -> None:
        self._roots, self._named, self._workers, self._dry_run = roots, named, workers, dry_run
        self._origin = CORRECTION if correction else IMPORT
        self._plan: object = None
        self._room = _LITTLE_ROOM  # the load that the database writes in one turn
        self._is_ending = False  # the last task has been handed out
        self.sources: list[Labelled] = []
        self.left_out: list[Skipped] = []
        self.ids: list[str] = []  # of the corrections

    def start(self, settings: Settings, *, ids_first: bool) -> None:
        """Set the workers going. Call it with a guess to have them work while the store opens."""
        features = None if ids_first or self._dry_run else settings.features
        if self._plan == (features, settings.folders):
            return
        self.sources, self.left_out = folders.labelled(self._roots, self._named, settings.folders)
        for source in self.sources:
            checked("category", source.category)
        self._tasks = self._tasks_for(features)
        if all(finding.can_read_twice(source.path) for source in self.sources):
            self._plan = features, settings.folders
            self._results = self._map(self._tasks)

    def run(
        self,
        store: "Store",
        *,
        relabel: bool = False,
        progress: Callable[[int], object] | None = None,
    ) -> Summary:
        from nbstore.storage.learning import Rule

        model = store.snapshot()
        # Where most may be known already, ids come first, and only new documents are parsed.
        ids_first = bool(model.categories) and self._origin == IMPORT
        self.start(model.settings, ids_first=ids_first)
        results = self._results if self._plan else self._map(self._tasks)
        results = _reporting(results, progress) if progress else results
        summary = Summary()
        for skipped in self.left_out:
            summary.note_skipped(skipped)
        if ids_first and not self._dry_run:
            parts = self._with_features(store, model.settings.features, results, summary)
        else:
            parts = (part for _, summed in results for part in _parts(summed, summary))

        rule = Rule.RELABEL if relabel else Rule.RANK
        for batch in self._batches(parts, model.settings.features, summary):
            outcomes = store.preview(batch, rule) if self._dry_run else store.apply(batch, rule)
            for entry, outcome in zip(batch.entries, outcomes, strict=True):
                summary.note(entry, outcome)
        return summary

    def _tasks_for(self, features: FeatureSettings | None) -> Iterator[Task]:
        self._is_ending = False
        found = (
            (plain, item)
            for source in self.sources
            for plain in [source._replace(leave_out=frozenset())]
            for item in source.items()
        )
        for chunk in self._workers.chunks(found, _CHUNK_SIZE, lambda pair: size_of(pair[1])):
            yield Task(chunk, self._origin, features, self._room)
        self._is_ending = True

    def _map(self, tasks: Iterable[Task]) -> _Results:
        return self._workers.map(read_and_sum, tasks, Task.size, load_detector)

    def _with_features(
        self, store: "Store", settings: FeatureSettings, results: _Results, summary: Summary
    ) -> Iterator[Batch]:
        """Read again, in full, the items that hold a document which the ledger wants."""
        settled: deque[tuple[Batch, set[Skipped]]] = deque()

        def tasks() -> Iterator[Task]:
            for task, summed in results:
                entries = [entry for part in _parts(summed, summary) for entry in part.entries]
                wanted, noted = store.wanting_features(entries), set(summed.skipped)
                # One category at a time, so that the first in order still keeps a clash.
                placed = zip(summed.positions, entries, strict=True)
                for _, group in groupby(placed, lambda pair: pair[1].category):
                    found, rest = list(group), Batch(None)
                    again = {position for position, entry in found if entry.id in wanted}
                    rest.entries = [entry for position, entry in found if position not in again]
                    settled.append((rest, noted))
                    yield Task(
                        [task.found[i] for i in sorted(again)], task.origin, settings, self._room
                    )

        for _, summed in self._map(tasks()):
            rest, noted = settled.popleft()
            yield rest
            skipped = [each for each in summed.skipped if each not in noted]
            yield from _parts(summed._replace(skipped=skipped), summary)

    def _batches(
        self, parts: Iterable[Batch], settings: FeatureSettings, summary: Summary
    ) -> Iterator[Batch]:
        """Put parts together into transactions, less the documents that have been met before."""
        batch, seen = Batch(settings), _Seen()
        for part in parts:
            if self._origin == CORRECTION:
                self.ids += [entry.id for entry in part.entries]
            entries, part.entries = part.entries, []
            for entry in entries:
                if earlier := seen.earlier_category(entry):
                    summary.note_copy(entry, earlier)
                (part.discarded if earlier else part.entries).append(entry)
            batch.extend(part)
            # Near the end, what is not written now is written while the other cores are idle.
            room = min(self._room, _LITTLE_ROOM) if self._is_ending else self._room
            if batch.load + part.load > room:  # another part like this one would not fit
                started = time.monotonic()
                yield batch
                # Larger batches are faster, but other writers wait while one is written.
                fitting = batch.load * _TURN_SECONDS / (time.monotonic() - started)
                self._room = min(max(fitting, _LEAST_ROOM), _MOST_ROOM)
                batch = Batch(settings)
        yield batch


def _parts(summed: Summed, summary: Summary) -> list[Batch]:
    for skipped in summed.skipped:
        summary.note_skipped(skipped)
    return summed.batches


def _reporting(results: _Results, progress: Callable[[int], object]) -> _Results:
    for task, summed in results:
        progress(sum(item.size for _, item in task.found if isinstance(item, Item)))
        yield task, summed
