"""Reading documents on every core, in order and in bounded memory."""

import gc
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Self, TypeVar

from nbstore.documents.files import Item, Skipped
from nbstore.errors import NBStoreError

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor

Chunk = list[Item | Skipped]
Task = TypeVar("Task")
Result = TypeVar("Result")

_CHUNK_ITEMS, _CHUNK_BYTES = 200, 1_000_000
# One process writes or scores, and it cannot keep up with more than this many.
_MOST_WORKERS = 4
# Enough to keep the workers busy while the store is opened or a batch is written.
_TASKS_AHEAD = 16
_FEW_TASKS = 2


def chunked(items: Iterable[Item | Skipped]) -> Iterator[Chunk]:
    chunk: Chunk = []
    size, scale = 0, 1.0
    for item in items:
        chunk.append(item)
        size += size_of(item)
        if len(chunk) >= _CHUNK_ITEMS * scale or size >= _CHUNK_BYTES * scale:
            yield chunk
            # Larger chunks share more features, and a long job can afford their longer tail.
            chunk, size, scale = [], 0, min(scale + 0.1, 3)
    if chunk:
        yield chunk


def size_of(item: Item | Skipped) -> int:
    return item.size if isinstance(item, Item) else 0


class Workers:
    """Processes that start when a job turns out to be large enough to repay them."""

    def __init__(self, count: int | None = None) -> None:
        if count is None:
            cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
            count = min(cores or 1, _MOST_WORKERS)
        self._count = count
        self._pool: ProcessPoolExecutor | None = None
        self._switch_interval = sys.getswitchinterval()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            sys.setswitchinterval(self._switch_interval)

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        chunk_of: Callable[[Task], Chunk],
    ) -> Iterator[tuple[Task, Result]]:
        """Each task with its result, in order. The work starts at once, not on the first `next`."""
        tasks = iter(tasks)
        first: list[Task] = []
        if self._pool is None:
            items = size = 0
            for task in tasks if self._count > 1 else ():
                first.append(task)
                items += len(chunk_of(task))
                size += sum(map(size_of, chunk_of(task)))
                if max(items / _CHUNK_ITEMS, size / _CHUNK_BYTES) > _FEW_TASKS and first[1:]:
                    self._start()
                    break
        tasks = chain(first, tasks)
        if (pool := self._pool) is None:
            return ((task, function(task)) for task in tasks)

        pending: deque[tuple[Task, Future[bytes] | None, int]] = deque()

        def submit() -> None:
            # Messages cut from an mbox wait in this process, and some are huge.
            while len(pending) < _TASKS_AHEAD and (
                len(pending) < self._count
                or sum(entry[2] for entry in pending) < _TASKS_AHEAD * _CHUNK_BYTES
            ):
                if (task := next(tasks, None)) is None:
                    return
                chunk = chunk_of(task)
                future = pool.submit(_pickled, function, task) if chunk else None
                pending.append((task, future, sum(map(size_of, chunk))))

        def results() -> Iterator[tuple[Task, Result]]:
            from concurrent.futures import BrokenExecutor

            try:
                while pending:
                    task, future, _ = pending.popleft()
                    result = pickle.loads(future.result()) if future else function(task)
                    submit()
                    yield task, result
            except BrokenExecutor:
                raise NBStoreError(
                    "a worker process was killed, perhaps for lack of memory; try --workers 1"
                ) from None

        submit()
        return results()

    def _start(self) -> None:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        # Forking is instant, but is safe only on Linux and only while there is one thread.
        can_fork = sys.platform == "linux" and threading.active_count() == 1
        context = multiprocessing.get_context("fork" if can_fork else "spawn")
        self._pool = ProcessPoolExecutor(self._count, context, _prepare_worker)
        # A result arrives in many small reads, and each would wait 5 ms for this thread's turn.
        sys.setswitchinterval(0.0002)


def _pickled(function: Callable[[Task], Result], task: Task) -> bytes:
    """A result waits its turn as a pickle, which takes less memory than its objects."""
    return pickle.dumps(function(task), pickle.HIGHEST_PROTOCOL)


def _prepare_worker() -> None:
    gc.set_threshold(200_000)  # reading makes many objects and no cycles
    gc.freeze()  # so that no connection inherited from the parent is ever collected and closed
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
