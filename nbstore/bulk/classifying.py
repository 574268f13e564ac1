"""Paths to verdicts: workers read and extract, and one process scores."""

import os
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from nbstore.bulk.workers import Workers
from nbstore.documents import files, finding
from nbstore.documents.features import Bag, FeatureSettings
from nbstore.documents.files import Item, Skipped
from nbstore.documents.numbered import NumberedBags
from nbstore.documents.reading import read_in_groups, size_of
from nbstore.errors import DocumentError

if TYPE_CHECKING:
    from nbstore.classifiers.classifier import Classifier
    from nbstore.classifiers.verdict import Explanation, Verdict

_CHUNK_SIZE = 3_000_000


def classify_paths(
    classifier: "Classifier", *paths: str | os.PathLike[str], workers: int | None = None
) -> Iterator[tuple[str, "Verdict"]]:
    """The source and verdict of each document under these paths, in order, using every core.

    Files that are no documents are passed over. One that cannot be read raises at the end.
    """
    failure = None
    with Workers(workers) as pool:
        for result in Classification([os.fspath(path) for path in paths], pool).run(classifier):
            if not isinstance(result, Skipped):
                yield result
            elif result.failed:
                failure = failure or result
    if failure:
        raise DocumentError(
            f"skipped {files.shown(failure.source)}: {failure.reason}; check the file"
        )


class _Task(NamedTuple):
    items: list[Item | Skipped]
    settings: FeatureSettings


def _extract(task: _Task) -> tuple[list[str | Skipped], NumberedBags]:
    """Runs in a worker."""
    sources: list[str | Skipped] = []

    def bags() -> Iterator[Bag]:
        for document in chain.from_iterable(read_in_groups(task.items, task.settings)):
            if isinstance(document, Skipped):
                sources.append(document)
            else:
                sources.append(document.item.source)
                yield document.bag or {}

    return sources, NumberedBags(bags())


class Classification:
    """One run over some paths."""

    def __init__(self, paths: list[str], workers: Workers) -> None:
        for path in paths:
            finding.require(path)
        self._paths, self._workers = paths, workers
        self._settings: FeatureSettings | None = None

    def start(self, guess: FeatureSettings) -> None:
        """Set the workers going while the store opens."""
        if all(map(finding.can_read_twice, self._paths)):
            self._start(guess)

    def _start(self, settings: FeatureSettings) -> None:
        if settings != self._settings:
            items = chain.from_iterable(map(finding.find, self._paths))
            chunks = self._workers.chunks(items, _CHUNK_SIZE, size_of)
            tasks = (_Task(chunk, settings) for chunk in chunks)
            self._settings = settings
            self._results = self._workers.map(
                _extract, tasks, lambda task: sum(map(size_of, task.items))
            )

    def run(self, classifier: "Classifier") -> Iterator[tuple[str, "Verdict"] | Skipped]:
        """Each document's source and verdict, in order."""
        self._start(classifier.store.settings.features)
        for task, (sources, bags) in self._results:
            verdicts = iter(classifier.classify_numbered(bags, task.settings))
            for source in sources:
                yield source if isinstance(source, Skipped) else (source, next(verdicts))

    def explain(self, classifier: "Classifier") -> Iterator[tuple[str, "Explanation"] | Skipped]:
        for document in finding.documents(self._paths):
            if isinstance(document, Skipped):
                yield document
            else:
                yield document[0].source, classifier.explain(document[1])
