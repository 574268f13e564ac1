"""The door to one mailbox's records, and the lease that keeps other machines' watchers out."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

from nbstore.clock import SECOND, now
from nbstore.errors import StoreUnavailableError
from nbstore.storage import Store, access_to
from nbstore.watching import tracking
from nbstore.watching.mailbox import MailboxBusyError
from nbstore.watching.tracking import Tracker
from nbstore.watching.watched import MailboxState

_RENEWAL, _LEASE = 60 * SECOND, 180 * SECOND


class Records:
    """Only the holder of the lease changes `state`. Each transaction stores it with the rest."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.access, self.name = store, access_to(store), name
        self.state = MailboxState(0, 0, False)
        self._holder = socket.gethostname()

    def claim(self, *, seeding: bool | None = None, again: bool = False) -> None:
        """Take the lease and read the state; `again` after a transaction that may have failed."""
        with self.access.writing() as session:
            states = tracking.all_mailboxes(session)
            state = states.get(self.name)
            # On this machine, the mailbox's lock has shown that the last holder is gone.
            elsewhere = state is not None and state.holder not in ("", self._holder)
            if state and elsewhere and now() < state.heartbeat + _LEASE:
                raise MailboxBusyError(self.name, f" on {state.holder}")
            # A start that never got as far as any mail, for a wrong password say, was no start.
            if state is None or not (again or state.surveyed or any(state.sizes.values())):
                number = 1 + max((other.number for other in states.values()), default=0)
                empty = not session.model.categories if seeding is None else seeding
                state = MailboxState(number, now(), empty)
            state.holder, state.heartbeat = self._holder, now()
            tracking.put_mailbox(session, self.name, state)
        self.state = state

    def renew(self) -> None:
        if now() > self.state.heartbeat + _RENEWAL:
            with self.writing():
                pass

    def release(self) -> None:
        with self.access.writing() as session:
            state = tracking.mailbox(session, self.name)
            if state and state.holder == self._holder:
                state.holder = ""
                tracking.put_mailbox(session, self.name, state)

    @contextmanager
    def reading(self) -> Iterator[Tracker]:
        with self.access.reading() as session:
            yield Tracker(session, self.state.number)

    @contextmanager
    def writing(self) -> Iterator[Tracker]:
        with self.access.writing() as session:
            stored = tracking.mailbox(session, self.name)
            if stored is None or stored.holder != self._holder:
                raise StoreUnavailableError(
                    f"the records of {self.name} were deleted or taken over; start again"
                )
            yield Tracker(session, self.state.number)
            self.state.heartbeat = now()
            tracking.put_mailbox(session, self.name, self.state)

    def rehearsal(self) -> "Records":
        """A claimed copy in memory, for a run that has to leave the store as it is."""
        scratch = Store(":memory:")
        copy = Records(scratch, self.name)
        with self.access.reading() as source, copy.access.writing() as target:
            tracking.copy_all(source, target)
            is_empty = not source.model.categories
            if state := tracking.mailbox(target, self.name):
                copy._holder = state.holder
        copy.claim(seeding=is_empty)
        return copy
