"""The mail that is on record and has yet to be read. A round takes only a slice of it, so that
new mail is sorted while a first start is still under way."""

import math
import time

from nbstore.watching.arrivals import Arrival
from nbstore.watching.records import Records
from nbstore.watching.watched import Copy

SLICE = 1000
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 2.0, 3600.0


class Backlog:
    """What could not be read is tried again at growing intervals, and at each start."""

    def __init__(self) -> None:
        self.has_more = True  # as far as is known without asking the store
        self._failed: set[tuple[str, str]] = set()
        self._delay, self._retry_at = _FIRST_RETRY_SECONDS, math.inf

    @property
    def is_due(self) -> bool:
        return self.has_more or time.monotonic() >= self._retry_at

    def take(self, records: Records, arrivals: list[Arrival]) -> list[Arrival]:
        """The next slice: what has just turned up, and then the newest of the rest."""
        taken = [each for each in arrivals if each.place.awaited]
        if time.monotonic() >= self._retry_at:
            self.has_more, self._failed, self._retry_at = True, set(), math.inf
        if len(taken) >= SLICE:
            self.has_more = True
        elif self.has_more:
            passed_over = self._failed | {each.place.copy[:2] for each in taken}
            with records.reading() as tracker:
                awaited = tracker.awaited(limit=SLICE + len(passed_over))
            taken += [Arrival(place) for place in awaited if place.copy[:2] not in passed_over]
            self.has_more = len(taken) >= SLICE
            if not awaited:
                self._delay = _FIRST_RETRY_SECONDS
        return taken[:SLICE]

    def note_failed(self, copies: list[Copy]) -> None:
        self._failed.update(copy[:2] for copy in copies)
        if copies and self._retry_at == math.inf:
            self._retry_at = time.monotonic() + self._delay
            self._delay = min(2 * self._delay, _LAST_RETRY_SECONDS)
