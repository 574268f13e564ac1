"""Labelled folders to batches to the store: workers read and sum, and one process writes."""

import os
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from nbstore.documents import files, folders
from nbstore.documents.features import EXTRACTOR_VERSION, FeatureSettings
from nbstore.documents.files import Item, Skipped
from nbstore.documents.folders import Labelled
from nbstore.documents.mail import Mail
from nbstore.documents.reading import read_in_groups, size_of
from nbstore.names import UNSURE, checked
from nbstore.settings import Settings
from nbstore.storage.batch import CORRECTION, IMPORT, Batch, Entry, Outcome, now, packed
from nbstore.workers import Workers

if TYPE_CHECKING:
    from nbstore.storage.store import Store

Path = str | os.PathLike[str]
_LISTED = 100
_TURN_SECONDS = 0.45
# The larger a chunk, the fewer rows its documents come to. Its sum has to be written in one turn.
_CHUNK_SIZE = 10_000_000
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
            self.failures.append(skipped._replace(source=files.shown(skipped.source)))

    def note(self, entry: Entry, outcome: Outcome) -> None:
        if name := _COUNTED.get(outcome):
            setattr(self, name, getattr(self, name) + 1)
            self.categories[entry.category] += 1
        else:
            self.note_skipped(Skipped(entry.source or "", str(outcome)))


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


_Found = tuple[Labelled, Item | Skipped]


class _Task(NamedTuple):
    found: list[_Found]
    origin: str
    settings: FeatureSettings | None  # None asks for ids alone


class _Read(NamedTuple):
    batches: list[Batch]
    positions: list[int]  # of each entry's item in the task
    skipped: list[Skipped]


def _read(task: _Task) -> _Read:
    """Runs in a worker, and leaves the writer nothing to add up."""
    batch, learned = Batch(task.settings), now()
    result = _Read([batch], [], [])
    for group in read_in_groups([item for _, item in task.found], task.settings):
        if batch.is_full():
            batch.close()
            result.batches.append(batch := Batch(task.settings))
        fit = []
        for document in group:
            if isinstance(document, Skipped):
                result.skipped.append(document)
                continue
            source = task.found[document.position][0]
            if reason := _unfit(document.mail, document.item, source):
                result.skipped.append(Skipped(document.item.source, reason))
            else:
                fit.append((source.category, document))
        bags = [(category, each.bag) for category, each in fit if each.bag is not None]
        for category, bag in bags:
            batch.tally(category, bag)
        for (category, document), features in zip_longest(fit, [packed(bag) for _, bag in bags]):
            position, item, mail, _ = document
            received = mail.received or min(item.modified or learned, learned // 10**6)
            name = None if item.source == files.STANDARD_INPUT else files.shown(item.source)
            label = category, task.origin, received, learned, EXTRACTOR_VERSION, name
            batch.entries.append(Entry(mail.id, *label, features, True))
            result.positions.append(position)
    batch.close()
    return result


def _unfit(mail: Mail, item: Item, source: Labelled) -> str | None:
    if mail.text is not None and not mail.text.strip():
        return "empty"
    if source.in_mailbox and mail.stamp and not files.was_read(item, mail):
        # It lies where our verdict put it, and nobody has looked at it.
        verdict = unquote(mail.stamp)
        if verdict == source.category or (verdict == UNSURE and source.is_inbox):
            return Outcome.UNCONFIRMED.value
    return None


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
        found = (
            (plain, item)
            for source in self.sources
            for plain in [source._replace(leave_out=frozenset())]
            for item in source.items()
        )
        chunks = self._workers.chunks(found, _CHUNK_SIZE, _size)
        self._tasks = (_Task(chunk, self._origin, features) for chunk in chunks)
        if all(files.can_read_twice(source.path) for source in self.sources):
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
        if ids_first and not self._dry_run:
            reads = self._with_features(store, model.settings.features, results)
        else:
            reads = (read for _, read in results)

        summary, seen = Summary(), _Seen()
        for skipped in self.left_out:
            summary.note_skipped(skipped)
        rule = Rule.RELABEL if relabel else Rule.RANK
        for batch in self._batches(reads, model.settings.features, summary, seen):
            outcomes = store.preview(batch, rule) if self._dry_run else store.apply(batch, rule)
            for entry, outcome in zip(batch.entries, outcomes, strict=True):
                summary.note(entry, outcome)
        return summary

    def _map(self, tasks: Iterable[_Task]) -> Iterator[tuple[_Task, _Read]]:
        return self._workers.map(_read, tasks, lambda task: sum(map(_size, task.found)))

    def _with_features(
        self, store: "Store", settings: FeatureSettings, results: Iterable[tuple[_Task, _Read]]
    ) -> Iterator[_Read]:
        """Read again, in full, the items that hold a document which the ledger wants."""
        settled: deque[_Read] = deque()

        def tasks() -> Iterator[_Task]:
            for task, read in results:
                entries = [entry for batch in read.batches for entry in batch.entries]
                wanted = store.wanting_features(entries)
                found = list(zip(read.positions, entries, strict=True))
                again = {position for position, entry in found if entry.id in wanted}
                rest = Batch(None)
                rest.entries = [entry for position, entry in found if position not in again]
                settled.append(read._replace(batches=[rest]))
                yield task._replace(found=[task.found[i] for i in sorted(again)], settings=settings)

        for _, read in self._map(tasks()):
            first = settled.popleft()
            yield first
            yield read._replace(skipped=[s for s in read.skipped if s not in first.skipped])

    def _batches(
        self, reads: Iterable[_Read], settings: FeatureSettings, summary: Summary, seen: _Seen
    ) -> Iterator[Batch]:
        batch, share = Batch(settings), 0.4
        for part in _parts(reads, summary):
            entries, part.entries = part.entries, []
            for entry in entries:
                earlier = seen.earlier_category(entry)
                (part.discarded if earlier else part.entries).append(entry)
                if earlier == entry.category:
                    summary.note(entry, Outcome.KNOWN)
                elif earlier:
                    summary.note_skipped(Skipped(entry.source or "", CLASH))
                    if len(summary.clashes) < _LISTED:
                        summary.clashes.append(Clash(entry.source or "", entry.category, earlier))
            if self._origin == CORRECTION:
                self.ids += [entry.id for entry in entries]
            batch.extend(part)
            if batch.is_full(share):
                started = time.monotonic()
                yield batch
                # Larger batches are faster, but other writers wait while one is written.
                share = min(max(share * _TURN_SECONDS / (time.monotonic() - started), 0.1), 1)
                batch = Batch(settings)
        yield batch


def _size(found: _Found) -> int:
    return size_of(found[1])


def _parts(reads: Iterable[_Read], summary: Summary) -> Iterator[Batch]:
    for read in reads:
        for skipped in read.skipped:
            summary.note_skipped(skipped)
        yield from read.batches


def _reporting(
    results: Iterable[tuple[_Task, _Read]], progress: Callable[[int], object]
) -> Iterator[tuple[_Task, _Read]]:
    for task, read in results:
        progress(sum(item.size for _, item in task.found if isinstance(item, Item)))
        yield task, read
