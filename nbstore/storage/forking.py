"""Keeping SQLite's connections out of a forked child.

SQLite remembers in the process's memory which locks it holds, and a child inherits that memory
but not the locks. It would wait for ever for a transaction of a thread that it does not have. So
a fork waits for our transactions to end, and our connections are closed before it.
"""

import os
import threading
import time
from collections.abc import Callable
from weakref import WeakKeyDictionary

from nbstore.errors import StoreError

_PATIENCE_SECONDS = 20


class _Gate:
    def __init__(self) -> None:
        self.closers: WeakKeyDictionary[object, Callable[..., None]] = WeakKeyDictionary()
        self._forking = threading.Lock()
        self._inside: list[int] = []  # each thread, once for each use that it has begun
        self._is_spoiled = False

    def enter(self) -> int:
        if self._is_spoiled:
            raise StoreError(
                "this process was forked during a transaction, so it cannot use SQLite; "
                "end that before the fork, or start the process with `spawn`"
            )
        thread = threading.get_ident()
        if thread in self._inside:
            self._inside.append(thread)
        else:
            with self._forking:
                self._inside.append(thread)
        return thread

    def leave(self, thread: int) -> None:
        if thread in self._inside:
            self._inside.remove(thread)

    def before_fork(self) -> None:
        self._forking.acquire()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while set(self._inside) - {threading.get_ident()} and time.monotonic() < deadline:
            time.sleep(0.001)
        if not self._inside:
            for database, close in list(self.closers.items()):
                close(database)

    def after_fork_in_parent(self) -> None:
        self._forking.release()

    def after_fork_in_child(self) -> None:
        self._is_spoiled |= bool(self._inside)
        self._forking.release()


gate = _Gate()
os.register_at_fork(
    before=gate.before_fork,
    after_in_parent=gate.after_fork_in_parent,
    after_in_child=gate.after_fork_in_child,
)
