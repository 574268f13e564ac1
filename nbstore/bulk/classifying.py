"""Paths to verdicts: workers read and extract, and one process scores."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from nbstore.bulk.reading import Reader, Task, features_of
from nbstore.bulk.workers import Workers
from nbstore.classifiers.numbered import NumberedBags
from nbstore.classifiers.verdict import Verdict
from nbstore.documents.feature_settings import FeatureSettings
from nbstore.documents.kinds import Bag
from nbstore.errors import DocumentError
from nbstore.sources.finding import places
from nbstore.sources.items import Item, Skipped, Source, shown
from nbstore.sources.rows import Columns, Table, is_table

if TYPE_CHECKING:
    from nbstore.classifiers.classifier import Classifier


def classify_paths(
    classifier: "Classifier", *paths: str | os.PathLike[str], workers: int | None = None
) -> Iterator[tuple[str, Verdict]]:
    """The source and verdict of each document under these paths, in order, using every core.

    Files that are no documents are passed over. One that cannot be read raises at the end.
    """
    failure = None
    with Workers(workers) as pool:
        sources = [
            Table(place.path, Columns()) if is_table(place.path, Columns()) else place
            for place in places(os.fspath(path) for path in paths)
        ]
        for result in Classification(sources, pool).run(classifier):
            if not isinstance(result, Skipped):
                yield result
            elif result.failed:
                failure = failure or result
    if failure:
        raise DocumentError(f"skipped {shown(failure.source)}: {failure.reason}; check the file")


class Classification:
    """One run over some sources."""

    def __init__(self, sources: Sequence[Source], workers: Workers) -> None:
        self._sources, self._reader = sources, Reader(workers, _extract)

    def start(self) -> None:
        """Set the workers going before the store is open."""
        if not any(isinstance(source, Table) for source in self._sources):
            self._reader.start(self._sources, FeatureSettings())

    def run(self, classifier: "Classifier") -> Iterator[tuple[str, Verdict] | Skipped]:
        """Each document's source and verdict, in order."""
        return (result for _, result in self.with_items(classifier))

    def with_items(
        self, classifier: "Classifier", progress: Callable[[int], object] | None = None
    ) -> Iterator[tuple[Item, tuple[str, Verdict] | Skipped]]:
        """The same, each beside the item that it came of."""
        from nbstore.classifiers.classifier import judge_of

        judge, settings = judge_of(classifier), classifier.store.settings.features
        for task, (sources, senders, bags) in self._reader.results(self._sources, settings):
            verdicts = iter(judge.verdicts_on_bags(bags, senders, settings))
            if progress:
                progress(sum(item.size for _, item in task.items))
            for position, source in sources:
                item = task.items[position][1]
                yield item, source if isinstance(source, Skipped) else (source, next(verdicts))


class _Extracted(NamedTuple):
    sources: list[tuple[int, str | Skipped]]  # each with its item's position in the task
    senders: list[str | None]
    bags: NumberedBags


def _extract(task: Task) -> _Extracted:
    """Runs in a worker."""
    sources: list[tuple[int, str | Skipped]] = []
    senders: list[str | None] = []

    def bags(settings: FeatureSettings) -> Iterator[Bag]:
        each = ((at, found) for at, (_, item) in enumerate(task.items) for found in item.read())
        for position, found in each:
            if isinstance(found, Skipped):
                sources.append((position, found))
            elif isinstance(bag := features_of(found, settings), Skipped):
                sources.append((position, bag))
            else:
                sources.append((position, found.source))
                senders.append(found.document.sender)
                yield bag

    assert task.settings is not None
    return _Extracted(sources, senders, NumberedBags(bags(task.settings)))
