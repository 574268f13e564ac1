"""Work on every core, in order and in bounded memory."""

import gc
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Self, TypeVar

from nbstore.batching import Thing, batched
from nbstore.errors import NBStoreError

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor

Task = TypeVar("Task")
Result = TypeVar("Result")

# One process writes or scores, and it cannot keep up with more than this many.
_MOST_WORKERS = 4
# Sizes are in bytes to read. Less than the least is not worth handing to another process.
_LEAST_CHUNK, _LONG_JOB = 1_000_000, 10_000_000
# Enough to keep a worker busy while the store is opened or a batch is written.
_TASKS_AHEAD, _SIZE_AHEAD = 8, 20_000_000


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
            # A second Ctrl-C that broke into this wait would leave the pool, and the exit, hanging.
            usual = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
            try:
                self._pool.shutdown(cancel_futures=True)
            finally:
                sys.setswitchinterval(self._switch_interval)
                signal.pthread_sigmask(signal.SIG_SETMASK, usual)

    def chunks(
        self, things: Iterable[Thing], most: int, size: Callable[[Thing], int]
    ) -> Iterator[list[Thing]]:
        """Chunks of about the size `most`, which shrink near the end so that the workers finish
        together."""
        ahead: deque[tuple[list[Thing], int]] = deque()

        def size_ahead() -> int:
            return sum(weight for _, weight in ahead)

        def chunk(wanted: float) -> list[Thing]:
            taken: list[Thing] = []
            while ahead and wanted > 0:
                piece, weight = ahead.popleft()
                taken += piece
                wanted -= weight
            return taken

        for piece in batched(things, _LEAST_CHUNK, size):
            ahead.append((piece, sum(map(size, piece))))
            if size_ahead() >= most * self._count:
                yield chunk(most)
        while rest := size_ahead():
            yield chunk(rest / self._count)

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        size: Callable[[Task], int],
        preload: Callable[[], None] | None = None,
    ) -> Iterator[tuple[Task, Result]]:
        """Each task with its result, in order. The work starts at once, not on the first `next`,
        and a small job starts no process. Before a long one, `preload` loads what workers share."""
        tasks = iter(tasks)
        if self._pool is None and self._count > 1:
            first, total = [], 0
            for task in tasks:
                first.append(task)
                total += size(task)
                if len(first) > 1 and total > 2 * _LEAST_CHUNK:
                    if preload and total > _LONG_JOB:
                        preload()
                    self._start()
                    break
            tasks = chain(iter(first), tasks)
        if (pool := self._pool) is None:
            return ((task, function(task)) for task in tasks)

        pending: deque[tuple[Task, Future[bytes], int]] = deque()

        def submit() -> None:
            # Messages from a pipe wait in this process, and so does every result.
            while len(pending) < _TASKS_AHEAD * self._count and (
                len(pending) < self._count
                or sum(entry[2] for entry in pending) < _SIZE_AHEAD * self._count
            ):
                if (task := next(tasks, None)) is None:
                    return
                pending.append((task, pool.submit(_pickled, function, task), size(task)))

        def results() -> Iterator[tuple[Task, Result]]:
            from concurrent.futures import BrokenExecutor

            try:
                while pending:
                    task, future, _ = pending.popleft()
                    result = pickle.loads(future.result())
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
    # The parent's work cannot be shared out. This gives it the weight of two workers.
    with suppress(OSError):
        os.nice(3)
    gc.set_threshold(200_000)  # reading makes many objects and no cycles
    gc.freeze()  # so that no connection inherited from the parent is ever collected and closed
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
