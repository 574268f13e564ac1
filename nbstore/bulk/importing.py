"""Labelled sources to the store: workers read and sum, and one process writes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

from nbstore.bulk.reading import Reader, Task, read, tasks_of
from nbstore.bulk.summary import Summary
from nbstore.bulk.workers import Workers
from nbstore.documents.feature_settings import FeatureSettings
from nbstore.ledger.batch import Batch
from nbstore.ledger.entry import CORRECTION, Entry
from nbstore.ledger.precedence import Rule
from nbstore.roles import Roles
from nbstore.settings import Settings
from nbstore.sources.folders import Folders, Request
from nbstore.sources.items import Item, LabelledSource, Skipped
from nbstore.spool import Spool

if TYPE_CHECKING:
    from nbstore.storage import Store

Progress = Callable[[int], object]  # is given the number of bytes just read


def import_folders(
    store: "Store",
    folders: Folders,
    *,
    relabel: bool = False,
    dry_run: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Learn a root whose children are categories, or a mapping of each category to its paths.

    It is safe to run again, and it never undoes a correction unless `relabel` is set. `progress`
    is called with the number of bytes just read.
    """
    with Workers(workers) as pool:
        job = Import(Request.of(folders), pool, relabel=relabel, dry_run=dry_run)
        return job.run(store, progress)


class _Summed(NamedTuple):
    batch: Batch
    positions: list[int]  # of each entry's item in the task
    skipped: list[Skipped]


def _sum(task: Task) -> _Summed:
    """Runs in a worker."""
    result = _Summed(Batch(task.settings), [], [])
    for each in read(task):
        if isinstance(each, Skipped):
            result.skipped.append(each)
        elif isinstance(labelled := task.items[each.position][0].label(each.found), Skipped):
            result.skipped.append(labelled)
        else:
            result.batch.add(labelled, each.bag)
            result.positions.append(each.position)
    result.batch.close()
    return result


class Import:
    """One run of a request."""

    def __init__(
        self, request: Request, workers: Workers, *, relabel: bool = False, dry_run: bool = False
    ) -> None:
        self._request, self._workers, self._dry_run = request, workers, dry_run
        self._rule = Rule.RELABEL if relabel else Rule.USUAL
        self._reader = Reader(workers, _sum)
        self._met = Spool[str]()  # the category under which each id was first met
        self._summary = Summary()
        self.ids: list[str] = []  # of the corrections

    def start(self, *, is_empty: bool) -> None:
        """Set the workers going before the store is open, on a guess at the model."""
        self.plan = self._request.plan(Settings(), Roles())
        self._reader.start(self.plan.sources, self._first_reading(FeatureSettings(), is_empty))

    def _first_reading(self, settings: FeatureSettings, is_empty: bool) -> FeatureSettings | None:
        """Where most may be known already, ids come first, and only new documents are parsed."""
        reads_all = is_empty or self._request.origin == CORRECTION
        return settings if reads_all and not self._dry_run else None

    def run(self, store: "Store", progress: Progress | None = None) -> Summary:
        from nbstore.storage import access_to

        self._access = access_to(store)
        model = self._access.model()
        self.plan = self._request.plan(model.settings, model.roles)
        for skipped in self.plan.left_out:
            self._summary.note_skipped(skipped)
        settings = model.settings.features
        first = self._first_reading(settings, is_empty=not model.categories)
        with closing(self._met):
            parts = self._parts(first, progress)
            if first or self._dry_run:
                self._write((summed.batch for _, summed in parts), settings)
            else:
                self._write(self._read_again(parts, settings), settings)
        return self._summary

    def _parts(
        self, settings: FeatureSettings | None, progress: Progress | None
    ) -> Iterator[tuple[Task, _Summed]]:
        """Each task's documents, less those that have been met before."""
        for task, (batch, positions, skipped) in self._reader.results(self.plan.sources, settings):
            if progress:
                progress(sum(item.size for _, item in task.items))
            for each in skipped:
                self._summary.note_skipped(each)
            if self._request.origin == CORRECTION:
                self.ids += [entry.id for entry in batch.entries]
            is_first = self._firsts(batch.entries)
            batch.keep(is_first)
            kept = [position for position, first in zip(positions, is_first, strict=True) if first]
            yield task, _Summed(batch, kept, skipped)

    def _firsts(self, entries: list[Entry]) -> list[bool]:
        met, is_first = self._met.get(entry.id for entry in entries), []
        for entry in entries:
            is_first.append(entry.id not in met)
            if entry.id in met:
                self._summary.note_copy(entry, met[entry.id])
            met.setdefault(entry.id, entry.category)
        self._met.put(met)
        return is_first

    def _read_again(
        self, parts: Iterable[tuple[Task, _Summed]], settings: FeatureSettings
    ) -> Iterator[Batch]:
        """Settle what needs no features, and read in full the items that hold the rest."""
        wanted: set[tuple[str, str]] = set()

        def items() -> Iterator[tuple[LabelledSource, Item]]:
            for task, (batch, positions, _) in parts:
                with self._access.reading() as session:
                    ids = session.wanting_features(batch.entries)
                wanted.update((e.id, e.category) for e in batch.entries if e.id in ids)
                again = {at for at, e in zip(positions, batch.entries, strict=True) if e.id in ids}
                batch.keep([entry.id not in ids for entry in batch.entries])
                self._learn(batch)
                yield from (task.items[position] for position in sorted(again))

        for _, (batch, _, skipped) in self._workers.map(_sum, tasks_of(items(), settings)):
            for each in skipped:
                if each.failed:  # the others were counted at the first reading
                    self._summary.note_skipped(each)
            batch.keep([_take(wanted, (entry.id, entry.category)) for entry in batch.entries])
            yield batch

    def _write(self, parts: Iterable[Batch], settings: FeatureSettings) -> None:
        """Larger transactions are faster, but other writers wait while one is written."""
        batch = Batch(settings)
        for part in parts:
            batch.extend(part)
            if batch.fullness + part.fullness > 1:  # another part like this one would not fit
                self._learn(batch)
                batch = Batch(settings)
        self._learn(batch)

    def _learn(self, batch: Batch) -> None:
        if self._dry_run:
            with self._access.reading() as session:
                outcomes = session.preview(batch, self._rule)
        else:
            outcomes = self._access.learn(batch, self._rule)
        for entry, outcome in zip(batch.entries, outcomes, strict=True):
            self._summary.note(entry, outcome)


def _take(labels: set[tuple[str, str]], label: tuple[str, str]) -> bool:
    was_there = label in labels
    labels.discard(label)
    return was_there
