"""Work on every core, in order and in bounded memory."""

import gc
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from nbstore.errors import NBStoreError

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor


class Sized(Protocol):
    @property
    def size(self) -> int: ...


Task = TypeVar("Task", bound=Sized)
Result = TypeVar("Result")
Work = Callable[[Any], Any]

# One process writes or scores, and it cannot keep up with more than this many.
_MOST_WORKERS = 4
# Enough bytes to keep a worker busy while the store is opened or a batch is written.
_SIZE_AHEAD = 20_000_000


class Workers:
    """Processes that start when a job turns out to have more than one task.

    `resident` is a function that holds too much to be sent with each task. A worker gets it once.
    """

    def __init__(self, count: int | None = None, resident: Work | None = None) -> None:
        if count is None:
            cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
            count = min(cores or 1, _MOST_WORKERS)
        self._count, self._resident = count, resident
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._pool:
            # A second Ctrl-C that broke into this wait would leave the pool, and the exit, hanging.
            usual = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
            try:
                self._pool.shutdown(cancel_futures=True)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, usual)

    def map(
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[tuple[Task, Result]]:
        """Each task with its result, in order. The work starts at once, not on the first `next`."""
        tasks = iter(tasks)
        first = list(islice(tasks, 2))
        tasks = chain(first, tasks)
        if self._pool is None and self._count > 1 and len(first) > 1:
            self._pool = _start_pool(self._count, self._resident)
        if (pool := self._pool) is None:
            return ((task, function(task)) for task in tasks)

        sent = _call_resident if function is self._resident else function
        pending: deque[tuple[Task, Future[Result], int]] = deque()

        def is_far_ahead() -> bool:
            waiting = sum(size for _, _, size in pending)
            return len(pending) >= self._count and waiting >= _SIZE_AHEAD * self._count

        def submit() -> None:
            while not is_far_ahead() and (task := next(tasks, None)) is not None:
                pending.append((task, pool.submit(sent, task), task.size))

        def results() -> Iterator[tuple[Task, Result]]:
            from concurrent.futures import BrokenExecutor

            try:
                while pending:
                    task, future, _ = pending.popleft()
                    result = future.result()
                    submit()
                    yield task, result
            except BrokenExecutor:
                raise NBStoreError(
                    "a worker process was killed, perhaps for lack of memory; try --workers 1"
                ) from None

        submit()
        return results()


def _start_pool(count: int, resident: Work | None) -> "ProcessPoolExecutor":
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # Forking is instant, but is safe only on Linux and only while there is one thread.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    return ProcessPoolExecutor(count, context, _prepare_worker, (resident,))


_resident: Any = None  # in a worker


def _call_resident(task: Any) -> Any:
    return _resident(task)


def _prepare_worker(resident: Work | None) -> None:
    global _resident
    _resident = resident
    gc.set_threshold(200_000)  # reading makes no cycles; this saves 7% of classifying a folder
    gc.freeze()  # so that no connection inherited from the parent is ever collected and closed
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
