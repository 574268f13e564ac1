"""A bound on the bytes of all the large messages in hand."""

import threading
from collections.abc import Callable

SMALL = 256 << 10  # a message up to this size never waits
_TICK_SECONDS = 0.25


class Allowance:
    def __init__(self, size: int) -> None:
        self._free = size
        self._changed = threading.Condition()

    def take(self, size: int, while_waiting: Callable[[], None]) -> None:
        """`while_waiting` is called every so often, and may raise."""
        with self._changed:
            while size > self._free:
                while_waiting()
                self._changed.wait(_TICK_SECONDS)
            self._free -= size

    def give_back(self, size: int) -> None:
        with self._changed:
            self._free += size
            self._changed.notify_all()
