"""One connection to an IMAP server: its selected folder, fetching, moving and waiting."""

import imaplib
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from importlib.metadata import version
from typing import Any, NamedTuple

from nbstore.watching.imap.folders import Folders
from nbstore.watching.imap.login import Login, hang_up, is_overload, said
from nbstore.watching.mailbox import MailboxError, RefusedError

IDLE_SLICE = 0.25
Answer = dict[bytes, Any]
# IMAPClient's parser raises the last three on an answer that was cut short.
FAULTS = (OSError, imaplib.IMAP4.error, ValueError, LookupError, AssertionError)


class Status(NamedTuple):
    validity: int
    next_uid: int
    size: int
    modseq: int  # 0 without CONDSTORE

    @classmethod
    def of(cls, answer: Answer) -> "Status":
        size = answer.get(b"MESSAGES") or answer.get(b"EXISTS", 0)
        modseq = answer.get(b"HIGHESTMODSEQ", 0)
        return cls(answer[b"UIDVALIDITY"], answer.get(b"UIDNEXT", 0), size, modseq)

    def __str__(self) -> str:
        return " ".join(map(str, self))


class Selected(NamedTuple):
    folder: str
    is_writable: bool
    validity: int


def is_refusal(error: BaseException) -> bool:
    """Whether the server has said no, and is still there."""
    return isinstance(error, imaplib.IMAP4.error) and not isinstance(error, imaplib.IMAP4.abort)


class Connection:
    def __init__(self, login: Login) -> None:
        self._login = login
        self.selected: Selected | None = None
        self.keywords: list[str] = []  # those in use in the selected folder
        self._open()

    def _open(self) -> None:
        self.client = client = self._login.connect()
        try:
            if not (client.has_capability("MOVE") or client.has_capability("UIDPLUS")):
                raise MailboxError(
                    f"{self._login.address} has neither IMAP's MOVE nor UIDPLUS, so a move could "
                    "expunge other mail; watch a Maildir that mbsync keeps in step with it"
                )
            if client.has_capability("ID"):  # some servers open no folder without it
                client.id_({"name": "nbstore", "version": version("nbstore-classifier")})
            self.has_condstore = client.has_capability("CONDSTORE")
            if self.has_condstore and client.has_capability("ENABLE"):
                client.enable("CONDSTORE")
            self.folders = Folders(client)
        except BaseException:
            hang_up(client)
            raise

    def reopen(self) -> None:
        hang_up(self.client)
        self.selected = None
        self._open()

    def close(self) -> None:
        with suppress(OSError, imaplib.IMAP4.error):
            self.client.socket().settimeout(1)
            self.client.logout()
        hang_up(self.client)

    def select(self, folder: str, *, writable: bool = False) -> Status:
        self.selected = None
        # This also empties imaplib's list of untagged responses, which nothing else bounds.
        answer = self.client.select_folder(self.folders[folder], readonly=not writable)
        status = Status.of(answer)
        self.keywords = [flag.decode("latin-1") for flag in answer.get(b"FLAGS", ())]
        self.selected = Selected(folder, writable, status.validity)
        return status if self.has_condstore else status._replace(modseq=0)

    def enter(
        self, folder: str, keys: Collection[str], *, writable: bool = False
    ) -> dict[int, str]:
        """Select a folder if need be, and give those keys that are still valid, by their UIDs."""
        selected = self.selected
        if not selected or selected.folder != folder or writable > selected.is_writable:
            self.select(folder, writable=writable)
        assert self.selected is not None
        prefix = f"{self.selected.validity}:"
        return {int(key.removeprefix(prefix)): key for key in keys if key.startswith(prefix)}

    def fetch(
        self, folder: str, keys: list[str], items: list[str]
    ) -> Iterator[tuple[str, Answer | str]]:
        """Each key's answer, or why there is none for now. One bad message stops no other."""
        found = self._try_fetch(folder, keys, items)
        if not isinstance(found, str):
            yield from found.items()
            return
        overloads = 0
        for key in keys:
            # A server that is throttling us is not asked for each message in turn.
            if len(keys) > 1 and self.selected and overloads < 2:
                found = self._try_fetch(folder, [key], items)
                overloads = overloads + 1 if isinstance(found, str) and is_overload(found) else 0
            yield from [(key, found)] if isinstance(found, str) else found.items()

    def _try_fetch(self, folder: str, keys: list[str], items: list[str]) -> dict[str, Answer] | str:
        try:
            uids = self.enter(folder, keys)
            return {uids[uid]: answer for uid, answer in self.client.fetch(uids, items).items()}
        except (*FAULTS, RefusedError) as error:
            if not is_refusal(error) and not isinstance(error, RefusedError):
                self.reopen()  # Dovecot hangs up when it cannot read a message's file
                with suppress(imaplib.IMAP4.error, RefusedError):
                    self.select(folder)
            return said(error)

    def move(self, uids: list[int], target: str) -> None:
        client, destination = self.client, self.folders[target]
        if client.has_capability("MOVE"):
            client.move(uids, destination)
        else:
            client.copy(uids, destination)
            client.delete_messages(uids, silent=True)
            client.uid_expunge(uids)  # unlike EXPUNGE, it leaves alone what the user has deleted

    def idle(self, seconds: float, enough: Callable[[], bool]) -> bool:
        """Whether the server had anything to say within this time."""
        client, end = self.client, time.monotonic() + seconds
        if not client.has_capability("IDLE"):
            while time.monotonic() < end and not enough():
                time.sleep(IDLE_SLICE)
            return bool(client.noop()[1])
        spoke = self._start_idling()
        while not spoke and (start := time.monotonic()) < end and not enough():
            # Once the server has hung up this returns nothing at once, and `idle_done` raises.
            spoke = client.idle_check(IDLE_SLICE) or time.monotonic() < start + IDLE_SLICE / 2
        return bool(client.idle_done()[1] or spoke or client.noop()[1])

    def _start_idling(self) -> bool:
        """True if news came before the go-ahead, which IMAPClient takes for an error."""
        client = self.client
        try:
            client.idle()
        except imaplib.IMAP4.error as error:
            if not is_refusal(error):
                raise
            while not client._imap.tagged_commands[client._idle_tag]:
                if client._imap._get_response() is None:
                    return True
            raise
        return False
