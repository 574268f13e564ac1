"""Which mail that turns up is new, and which is worth reading. No input or output."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nbstore.clock import DAY, SECOND, now
from nbstore.sources.evidence import Flag, of_a_look
from nbstore.sources.folder_names import INBOX
from nbstore.sources.layout import Layout, Purpose
from nbstore.watching.mailbox import Facts
from nbstore.watching.watched import Copy, MailboxState, Place, Stage

# Of the mail that turns up at once, as at the first start, a server is asked for no more than this.
# Gmail blocks an account that downloads 2,500 MB in a day.
MOST_OF_A_FOLDER, MOST_BYTES, LARGEST_OLD = 2000, 400 << 20, 2 << 20
_BYTES_OF_A_HEADER = 2000


class Arrival(NamedTuple):
    place: Place
    came_from: str | None = None  # the folder that it has just left, if it was never read there


def arrival(copy: Copy, facts: Facts, before: Place | None, state: MailboxState) -> Arrival:
    """`before` is a place of the same size and time, never read, that has just been vacated."""
    if before is None:
        stage = _stage(copy, facts, state)
    else:
        stage = (before.copy.folder == copy.folder and before.awaited) or Stage.FILED
    return Arrival(
        Place(copy, "", facts.modified, facts.size, stage), before and before.copy.folder
    )


def _stage(copy: Copy, facts: Facts, state: MailboxState) -> Stage:
    # The mailbox's own dates make up for a clock that was wrong at the first start.
    first_start, arrived = max(state.started, state.newest), facts.arrived * SECOND
    if not state.folders[copy.folder].is_awaited:
        # Older mail that turns up later has come out of Trash, or from another account.
        return Stage.NEW if arrived > min(first_start, now()) - DAY else Stage.FILED
    is_unseen = copy.folder == INBOX and facts.is_recent and not copy.flags & Flag.READ
    has_just_come = is_unseen and arrived > first_start - DAY
    return Stage.NEW if has_just_come and state.was_trained else Stage.OLD


def within_budget(arrivals: Iterable[Arrival], layout: Layout) -> Iterator[Arrival]:
    """The same arrivals, given newest first, with only those awaited that are worth fetching."""
    counts, total = Counter[str](), 0
    for place, came_from in arrivals:
        folder, _, flags = place.copy
        purpose = layout[folder].purpose
        if place.awaited is None or (
            place.awaited is Stage.NEW and folder == INBOX and not flags & Flag.READ
        ):
            is_wanted = True
        elif purpose is Purpose.SENT:
            total += _BYTES_OF_A_HEADER
            is_wanted = total <= MOST_BYTES
        elif place.awaited is Stage.OLD and (
            place.size > LARGEST_OLD or not of_a_look(purpose, flags, is_ours=False)
        ):
            is_wanted = False
        else:
            counts[folder] += 1
            is_wanted = counts[folder] <= MOST_OF_A_FOLDER and total + place.size <= MOST_BYTES
            total += place.size if is_wanted else 0
        yield Arrival(place if is_wanted else place._replace(awaited=None), came_from)
