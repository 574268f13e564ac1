"""Sources to tasks, and tasks to documents with their features."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from nbstore.batching import batched
from nbstore.bulk.workers import Workers
from nbstore.documents.feature_settings import FeatureSettings
from nbstore.documents.features import extract
from nbstore.documents.kinds import Bag
from nbstore.errors import DocumentError
from nbstore.sources import finding
from nbstore.sources.items import Found, Item, Skipped, Source, failure

Result = TypeVar("Result")

# Small tasks share a short job out evenly. Large ones sum to fewer rows, which saves 8% of a long
# import. So a task is a part of what has been handed out so far, within these bounds.
_LEAST_TASK, _LARGEST_TASK, _PART = 2_000_000, 8_000_000, 1 / 10
# Opening a file and reading its header cost about as much as this many bytes of its text.
_SIZE_OF_ANY = 2000


class Task(NamedTuple):
    items: list[tuple[Any, Item]]  # each with its source
    settings: FeatureSettings | None  # None asks for no features

    @property
    def size(self) -> int:
        return sum(map(_work, self.items))


def _work(placed: tuple[Source, Item]) -> int:
    return _SIZE_OF_ANY + placed[1].size


def tasks_of(items: Iterable[tuple[Any, Item]], settings: FeatureSettings | None) -> Iterator[Task]:
    items, handed_out = iter(items), 0
    while True:
        size = min(max(_PART * handed_out, _LEAST_TASK), _LARGEST_TASK)
        if not (some := next(batched(items, size, _work), None)):
            return
        yield Task(some, settings)
        handed_out += int(size)


def features_of(found: Found, settings: FeatureSettings) -> Bag | Skipped:
    try:
        return extract(found.document, settings)
    except DocumentError as error:
        return failure(found.source, error)


class Reader(Generic[Result]):
    """Has workers do `work` on the tasks of some sources."""

    def __init__(self, workers: Workers, work: Callable[[Task], Result]) -> None:
        self._workers, self._work = workers, work
        self._started: tuple[object, Iterator[tuple[Task, Result]]] | None = None

    def start(self, sources: Sequence[Source], guess: FeatureSettings | None) -> None:
        """Begin on a guess, while SQLAlchemy loads and the store opens. That saves a tenth
        of the time for 4,000 messages."""
        if all(finding.can_read_twice(source.path) for source in sources):
            self._started = (sources, guess), self.results(sources, guess)

    def results(
        self, sources: Sequence[Source], settings: FeatureSettings | None
    ) -> Iterator[tuple[Task, Result]]:
        started, self._started = self._started, None
        if started and started[0] == (sources, settings):
            return started[1]
        items = ((source, item) for source in sources for item in source.items())
        return self._workers.map(self._work, tasks_of(items, settings))
