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

_TASK_SIZE = 2_000_000
# Opening a file and reading its header cost about as much as this many bytes of its text.
_SIZE_OF_ANY = 2000


class Task(NamedTuple):
    items: list[tuple[Any, Item]]  # each with its source
    settings: FeatureSettings | None  # None asks for no features

    @property
    def size(self) -> int:
        return sum(map(_work, self.items))


class Read(NamedTuple):
    position: int  # of its item in the task; an item may give several documents
    found: Found
    bag: Bag | None


def _work(placed: tuple[Source, Item]) -> int:
    return _SIZE_OF_ANY + placed[1].size


def tasks_of(items: Iterable[tuple[Any, Item]], settings: FeatureSettings | None) -> Iterator[Task]:
    return (Task(some, settings) for some in batched(items, _TASK_SIZE, _work))


def read(task: Task) -> Iterator[Read | Skipped]:
    for position, (_, item) in enumerate(task.items):
        for found in item.read():
            if isinstance(found, Skipped):
                yield found
                continue
            try:
                bag = None if task.settings is None else extract(found.document, task.settings)
            except DocumentError as error:
                yield failure(found.source, error)
            else:
                yield Read(position, found, bag)


class Reader(Generic[Result]):
    """Has workers do `work` on the tasks of some sources."""

    def __init__(self, workers: Workers, work: Callable[[Task], Result]) -> None:
        self._workers, self._work = workers, work
        self._started: tuple[object, Iterator[tuple[Task, Result]]] | None = None

    def start(self, sources: Sequence[Source], guess: FeatureSettings | None) -> None:
        """Begin on a guess, while SQLAlchemy loads and the store opens."""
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
