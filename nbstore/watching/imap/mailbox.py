"""An IMAP account, over one connection."""

import hashlib
import imaplib
import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any, NamedTuple

import platformdirs

from nbstore.batching import batched
from nbstore.documents import limits
from nbstore.documents.limits import too_large
from nbstore.errors import NBStoreError
from nbstore.sources.folder_names import INBOX
from nbstore.watching.imap.folders import Folders
from nbstore.watching.imap.login import Login, hang_up, said
from nbstore.watching.mailbox import (
    Fetched,
    Listing,
    Mailbox,
    MailboxError,
    MailboxUnavailableError,
    RefusedError,
    locked,
)
from nbstore.watching.watched import DELETED, SEEN, VALUED

_BYTES_AT_ONCE, _UIDS_AT_ONCE = 4 << 20, 500
_IDLE_SLICE = 0.25
# Without CONDSTORE, only a full listing shows that an older message's flags have changed.
_SWEEP_SECONDS = 600
# The answer to a search is one line, and imaplib reads none of over a million bytes.
_SEARCHED_AT_ONCE = 50_000


class _Status(NamedTuple):
    validity: int
    next_uid: int
    size: int
    modseq: int  # 0 without CONDSTORE

    @classmethod
    def of(cls, answer: dict[bytes, Any]) -> "_Status":
        size = answer.get(b"MESSAGES", answer.get(b"EXISTS", 0))
        modseq = answer.get(b"HIGHESTMODSEQ", 0)
        return cls(answer[b"UIDVALIDITY"], answer.get(b"UIDNEXT", 0), size, modseq)

    def __str__(self) -> str:
        return " ".join(map(str, self))


