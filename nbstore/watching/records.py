"""The door to one mailbox's records, and the lease that keeps other machines' watchers out."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

from nbstore.clock import SECOND, now
from nbstore.errors import StoreError, StoreUnavailableError
from nbstore.storage import Session, Store, access_to, other_model
from nbstore.watching import tracking
from nbstore.watching.mailbox import MailboxBusyError
from nbstore.watching.tracking import Tracker
from nbstore.watching.watched import MailboxState

_RENEWAL, _LEASE, _CLOCK_SET_BACK = 60 * SECOND, 180 * SECOND, 3600 * SECOND


def is_running(state: MailboxState) -> bool:
    return bool(state.holder) and abs(now() - state.heartbeat) < _LEASE


class Records:
    """Only the holder of the lease changes `state`. Each transaction stores it with the rest."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name
        self.access = access_to(store)
        self.state = MailboxState(0, store.model, 0, False)
        self._holder = socket.gethostname()

    def claim(self, *, is_trained: bool | None = None) -> None:
        """Take the lease and read the state."""
        with self.access.reading() as session:
            if not session.model.id and (new_name := tracking.renamed_to(session, self.name)):
                raise StoreError(
                    f"the model that watched {self.name} is now called {new_name!r}; "
                    "give that as --model"
                )
        with self.access.writing() as session:
            states = tracking.all_mailboxes(session)
            state = states.get(self.name)
            # A start that never got as far as any mail, for a wrong password say, was no start.
            if state is None or not (state.is_surveyed or is_running(state)):
                number = 1 + max((other.number for other in states.values()), default=0)
                is_trained = (
                    bool(session.model.with_base().categories) if is_trained is None else is_trained
                )
                state = MailboxState(state.number if state else number, "", now(), is_trained)
            self._take_lease(session, state)
        # A model that goes now must not be made again.
        self.access = access_to(other_model(self.store, self.store.model))

    def reload(self) -> None:
        """Read the state again, after a transaction that may have failed."""
        with self.access.writing() as session:
            self._take_lease(session, self._stored_state(session))

    def _take_lease(self, session: Session, state: MailboxState) -> None:
        # On this machine, the mailbox's lock has shown that the last holder is gone.
        if state.holder != self._holder and is_running(state):
            raise MailboxBusyError(self.name, f" on {state.holder}")
        state.model, state.holder, self.state = session.model.name, self._holder, state
        self._store_state(session)

    def _stored_state(self, session: Session) -> MailboxState:
        if state := tracking.mailbox(session, self.name):
            return state
        raise self.lost()

    def _store_state(self, session: Session) -> None:
        state = self.state
        if state.heartbeat > now() + _CLOCK_SET_BACK:
            state.started = min(state.started, now())
            state.resume()
            Tracker(session, state.number).make_all_due()
        state.heartbeat = now()
        tracking.put_mailbox(session, self.name, state)

    def renew(self) -> None:
        if abs(now() - self.state.heartbeat) > _RENEWAL:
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
            if self._stored_state(session).holder != self._holder:
                raise StoreUnavailableError(f"another watcher has had {self.name}; start again")
            yield Tracker(session, self.state.number)
            self._store_state(session)

    def lost(self) -> StoreError:
        return StoreError(
            f"the model {self.store.model!r} was deleted or renamed while it watched {self.name}; "
            "start again with the model that you mean"
        )

    def rehearsal(self) -> "Records":
        """A claimed copy in memory, for a run that has to leave the store as it is."""
        scratch = Store(":memory:")
        copy = Records(scratch, self.name)
        with self.access.reading() as source, copy.access.writing() as target:
            tracking.copy_all(source, target)
            is_trained = bool(source.model.with_base().categories)
            if state := tracking.mailbox(target, self.name):
                copy._holder = state.holder
        copy.claim(is_trained=is_trained)
        return copy
