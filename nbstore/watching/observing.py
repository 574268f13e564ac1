"""Bringing the records up to date with the mailbox. It decides nothing, and changes no mail."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple
from urllib.parse import unquote

from nbstore.batching import batched
from nbstore.clock import DAY, SECOND, now
from nbstore.documents.feature_settings import FeatureSettings
from nbstore.documents.kinds import Document, read_delivered
from nbstore.errors import DocumentError
from nbstore.spool import Spool
from nbstore.watching.layout import Layout
from nbstore.watching.letters import Letter, delivery_of
from nbstore.watching.mailbox import Fetched, Listing, Mailbox
from nbstore.watching.records import Records
from nbstore.watching.tracking import Tracker
from nbstore.watching.watched import SEEN, Copy, Message, Stage

log = logging.getLogger("nbstore.watch")
_AT_ONCE = 1000
_DELIVERIES = 8
_LATE = 90 * SECOND  # some folders are looked at only when all are polled


@dataclass(frozen=True)
class Round:
    """What one round of observing and deciding works with."""

    mailbox: Mailbox
    records: Records
    layout: Layout
    settings: FeatureSettings
    spool: Spool[Letter]
    check_stop: Callable[[], None]  # raises once the watcher is to stop


class _Difference(NamedTuple):
    new: dict[str, int]
    changed: list[tuple[Copy, str]]  # with the message's id
    gone: list[tuple[Copy, str]]


class _Found(NamedTuple):
    copy: Copy
    id: str  # "" for what cannot be read, so that it is not tried again
    stage: Stage = Stage.FILED  # if it is not known yet
    delivery: int = 0


class Observer:
    def __init__(self, round: Round) -> None:
        self._round, self._records, self._state = round, round.records, round.records.state

    def run(self, *, polling: bool) -> None:
        """Everything that has gone is noted before anything new, so a move shows as one."""
        mailbox, layout, state = self._round.mailbox, self._round.layout, self._state
        everywhere = polling or mailbox.is_cheap_to_look()
        for folder in state.sizes.keys() - layout.followed:
            self._note_departures(folder, self._compare(folder, Listing("", {}, complete=[""])))
            del state.sizes[folder]
            state.cursors.pop(folder, None)
        arrivals = []
        for folder in layout.followed:
            if everywhere or layout.is_urgent(folder):
                cursor, difference = self._look(folder, polling)
                self._note_departures(folder, difference)
                arrivals.append((folder, cursor, difference.new))

        cursors = {}
        for folder, cursor, new in arrivals:
            if self._note_arrivals(folder, new) and cursor != state.cursors.get(folder):
                cursors[folder] = cursor
        if cursors or not state.surveyed:
            with self._records.writing():
                state.cursors |= cursors
                state.surveyed = True

    def _look(self, folder: str, polling: bool) -> tuple[str, _Difference]:
        self._round.check_stop()
        look, size = self._round.mailbox.look, self._state.sizes.setdefault(folder, 0)
        listing = look(folder, self._state.cursors.get(folder, ""), polling=polling)
        difference = self._compare(folder, listing)
        if listing.size not in (None, size + len(difference.new) - len(difference.gone)):
            listing = look(folder, "", polling=True)
            difference = self._compare(folder, listing)
        return listing.cursor, difference

    def _compare(self, folder: str, listing: Listing) -> _Difference:
        difference = _Difference(listing.present, [], [])
        if not (listing.present or listing.absent or listing.complete):
            return difference
        complete = tuple(listing.complete)
        named = [key for key in {*listing.present, *listing.absent} if not key.startswith(complete)]
        with self._records.reading() as tracker:
            for key, id, flags in chain(
                *(tracker.places_under(folder, start) for start in complete),
                chain.from_iterable(
                    tracker.places(folder, keys) for keys in batched(named, _AT_ONCE)
                ),
            ):
                current = difference.new.pop(key, None)
                if current is None:
                    difference.gone.append((Copy(folder, key, flags), id))
                elif current != flags:
                    difference.changed.append((Copy(folder, key, current), id))
        return difference

    def _note_departures(self, folder: str, difference: _Difference) -> None:
        for stays, copies in (False, difference.gone), (True, difference.changed):
            for part in batched(copies, _AT_ONCE):
                self._round.check_stop()
                with self._records.writing() as tracker:
                    messages = tracker.messages(id for _, id in part)
                    for copy, id in part:
                        if message := messages.get(id):
                            others = [c for c in message.copies if c[:2] != copy[:2]]
                            message.copies = [*others, copy] if stays else others
                    if stays:
                        tracker.put_places(part)
                    else:
                        tracker.delete_places(copy for copy, _ in part)
                        self._state.sizes[folder] -= len(part)
                    _put_on_agenda(tracker, list(messages.values()))

    def _note_arrivals(self, folder: str, new: dict[str, int]) -> bool:
        """False if some were no longer there to be read."""
        noted = 0
        for keys in batched(new, _AT_ONCE):
            found = []
            for fetched in self._round.mailbox.fetch(folder, keys):
                self._round.check_stop()
                found.append(self._identify(Copy(folder, fetched.key, new[fetched.key]), fetched))
            if found:
                with self._records.writing() as tracker:
                    self._record(tracker, [each for each in found if each.id])
                    tracker.put_places(each[:2] for each in found)
                    self._state.sizes[folder] += len(found)
                noted += len(found)
        return noted == len(new)

    def _identify(self, copy: Copy, fetched: Fetched) -> _Found:
        trouble = fetched.raw
        if isinstance(fetched.raw, bytes):
            try:
                mail = read_delivered(fetched.raw)
                stage = self._stage(copy, fetched, mail)
                letter = None
                if stage is Stage.NEW or (stage is Stage.OLD and self._state.seeding):
                    letter = Letter.of(mail, fetched.arrived, self._round.settings)
                found = _Found(copy, mail.id or "", stage, delivery_of(mail))
            except DocumentError as error:
                trouble = str(error)
            else:
                if letter:
                    self._round.spool.put({found.id: letter})
                return found
        log.warning(
            "%s: left %s in %r alone: %s", self._records.name, copy.key, copy.folder, trouble
        )
        return _Found(copy, "")

    def _stage(self, copy: Copy, fetched: Fetched, mail: Document) -> Stage:
        state = self._state
        # Older mail that turns up later has come out of Trash, or from another account.
        fresh = fetched.arrived * SECOND > state.started - DAY
        if state.surveyed or fetched.arrived * SECOND > state.started + SECOND:
            return Stage.NEW if fresh else Stage.FILED
        unread = not copy.flags & SEEN
        if fresh and fetched.recent and unread and not state.seeding:
            return Stage.NEW
        ours = unread and unquote(getattr(mail, "stamp", "")) == self._round.layout.category(
            copy.folder
        )
        return Stage.FILED if ours else Stage.OLD

    def _record(self, tracker: Tracker, found: list[_Found]) -> None:
        messages = tracker.messages(each.id for each in found)
        for copy, id, stage, delivery in found:
            message = messages.setdefault(
                id, Message(id, stage, [copy.folder], [], [delivery], now())
            )
            if delivery not in message.deliveries:
                # The same message has been sent again, and no one has moved anything.
                message.deliveries = [*message.deliveries[-_DELIVERIES:], delivery]
                message.homes = sorted({*message.homes, copy.folder})
                if stage is Stage.NEW:
                    message.stage = Stage.AGAIN
            elif self._came_with_it(copy, message):
                message.homes = sorted({*message.homes, copy.folder})
            message.copies.append(copy)
        _put_on_agenda(tracker, list(messages.values()))

    def _came_with_it(self, copy: Copy, message: Message) -> bool:
        """Whether a further copy was made at delivery, as by a Sieve rule, and not by the user."""
        if not (message.copies or message.move):
            return False
        seen_late = not self._round.layout.is_urgent(copy.folder) and now() < message.found + _LATE
        return seen_late or message.stage in (Stage.NEW, Stage.OLD)


def _put_on_agenda(tracker: Tracker, messages: list[Message]) -> None:
    moment = now()
    for message in messages:
        message.changed = moment
    tracker.put_messages(messages)
    tracker.schedule((0, message.id) for message in messages)
