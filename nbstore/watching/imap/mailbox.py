"""An IMAP account, over one connection."""

import hashlib
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import platformdirs

from nbstore.batching import batched
from nbstore.documents import limits
from nbstore.errors import NBStoreError
from nbstore.sources.evidence import KEYWORDS, Flag
from nbstore.sources.folder_names import INBOX
from nbstore.watching.imap.connection import FAULTS, IDLE_SLICE, Connection, Status, is_refusal
from nbstore.watching.imap.login import Login, said
from nbstore.watching.mailbox import (
    Facts,
    Fetched,
    Listing,
    Mailbox,
    MailboxUnavailableError,
    RefusedError,
    locked,
)

_BYTES_AT_ONCE, _UIDS_AT_ONCE = 4 << 20, 500
# Without CONDSTORE, only a full listing shows that an older message's flags have changed.
_SWEEP_SECONDS = 600
# The answer to a search is one line, and imaplib reads none of over a million bytes.
_SEARCHED_AT_ONCE = 50_000
_SEARCHES = {
    Flag.READ: ["SEEN"],
    Flag.VALUED: ["OR", "ANSWERED", "FLAGGED"],
    Flag.DELETED: ["DELETED"],
}


class IMAP(Mailbox):
    """A key is `UIDVALIDITY:UID`, so a change of UIDVALIDITY has every message read again."""

    def __init__(self, login: Login) -> None:
        self._login, self.name = login, str(login.address)
        self._connection: Connection | None = None
        self._inbox: Status | None = None  # at the last look
        self._moved: dict[str, set[str]] = {}
        self._swept: dict[str, float] = {}

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except NBStoreError:
            raise
        except FAULTS as error:
            raise self._login.explained(error) from None

    def lock(self) -> int:
        address = self._login.address
        # The usual ports of the two schemes lead to one account.
        port = 0 if address.port in (143, 993) else address.port
        name = hashlib.sha256(f"{address.user}@{address.host}:{port}".encode()).hexdigest()[:32]
        folder = platformdirs.user_state_dir("nbstore")
        os.makedirs(folder, mode=0o700, exist_ok=True)
        return locked(os.path.join(folder, f"{name}.lock"), os.O_CREAT, self.name)

    @property
    def _connected(self) -> Connection:
        if self._connection is None:
            raise MailboxUnavailableError(f"{self.name} is not connected; try again")
        return self._connection

    @property
    def _client(self) -> Any:
        return self._connected.client

    def folders(self, *, polling: bool) -> dict[str, str | None]:
        with self._errors():
            if self._connection is None:
                self._connection = Connection(self._login)
            elif polling:
                self._connection.folders.refresh()
            return dict(self._connection.folders.roles)

    def is_local(self) -> bool:
        return False

    def look(self, folder: str, cursor: str, *, polling: bool) -> Listing:
        with self._errors():
            try:
                return self._look(folder, cursor, polling)
            except FAULTS as error:
                if folder == INBOX:
                    raise
                if not is_refusal(error):
                    self._connected.reopen()
                raise RefusedError(said(error)) from None

    def _look(self, folder: str, cursor: str, polling: bool) -> Listing:
        connection = self._connected
        before = Status(*map(int, cursor.split())) if cursor else None
        overdue = time.monotonic() > self._swept.get(folder, 0)
        if before and not before.modseq and polling and overdue:
            before = None
        # STATUS may be out of date for the selected folder.
        is_selected = connection.selected and connection.selected.folder == folder
        if before and folder != INBOX and not is_selected:
            items = ["MESSAGES", "UIDNEXT", "UIDVALIDITY"] + ["HIGHESTMODSEQ"] * bool(before.modseq)
            answer = self._client.folder_status(connection.folders[folder], items)
            if Status.of(answer) == before and before.next_uid:
                return Listing(cursor, {})

        status = connection.select(folder)
        if folder == INBOX:
            self._inbox = status
        moved = self._moved.pop(folder, set())
        if status == before and status.next_uid:
            return Listing(cursor, {})
        if not before or before.validity != status.validity or not before.next_uid:
            self._swept[folder] = time.monotonic() + _SWEEP_SECONDS
            return Listing(str(status), self._search(["ALL"], status), complete=[""])

        if 0 < before.modseq <= status.modseq:
            present = self._search(["MODSEQ", before.modseq + 1], status)
        else:
            # `n:*` gives the highest UID even when it is below n, which does no harm here.
            present = self._search(["UID", f"{before.next_uid}:*"], status)
        for uids in batched(connection.enter(folder, moved), _UIDS_AT_ONCE):
            left = self._client.search(["UID", ",".join(map(str, uids))])
            moved -= {f"{status.validity}:{uid}" for uid in left}
        return Listing(str(status), present, moved, size=status.size)

    def _search(self, criteria: list[Any], status: Status) -> dict[str, int]:
        """Keys and flags. A search for each flag is many times faster than a FETCH of them all."""
        in_use = [word for word in self._connected.keywords if word.lower() in KEYWORDS]
        searches = [*_SEARCHES.items(), *((KEYWORDS[w.lower()], ["KEYWORD", w]) for w in in_use)]
        flags: dict[int, int] = {}
        for span in self._spans(status):
            if uids := self._client.search(["UID", span, *criteria]):
                flags |= dict.fromkeys(uids, 0)
                for flag, words in searches:
                    for uid in flags.keys() & self._client.search(["UID", span, *criteria, *words]):
                        flags[uid] |= flag.value
        return {f"{status.validity}:{uid}": found for uid, found in flags.items()}

    def _spans(self, status: Status) -> list[str]:
        """Ranges of UIDs that cover the folder. Mail that arrives meanwhile is outside them."""
        if not status.size:
            return []
        numbers = ",".join(map(str, range(_SEARCHED_AT_ONCE, status.size, _SEARCHED_AT_ONCE)))
        cuts = sorted(self._client.search([numbers])) if numbers else []
        end = status.next_uid or 2**32
        return [f"{first}:{after - 1}" for first, after in pairwise([1, *cuts, end])]

    def facts(self, folder: str, keys: Collection[str]) -> Iterator[Facts]:
        items = ["RFC822.SIZE", "INTERNALDATE", "FLAGS"]
        with self._errors():
            for some in batched(keys, _UIDS_AT_ONCE):
                for key, answer in self._connected.fetch(folder, some, items):
                    known = {} if isinstance(answer, str) else answer  # then reading will tell
                    date = known.get(b"INTERNALDATE")
                    arrived = int(date.timestamp() if date else time.time())
                    is_recent = b"\\Recent" in known.get(b"FLAGS", ())
                    yield Facts(key, known.get(b"RFC822.SIZE") or 0, arrived, arrived, is_recent)

    def fetch(
        self, folder: str, sizes: Mapping[str, int], *, header_only: bool = False
    ) -> Iterator[Fetched]:
        section = "HEADER" if header_only else ""
        keys = [key for key in sizes if header_only or sizes[key] <= limits.MESSAGE_BYTES]
        yield from (Fetched(key, limits.too_large()) for key in sizes.keys() - keys)

        def share(key: str) -> int:
            return max(0 if header_only else sizes[key], _BYTES_AT_ONCE // _UIDS_AT_ONCE)

        with self._errors():
            for some in batched(keys, _BYTES_AT_ONCE, share):
                for key, answer in self._connected.fetch(folder, some, [f"BODY.PEEK[{section}]"]):
                    raw = (
                        answer
                        if isinstance(answer, str)
                        else answer.get(f"BODY[{section}]".encode())
                    )
                    if raw is not None:  # None once it has been expunged
                        yield Fetched(key, raw)

    def move(self, folder: str, keys: Collection[str], target: str) -> set[str]:
        connection = self._connected
        with self._errors():
            try:
                if target not in connection.folders.on_server:
                    connection.folders.create(target)
                self._moved.setdefault(folder, set()).update(keys)
                for uids in batched(connection.enter(folder, keys, writable=True), _UIDS_AT_ONCE):
                    connection.move(uids, target)
            except FAULTS as error:
                if not is_refusal(error):
                    raise
                raise RefusedError(f"{said(error)}; check that folder and the quota") from None
        return set()  # the next look tells

    def same_copy(self, key: str, other: str) -> bool:
        return key == other or key.partition(":")[0] != other.partition(":")[0]

    def listen(self) -> None:
        """The server announces changes to a client that waits, and `wait` looks back first."""

    def wait(self, enough: Callable[[], bool]) -> bool:
        with self._errors():
            status = self._connected.select(INBOX)
            if self._inbox is None or status[:3] != self._inbox[:3]:
                return False
            # News that comes with the start of IDLE stays in imaplib's buffer, where only the
            # end of IDLE finds it. So the first is short, and NOOP asks for news before the next.
            seconds = IDLE_SLICE
            while not enough() and not self._connected.idle(seconds, enough):
                seconds = 10
        return False

    def disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()
