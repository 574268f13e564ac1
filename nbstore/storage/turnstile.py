"""Fair turns for the writers of one SQLite file.

SQLite's own lock goes to whoever retries at the right moment, so a `learn` can starve behind an
import. Here the next writer holds a second lock while it waits, which the current one needs for
its next turn. A turn also covers the checkpoint after the commit. That keeps our writers clear
of the race between one connection's checkpoint and another's write in SQLite before 3.51.3.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nbstore.errors import StoreUnavailableError


@contextmanager
def turn(path: str, timeout: float) -> Iterator[None]:
    deadline = time.monotonic() + timeout
    queue = _acquire(path, "-queue", deadline)
    try:
        lock = _acquire(path, "-lock", deadline)
    finally:
        _release(queue)
    try:
        yield
    finally:
        _release(lock)


def _acquire(path: str, suffix: str, deadline: float) -> int:
    descriptor = _open(path, suffix)
    try:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return descriptor
            if time.monotonic() > deadline:
                raise StoreUnavailableError(
                    f"the store {path} is locked by another writer; try again when it has finished"
                )
            time.sleep(0.002)
    except BaseException:
        os.close(descriptor)
        raise


def _open(path: str, suffix: str) -> int:
    with suppress(FileNotFoundError):
        return os.open(path + suffix, os.O_RDONLY)
    # Whoever may write the store must be able to open this, even if root was here first.
    store = os.stat(path)
    descriptor = os.open(path + suffix, os.O_RDONLY | os.O_CREAT, 0o600)
    with suppress(PermissionError):
        writers = store.st_mode & 0o222
        os.fchmod(descriptor, writers | writers << 1)
        os.fchown(descriptor, store.st_uid if os.geteuid() == 0 else -1, store.st_gid)
    return descriptor


def _release(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may hold the descriptor too
    os.close(descriptor)
