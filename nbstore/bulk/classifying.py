"""Paths to verdicts: workers read and extract, and one process scores."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from nbstore.bulk.reading import Reader, Task, features_of
from nbstore.bulk.workers import Workers
from nbstore.classifiers.numbered import NumberedBags
from nbstore.classifiers.verdict import Verdict
from nbstore.documents.feature_settings import FeatureSettings
from nbstore.documents.kinds import Bag
from nbstore.errors import DocumentError
from nbstore.sources.finding import places
from nbstore.sources.items import Skipped, Source, shown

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
        for result in Classification(places(os.fspath(p) for p in paths), pool).run(classifier):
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
        self._reader.start(self._sources, FeatureSettings())

    def run(self, classifier: "Classifier") -> Iterator[tuple[str, Verdict] | Skipped]:
        """Each document's source and verdict, in order."""
        from nbstore.classifiers.classifier import judge_of

        judge, settings = judge_of(classifier), classifier.store.settings.features
        for _, (sources, senders, bags) in self._reader.results(self._sources, settings):
            verdicts = iter(judge.verdicts_on_bags(bags, senders, settings))
            for source in sources:
                yield source if isinstance(source, Skipped) else (source, next(verdicts))


class _Extracted(NamedTuple):
    sources: list[str | Skipped]
    senders: list[str | None]
    bags: NumberedBags


def _extract(task: Task) -> _Extracted:
    """Runs in a worker."""
    sources: list[str | Skipped] = []
    senders: list[str | None] = []

    def bags(settings: FeatureSettings) -> Iterator[Bag]:
        for found in chain.from_iterable(item.read() for _, item in task.items):
            if isinstance(found, Skipped):
                sources.append(found)
            elif isinstance(bag := features_of(found, settings), Skipped):
                sources.append(bag)
            else:
                sources.append(found.source)
                senders.append(found.document.sender)
                yield bag

    assert task.settings is not None
    return _Extracted(sources, senders, NumberedBags(bags(task.settings)))
