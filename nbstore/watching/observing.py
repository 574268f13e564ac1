"""Bringing the places on record up to date with the mailbox. It reads no mail, and changes none."""

import logging
from itertools import chain
from typing import NamedTuple

from nbstore.batching import batched
from nbstore.clock import SECOND
from nbstore.sources.folder_names import INBOX
from nbstore.sources.layout import Purpose
from nbstore.watching.arrivals import Arrival, arrival, within_budget
from nbstore.watching.filing import followed, is_urgent
from nbstore.watching.mailbox import Listing, RefusedError
from nbstore.watching.rounds import Round
from nbstore.watching.watched import Copy, FolderState, Place

log = logging.getLogger("nbstore.watch")
_AT_ONCE = 1000


class _Difference(NamedTuple):
    new: dict[str, int]
    changed: list[Place]
    gone: list[Place]


class Observer:
    """`refused` has the folders that could not be opened last time, and is kept up to date."""

    def __init__(self, round: Round, refused: set[str]) -> None:
        self._round, self._records, self._state = round, round.records, round.records.state
        self._refused = refused
        self._vacated: dict[tuple[int, int], Place] = {}  # those never read, by time and size
        self.departed: dict[tuple[str, str], str] = {}  # the key of each id in each folder

    def run(self, *, polling: bool) -> list[Arrival]:
        """Everything that has gone is noted before anything new, so a move shows as one.

        Returns the arrivals, the newest first.
        """
        layout = self._round.layout
        folders = followed(layout)
        self._follow(folders)
        everywhere = polling or self._round.mailbox.is_local()
        cursors, new = {}, {}
        for folder in folders:
            if (everywhere or is_urgent(layout, folder)) and (seen := self._look(folder, polling)):
                cursors[folder], difference = seen
                new[folder] = difference.new
                self._note_departures(folder, difference)
                everywhere |= bool(difference.gone) and layout[folder].purpose is Purpose.JUNK

        arrivals = []
        for folder in sorted(new, key=lambda name: name != INBOX):
            found = self._arrivals(folder, new[folder])
            arrivals += found
            if len(found) < len(new[folder]):  # some were renamed or half written, so look again
                cursors[folder] = self._state.folders[folder].cursor
        arrivals.sort(key=lambda each: each.place.modified, reverse=True)
        if not self._round.mailbox.is_local():
            arrivals = list(within_budget(arrivals, layout))
        self._record([each.place for each in arrivals], cursors)
        return arrivals

    def _follow(self, folders: list[str]) -> None:
        """Note the folders that have come, gone, or been given another purpose."""
        state = self._state
        for folder in state.folders.keys() - folders:
            self._note_departures(folder, self._compare(folder, Listing("", {}, complete=[""])))
            del state.folders[folder]
        for folder in folders:
            purpose = self._round.layout[folder].purpose.name
            known = state.folders.setdefault(folder, FolderState(is_awaited=not state.is_surveyed))
            if known.purpose not in ("", purpose):
                self._start_anew(folder)
            known.purpose = purpose

    def _start_anew(self, folder: str) -> None:
        with self._records.reading() as tracker:
            ids = [place.id for place in tracker.places_under(folder, "")]
        for some in batched(ids, _AT_ONCE):
            with self._records.writing() as tracker:
                messages = list(tracker.messages(some).values())
                for message in messages:
                    message.start_anew()
                    message.is_placed = True
                tracker.put_changed(messages)

    def _look(self, folder: str, polling: bool) -> tuple[str, _Difference] | None:
        self._round.check_stop()
        look, known = self._round.mailbox.look, self._state.folders[folder]
        try:
            listing = look(folder, known.cursor, polling=polling)
            difference = self._compare(folder, listing)
            if listing.size not in (None, known.size + len(difference.new) - len(difference.gone)):
                listing = look(folder, "", polling=True)
                difference = self._compare(folder, listing)
        except RefusedError as error:
            if folder not in self._refused:
                log.warning("%s: cannot open %r for now: %s", self._records.name, folder, error)
            self._refused.add(folder)
            return None
        self._refused.discard(folder)
        return listing.cursor, difference

    def _compare(self, folder: str, listing: Listing) -> _Difference:
        difference = _Difference(listing.present, [], [])
        if not (listing.present or listing.absent or listing.complete):
            return difference
        complete = tuple(listing.complete)
        named = [key for key in {*listing.present, *listing.absent} if not key.startswith(complete)]
        with self._records.reading() as tracker:
            listed = [tracker.places_under(folder, start) for start in complete]
            listed += [tracker.places(folder, keys) for keys in batched(named, _AT_ONCE)]
            for place in chain.from_iterable(listed):
                key = place.copy.key
                flags = difference.new.pop(key, None)
                if flags == place.copy.flags:
                    continue
                if flags is not None and place.id:
                    difference.changed.append(place._replace(copy=Copy(folder, key, flags)))
                    continue
                difference.gone.append(place)
                if flags is not None:  # with these flags it may be worth reading
                    difference.new[key] = flags
        return difference

    def _note_departures(self, folder: str, difference: _Difference) -> None:
        for place in difference.gone:
            if place.id:
                self.departed[place.id, folder] = place.copy.key
            else:
                self._vacated[place.modified, place.size] = place
        for stays, places in (False, difference.gone), (True, difference.changed):
            for some in batched(places, _AT_ONCE):
                self._round.check_stop()
                with self._records.writing() as tracker:
                    messages = tracker.messages(place.id for place in some)
                    for copy, id, *_ in some:
                        if message := messages.get(id):
                            others = [c for c in message.copies if c[:2] != copy[:2]]
                            message.copies = [*others, copy] if stays else others
                    if stays:
                        tracker.put_places(some)
                    else:
                        tracker.delete_places(place.copy for place in some)
                        self._state.folders[folder].size -= len(some)
                    tracker.put_changed(messages.values())

    def _arrivals(self, folder: str, new: dict[str, int]) -> list[Arrival]:
        self._round.check_stop()
        found = list(self._round.mailbox.facts(folder, new)) if new else []
        if folder == INBOX and not self._state.is_surveyed:
            self._state.newest = SECOND * max((facts.arrived for facts in found), default=0)
        is_sent = self._round.layout[folder].purpose is Purpose.SENT
        arrivals = []
        for facts in found:
            before = self._vacated.pop((facts.modified, facts.size), None)
            copy = Copy(folder, facts.key, new[facts.key])
            if is_sent and before and before.copy.folder == folder:
                arrivals.append(Arrival(before._replace(copy=copy)))  # only its flags have changed
            else:
                arrivals.append(arrival(copy, facts, before, self._state))
        return arrivals

    def _record(self, places: list[Place], cursors: dict[str, str]) -> None:
        folders = self._state.folders
        is_as_stored = self._state.is_surveyed and all(
            (folders[name].cursor, folders[name].is_awaited) == (cursor, False)
            for name, cursor in cursors.items()
        )
        if is_as_stored and not places:
            return
        with self._records.writing() as tracker:
            tracker.put_places(places)
            for place in places:
                folders[place.copy.folder].size += 1
            for name, cursor in cursors.items():
                folders[name].cursor, folders[name].is_awaited = cursor, False
            self._state.is_surveyed = True
