"""The writer's part of an import: workers' sums into transactions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import TYPE_CHECKING

from nbstore.bulk.reading import Task, tasks_of
from nbstore.bulk.summary import Summary
from nbstore.bulk.summing import Summed, read_and_sum
from nbstore.bulk.superseding import Superseding
from nbstore.bulk.workers import Workers
from nbstore.documents.feature_settings import FeatureSettings
from nbstore.ledger.batch import Batch
from nbstore.ledger.entry import CORRECTION, Entry, Outcome
from nbstore.ledger.precedence import Rule
from nbstore.sources.items import Item, LabelledSource
from nbstore.spool import Spool

if TYPE_CHECKING:
    from nbstore.storage import Access

Progress = Callable[[int], object]  # is given the number of bytes just read


class Writer:
    def __init__(
        self, access: "Access", rule: Rule, progress: Progress | None, *, dry_run: bool
    ) -> None:
        self._access, self._rule, self._progress, self._dry_run = access, rule, progress, dry_run
        self.met = Spool[tuple[str, bytes]]()  # each id, with its first category and checksum
        self.summary = Summary()
        self.corrected: list[str] = []
        self.disputed: list[Entry] = []
        self.superseding = Superseding(access)

    def take(self, results: Iterable[tuple[Task, Summed]], settings: FeatureSettings) -> None:
        """Learn what was read in full."""
        self._write((summed.batch for _, summed in self._first_copies(results)), settings)

    def take_ids(
        self, results: Iterable[tuple[Task, Summed]], settings: FeatureSettings, workers: Workers
    ) -> None:
        """Settle what needs no features, and have the rest read again in full."""
        wanted: set[tuple[str, str]] = set()

        def items() -> Iterator[tuple[LabelledSource, Item]]:
            for task, (batch, positions, *_) in self._first_copies(results):
                with self._access.reading() as session:
                    ids = session.wanting_features(batch.entries)
                wanted.update((e.id, e.category) for e in batch.entries if e.id in ids)
                again = {at for at, e in zip(positions, batch.entries, strict=True) if e.id in ids}
                batch.keep([entry.id not in ids for entry in batch.entries])
                self.learn(batch)
                yield from (task.items[position] for position in sorted(again))

        def is_wanted(entry: Entry) -> bool:
            was_wanted = (entry.id, entry.category) in wanted
            wanted.discard((entry.id, entry.category))
            return was_wanted

        def batches() -> Iterator[Batch]:
            for _, summed in workers.map(read_and_sum, tasks_of(items(), settings)):
                for skipped in summed.skipped:
                    if skipped.failed:  # the others were counted at the first reading
                        self.summary.note_skipped(skipped)
                summed.batch.keep(list(map(is_wanted, summed.batch.entries)))
                yield summed.batch

        self._write(batches(), settings)

    def _first_copies(
        self, results: Iterable[tuple[Task, Summed]]
    ) -> Iterator[tuple[Task, Summed]]:
        """Each task's documents, less those that have been met before. The rest is noted."""
        for task, summed in results:
            if self._progress:
                self._progress(sum(item.size for _, item in task.items))
            for skipped in summed.skipped:
                self.summary.note_skipped(skipped)
            self.summary.found += summed.found
            self.superseding.note(summed.readings)
            if summed.written and not self._dry_run:
                with self._access.writing() as session:
                    session.note_written(summed.written)
            self.corrected += [e.id for e in summed.batch.entries if e.origin == CORRECTION]
            is_first = self._are_first(summed.batch.entries)
            summed.batch.keep(is_first)
            yield task, summed._replace(positions=list(compress(summed.positions, is_first)))

    def _are_first(self, entries: Sequence[Entry]) -> list[bool]:
        met, is_first = self.met.get(entry.id for entry in entries), []
        for entry in entries:
            is_first.append(entry.id not in met)
            checksum = b"" if entry.is_digest else entry.checksum
            category, first_checksum = met.setdefault(entry.id, (entry.category, checksum))
            if not is_first[-1]:
                self.summary.note_copy(entry, category, has_other_text=checksum != first_checksum)
        self.met.put(met)
        return is_first

    def _write(self, parts: Iterable[Batch], settings: FeatureSettings) -> None:
        """Larger transactions are faster, but other writers wait while one is written."""
        batch = Batch(settings)
        for part in parts:
            batch.extend(part)
            if batch.fullness + part.fullness > 1:  # another part like this one would not fit
                self.learn(batch)
                batch = Batch(settings)
        self.learn(batch)

    def learn(self, batch: Batch) -> None:
        if self._dry_run:
            with self._access.reading() as session:
                outcomes = session.preview(batch, self._rule)
        else:
            outcomes = self._access.learn(batch, self._rule)
        for entry, outcome in zip(batch.entries, outcomes, strict=True):
            if outcome is Outcome.DISPUTED and entry.review_with == "":
                self.disputed.append(entry)
            else:
                self.summary.note(entry, outcome)
