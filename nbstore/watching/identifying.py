"""Reading the mail that has turned up, to tell which message each is."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nbstore.batching import batched
from nbstore.clock import SECOND, now
from nbstore.documents import kinds, message
from nbstore.errors import DocumentError
from nbstore.ledger.correspondence import Written
from nbstore.sources.home import was_filed_by_us
from nbstore.sources.layout import Purpose
from nbstore.watching.arrivals import Arrival
from nbstore.watching.corrections import FEW
from nbstore.watching.filing import is_urgent
from nbstore.watching.letters import Letter, delivery_of
from nbstore.watching.rounds import Round
from nbstore.watching.watched import Copy, Message, Place, Stage

log = logging.getLogger("nbstore.watch")
_BYTES_AT_ONCE, _BYTES_OF_FEATURES = 8 << 20, 8000
_DELIVERIES = 8
_LATE = 90 * SECOND  # some folders are looked at only when all are polled


class _Read(NamedTuple):
    place: Place
    came_from: str | None
    mail: kinds.Document | None  # None if it never can be read


def _memory_of(read: _Read) -> int:
    """With its features, and after unpacking."""
    return _BYTES_OF_FEATURES + len(
        getattr(read.mail, "data", None) or getattr(read.mail, "text", "")
    )


class Identifier:
    """`departed` has the key of each id that has just left a folder."""

    def __init__(self, round: Round, departed: Mapping[tuple[str, str], str]) -> None:
        self._round, self._records, self._departed = round, round.records, departed
        self._renumbered = 0

    def run(self, arrivals: list[Arrival]) -> list[Copy]:
        """Returns those that could not be read for now."""
        folders: dict[str, dict[str, Arrival]] = defaultdict(dict)
        for arrival in arrivals:
            folders[arrival.place.copy.folder][arrival.place.copy.key] = arrival
        for folder, unread in folders.items():
            is_sent = self._round.layout[folder].purpose is Purpose.SENT
            found = self._read(folder, unread, header_only=is_sent)
            for some in batched(found, _BYTES_AT_ONCE, _memory_of):
                (self._note_sent if is_sent else self._note_received)(some)
        return [each.place.copy for unread in folders.values() for each in unread.values()]

    def _read(
        self, folder: str, unread: dict[str, Arrival], *, header_only: bool
    ) -> Iterator[_Read]:
        """Each one is taken out of `unread`, unless it is worth another try."""
        sizes = {key: each.place.size for key, each in unread.items()}
        refusals = []
        for key, raw in self._round.mailbox.fetch(folder, sizes, header_only=header_only):
            self._round.check_stop()
            if isinstance(raw, str):
                refusals.append(f"{key}: {raw}")
                continue
            mail = None
            try:
                if isinstance(raw, DocumentError):
                    raise raw
                mail = kinds.read_delivered(raw)
            except DocumentError as error:
                self._leave_alone(unread[key].place, error)
            yield _Read(*unread.pop(key), mail)
        if refusals:
            name, count = self._records.name, len(refusals)
            log.warning("%s: cannot read %d in %r for now (%s)", name, count, folder, refusals[0])

    def _leave_alone(self, place: Place, why: DocumentError) -> None:
        folder, key, _ = place.copy
        log.warning("%s: left %s in %r alone: %s", self._records.name, key, folder, why)

    def _note_sent(self, found: list[_Read]) -> None:
        written = [
            Written.of(mail, now() if place.awaited is Stage.NEW else None)
            for place, _, mail in found
            if isinstance(mail, message.Message)
        ]
        with self._records.writing() as tracker:
            tracker.session.note_written(written)
            tracker.put_places(each.place._replace(awaited=None) for each in found)

    def _note_received(self, found: list[_Read]) -> None:
        found = self._with_letters(found)
        with self._records.writing() as tracker:
            messages = tracker.messages(each.place.id for each in found)
            for each in found:
                if each.place.id:
                    self._add_copy(messages, each)
            tracker.put_changed(messages.values())
            tracker.put_places(each.place._replace(awaited=None) for each in found)

    def _with_letters(self, found: list[_Read]) -> list[_Read]:
        """Give each its id. What is about to be sorted or learned is spooled for that."""
        old = [
            each.mail.id or "" for each in found if each.mail and each.place.awaited is Stage.OLD
        ]
        with self._records.access.reading() as session:
            learned = session.entries(old, features=False)
        letters, identified = {}, []
        for place, came_from, mail in found:
            id = (mail and mail.id) or ""
            if mail and place.awaited is not Stage.FILED:
                try:
                    settings = None if id in learned else self._round.settings
                    letters[id] = Letter.of(mail, place.modified, settings)
                except DocumentError as error:
                    self._leave_alone(place, error)
                    id = ""
            identified.append(_Read(place._replace(id=id), came_from, mail))
        self._round.spool.put(letters)
        return identified

    def _add_copy(self, messages: dict[str, Message], found: _Read) -> None:
        (copy, id, _, _, stage), came_from, mail = found
        assert stage is not None and mail is not None
        delivery = delivery_of(mail)
        if id not in messages:
            known = messages[id] = Message(
                id, stage, [came_from or copy.folder], [], [delivery], now()
            )
            is_ours = was_filed_by_us(copy.key, mail, self._round.layout[copy.folder])
            known.is_placed = stage is Stage.OLD and not is_ours
        elif delivery not in (known := messages[id]).deliveries:
            # The same message has been sent again, and no one has moved anything.
            known.deliveries = [*known.deliveries[-_DELIVERIES:], delivery]
            known.homes = sorted({*known.homes, copy.folder})
            if stage is Stage.NEW:
                known.stage = Stage.AGAIN
        elif stage is Stage.OLD or self._came_with_it(copy, known):
            known.homes = sorted({*known.homes, copy.folder})
        known.copies.append(copy)
        self._note_renumbering(copy, id)

    def _came_with_it(self, copy: Copy, known: Message) -> bool:
        """Whether a further copy was made at delivery, as by a Sieve rule, and not by the user."""
        if not (known.copies or known.move):
            return False
        is_seen_late = (
            not is_urgent(self._round.layout, copy.folder) and now() < known.found + _LATE
        )
        return is_seen_late or known.stage is Stage.NEW

    def _note_renumbering(self, copy: Copy, id: str) -> None:
        """A folder whose mail is all there again under other keys has come from a backup."""
        former = self._departed.get((id, copy.folder))
        if former and not self._round.mailbox.same_copy(former, copy.key):
            self._renumbered += 1
            if self._renumbered > FEW:
                self._records.state.pause(now())