class IMAP(Mailbox):
    """A key is `UIDVALIDITY:UID`, so a change of UIDVALIDITY has every message read again."""

    def __init__(self, login: Login) -> None:
        self._login, self.name = login, str(login.address)
        self._client: Any = None
        self._folders: Folders
        self._condstore = False
        self._selected: tuple[str, bool, int] | None = None  # folder, writable, UIDVALIDITY
        self._inbox: _Status | None = None  # at the last look
        self._moved: dict[str, set[str]] = {}
        self._swept: dict[str, float] = {}

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except NBStoreError:
            raise
        # IMAPClient's parser raises the last three on an answer that was cut short.
        except (OSError, imaplib.IMAP4.error, ValueError, LookupError, AssertionError) as error:
            raise self._login.explained(error) from None

    def lock(self) -> int:
        address = self._login.address
        # The usual ports of the two schemes lead to one account.
        port = 0 if address.port in (143, 993) else address.port
        name = hashlib.sha256(f"{address.user}@{address.host}:{port}".encode()).hexdigest()[:32]
        folder = platformdirs.user_state_dir("nbstore")
        os.makedirs(folder, mode=0o700, exist_ok=True)
        return locked(os.path.join(folder, f"{name}.lock"), os.O_CREAT, self.name)

    def folders(self, *, polling: bool) -> dict[str, str | None]:
        with self._errors():
            if self._client is None:
                self._connect()
            elif polling:
                self._folders.refresh()
            return dict(self._folders.roles)

    def _connect(self) -> None:
        self._client = client = self._login.connect()
        if not client.has_capability("MOVE"):
            raise MailboxError(
                f"{self.name} lacks IMAP's MOVE, and nbstore deletes no mail; "
                "watch a Maildir that mbsync keeps in step with it"
            )
        self._condstore = client.has_capability("CONDSTORE")
        if self._condstore and client.has_capability("ENABLE"):
            client.enable("CONDSTORE")
        self._folders = Folders(client)

    def _select(self, folder: str, *, writable: bool = False) -> _Status:
        self._selected = None
        # This also empties imaplib's list of untagged responses, which nothing else bounds.
        answer = self._client.select_folder(self._folders.on_server[folder], readonly=not writable)
        status = _Status.of(answer)
        self._selected = folder, writable, status.validity
        return status

    def _enter(self, folder: str, keys: Collection[str], *, writable: bool = False) -> list[int]:
        """Select a folder if need be, and give the UIDs of those keys that are still valid."""
        if not self._selected or self._selected[0] != folder or writable > self._selected[1]:
            self._select(folder, writable=writable)
        assert self._selected is not None
        pairs = (map(int, key.split(":")) for key in keys)
        return sorted(uid for validity, uid in pairs if validity == self._selected[2])

    def is_cheap_to_look(self) -> bool:
        return False

    def look(self, folder: str, cursor: str, *, polling: bool) -> Listing:
        with self._errors():
            try:
                return self._look(folder, cursor, polling)
            except imaplib.IMAP4.error as error:
                if folder == INBOX or isinstance(error, imaplib.IMAP4.abort):
                    raise
                # Deleted a moment ago, or listed but closed to us: the other folders go on.
                return Listing(cursor, {})

    def _look(self, folder: str, cursor: str, polling: bool) -> Listing:
        before = _Status(*map(int, cursor.split())) if cursor else None
        overdue = time.monotonic() > self._swept.get(folder, 0)
        if before and not before.modseq and polling and overdue:
            before = None
        # STATUS may be out of date for the selected folder.
        if before and folder != INBOX and folder != (self._selected or "?")[0]:
            items = ["MESSAGES", "UIDNEXT", "UIDVALIDITY"] + ["HIGHESTMODSEQ"] * bool(before.modseq)
            answer = self._client.folder_status(self._folders.on_server[folder], items)
            if _Status.of(answer) == before and before.next_uid:
                return Listing(cursor, {})

        status = self._select(folder)
        if not self._condstore:
            status = status._replace(modseq=0)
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
        for uids in batched(self._enter(folder, moved), _UIDS_AT_ONCE):
            left = self._client.search(["UID", ",".join(map(str, uids))])
            moved -= {f"{status.validity}:{uid}" for uid in left}
        return Listing(str(status), present, moved, size=status.size)

    def _search(self, criteria: list[Any], status: _Status) -> dict[str, int]:
        """Keys and flags. Four searches are many times faster than a FETCH of all flags."""
        found = {}
        for span in self._spans(status):
            if uids := self._client.search(["UID", span, *criteria]):
                seen, valued, deleted = (
                    set(self._client.search(["UID", span, *criteria, *flag]))
                    for flag in (["SEEN"], ["OR", "ANSWERED", "FLAGGED"], ["DELETED"])
                )
                for uid in uids:
                    flags = SEEN * (uid in seen) + VALUED * (uid in valued)
                    found[f"{status.validity}:{uid}"] = flags + DELETED * (uid in deleted)
        return found

    def _spans(self, status: _Status) -> list[str]:
        """Ranges of UIDs that cover the folder. Mail that arrives meanwhile is outside them."""
        if not status.size:
            return []
        numbers = ",".join(map(str, range(_SEARCHED_AT_ONCE, status.size, _SEARCHED_AT_ONCE)))
        cuts = sorted(self._client.search([numbers])) if numbers else []
        end = status.next_uid or 2**32
        return [f"{first}:{after - 1}" for first, after in pairwise([1, *cuts, end])]

    def fetch(self, folder: str, keys: Collection[str]) -> Iterator[Fetched]:
        with self._errors():
            for uids in batched(self._enter(folder, keys), _UIDS_AT_ONCE):
                facts = self._client.fetch(uids, ["RFC822.SIZE", "INTERNALDATE", "FLAGS"])
                sizes = {uid: known.get(b"RFC822.SIZE") or 0 for uid, known in facts.items()}
                for uid in facts:
                    if sizes[uid] > limits.MESSAGE_BYTES:
                        del sizes[uid]
                        yield Fetched(self._key(uid), str(too_large()))
                for group in batched(sizes, _BYTES_AT_ONCE, sizes.__getitem__):
                    yield from self._bodies({uid: facts[uid] for uid in group})

    def _key(self, uid: int) -> str:
        assert self._selected is not None
        return f"{self._selected[2]}:{uid}"

    def _bodies(self, facts: dict[int, dict[bytes, Any]]) -> Iterator[Fetched]:
        try:
            bodies = self._client.fetch(list(facts), ["BODY.PEEK[]"])
        except imaplib.IMAP4.error as error:
            if isinstance(error, imaplib.IMAP4.abort) or "[UNAVAILABLE]" in str(error):
                raise
            # One message that the server cannot read must not stop the rest.
            for uid in facts:
                if len(facts) > 1:
                    yield from self._bodies({uid: facts[uid]})
                else:
                    yield Fetched(self._key(uid), said(error))
            return
        for uid, answer in bodies.items():
            if (raw := answer.get(b"BODY[]")) is not None:  # None once it has been expunged
                date = facts[uid].get(b"INTERNALDATE")
                arrived = int(date.timestamp() if date else time.time())
                recent = b"\\Recent" in facts[uid].get(b"FLAGS", ())
                yield Fetched(self._key(uid), raw, arrived, recent)

    def move(self, folder: str, keys: Collection[str], target: str) -> set[str]:
        with self._errors():
            try:
                destination = self._folders.on_server.get(target) or self._folders.create(target)
                self._moved.setdefault(folder, set()).update(keys)
                for uids in batched(self._enter(folder, keys, writable=True), _UIDS_AT_ONCE):
                    self._client.move(uids, destination)
            except imaplib.IMAP4.error as error:
                if isinstance(error, imaplib.IMAP4.abort):
                    raise
                raise RefusedError(f"{said(error)}; check that folder and the quota") from None
        return set()  # the next look tells

    def same_copy(self, key: str, other: str) -> bool:
        return key == other or key.partition(":")[0] != other.partition(":")[0]

    def listen(self) -> None:
        """The server announces changes to a client that waits, and `wait` looks back first."""

    def wait(self, enough: Callable[[], bool]) -> bool:
        if self._client is None:
            raise MailboxUnavailableError(f"{self.name} is not connected; try again")
        with self._errors():
            status = self._select(INBOX)
            if self._inbox is None or status[:3] != self._inbox[:3]:
                return False
            # News that comes with the start of IDLE stays in imaplib's buffer, where only the
            # end of IDLE finds it. So the first is short, and NOOP asks for news before the next.
            seconds = _IDLE_SLICE
            while not enough() and not self._idle(seconds, enough):
                seconds = 10
        return False

    def _idle(self, seconds: float, enough: Callable[[], bool]) -> bool:
        """Whether the server had anything to say within this time."""
        client, end = self._client, time.monotonic() + seconds
        if not client.has_capability("IDLE"):
            while time.monotonic() < end and not enough():
                time.sleep(_IDLE_SLICE)
            return bool(client.noop()[1])
        client.idle()
        spoke = False
        while not spoke and (start := time.monotonic()) < end and not enough():
            # Once the server has hung up this returns nothing at once, and `idle_done` raises.
            spoke = client.idle_check(_IDLE_SLICE) or time.monotonic() < start + _IDLE_SLICE / 2
        return bool(client.idle_done()[1] or spoke or client.noop()[1])

    def disconnect(self) -> None:
        client, self._client, self._selected = self._client, None, None
        if client is not None:
            with suppress(OSError, imaplib.IMAP4.error):
                client.socket().settimeout(1)
                client.logout()
            hang_up(client)
