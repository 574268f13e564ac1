"""What the watcher needs of a Maildir or an IMAP account."""

import fcntl
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from nbstore.errors import DocumentError, NBStoreError


class MailboxError(NBStoreError):
    """A mailbox that cannot be used as it is: a wrong password, say, or an untrusted server."""

    exit_code = os.EX_CONFIG


class MailboxUnavailableError(MailboxError):
    """A mailbox that is out of reach for now."""

    exit_code = os.EX_TEMPFAIL


class MailboxBusyError(NBStoreError):
    """A mailbox that another watcher has."""

    exit_code = os.EX_UNAVAILABLE

    def __init__(self, name: str, where: str = "") -> None:
        super().__init__(f"another watcher{where} has {name}; stop that one first")


class RefusedError(Exception):
    """One move or one look that cannot be made. The rest of the mailbox is still in order."""


class Listing(NamedTuple):
    """What may have changed in a folder. A key is a message's file name or UID, in ASCII."""

    cursor: str  # to pass next time, once all of this is on record
    present: dict[str, int]  # the flags under each key
    absent: Collection[str] = ()
    complete: Collection[str] = ()  # of keys that start with one of these, `present` has all
    size: int | None = None  # how many the folder holds, where removals show in no other way


class Facts(NamedTuple):
    """What is known of a message without reading it. Times are Unix seconds."""

    key: str
    size: int
    modified: int
    arrived: int
    is_recent: bool = False  # no mail client has listed it yet


class Fetched(NamedTuple):
    key: str
    raw: bytes | str | DocumentError  # or why it cannot be read: for now, or ever


class Mailbox(ABC):
    """Folders have the names that `import` gives them: `INBOX`, `Junk`, `Lists/python`."""

    name: str

    @abstractmethod
    def lock(self) -> int:
        """A descriptor that keeps this machine's other watchers out until it is closed."""

    @abstractmethod
    def folders(self, *, polling: bool) -> dict[str, str | None]:
        """Begin a round: each folder, with the role that the server has marked it with."""

    @abstractmethod
    def look(self, folder: str, cursor: str, *, polling: bool) -> Listing:
        """The changes since a cursor. Unless `polling`, those that were announced are enough."""

    @abstractmethod
    def facts(self, folder: str, keys: Collection[str]) -> Iterator[Facts]:
        """Of these messages, without those that have gone."""

    @abstractmethod
    def fetch(
        self, folder: str, sizes: Mapping[str, int], *, header_only: bool = False
    ) -> Iterator[Fetched]:
        """The messages under these keys, without those that have gone. It marks none as read."""

    @abstractmethod
    def move(self, folder: str, keys: Collection[str], target: str) -> set[str]:
        """Move these, creating the target if need be. Returns those that had gone already."""

    @abstractmethod
    def same_copy(self, key: str, other: str) -> bool:
        """Whether a message may have got from one key to the other without leaving its folder."""

    @abstractmethod
    def listen(self) -> None:
        """From now on, changes are announced."""

    @abstractmethod
    def wait(self, enough: Callable[[], bool]) -> bool:
        """Return when a change is announced, or `enough`. True if only polling can find it."""

    @abstractmethod
    def disconnect(self) -> None:
        """Let go of everything. The next round connects again."""

    def is_local(self) -> bool:
        """Whether looking and reading cost so little that nothing need be passed over."""
        return True


def locked(path: str, flags: int, name: str) -> int:
    descriptor = os.open(path, os.O_RDONLY | flags, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise MailboxBusyError(name) from None
    except OSError:
        pass  # NFS cannot lock a folder; the lease in the store still keeps other hosts out
    return descriptor
