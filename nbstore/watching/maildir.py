"""A Maildir with its folders, nested as Dovecot has them or side by side as mbsync does."""

import os
import re
import secrets
import time
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from nbstore.documents import limits
from nbstore.errors import DocumentError, NotFoundError
from nbstore.sources import finding, packing, read_state
from nbstore.sources.evidence import KEYWORDS
from nbstore.sources.folder_names import INBOX
from nbstore.sources.home import OUR_NAME
from nbstore.sources.items import shown
from nbstore.sources.mailboxes import mail_folders
from nbstore.watching import maildir_folders
from nbstore.watching.mailbox import (
    Facts,
    Fetched,
    Listing,
    Mailbox,
    MailboxUnavailableError,
    RefusedError,
    locked,
)

_PARTS = ("cur", "new")
_PLAIN = re.compile(r"[\w.,:=+@-]*", re.ASCII)
_SIZES = re.compile(r",[SW]=\d+")
# A folder's time may not show a change that follows the last one as closely as this.
_COARSEST_TIME = 2 * 10**9
_POLLS_INSTEAD = 600


class Maildir(Mailbox):
    """A key is `cur/NAME` or `new/NAME`, so a change of flags is one key gone and one new."""

    def __init__(self, path: str) -> None:
        finding.require(path := os.path.expanduser(path))
        self._root = os.path.realpath(path)
        self.name = shown(self._root)
        self._paths = self._find_folders() if os.path.isdir(path) else {}
        if INBOX not in self._paths:
            raise NotFoundError(
                f"{shown(path)} is no Maildir; give the folder that has cur and new, or INBOX"
            )
        self._announced: dict[str, set[str]] = {}
        self._to_look_at: dict[str, set[str]] = {}
        self._events: Generator[set[tuple[Any, str]]] | None = None

    def _find_folders(self) -> dict[str, str]:
        return {n: path for n, path in mail_folders(self._root).items() if finding.is_maildir(path)}

    @contextmanager
    def _errors(self, kind: type[Exception] = MailboxUnavailableError) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            where = shown(os.fsdecode(error.filename or self._root))
            raise kind(
                f"cannot read {where}: {error.strerror}; check its disk and its permissions"
            ) from None

    def lock(self) -> int:
        with self._errors():
            return locked(self._paths[INBOX], os.O_DIRECTORY, self.name)

    def folders(self, *, polling: bool) -> dict[str, str | None]:
        if polling:
            with self._errors():
                paths = self._find_folders()
            if INBOX not in paths:  # an unmounted disk must not look like an emptied mailbox
                raise MailboxUnavailableError(f"{self.name} has lost its inbox; check its disk")
            self._paths = paths
        # Handed over whole, so that those of a folder that nobody looks at do not pile up.
        self._to_look_at, self._announced = self._announced, {}
        return dict.fromkeys(self._paths)

    def look(self, folder: str, cursor: str, *, polling: bool) -> Listing:
        path = self._paths[folder]
        present, absent, complete = list[str](), list[str](), list[str]()
        for key in self._to_look_at.pop(path, ()):
            (present if os.path.isfile(_file(path, key)) else absent).append(key)
        if polling or not cursor:
            times = []
            for part, before in zip(_PARTS, cursor.split() or ("", ""), strict=True):
                with self._errors(MailboxUnavailableError if folder == INBOX else RefusedError):
                    changed, keys = _listed(path, part, before)
                times.append(changed)
                if keys is not None:
                    complete.append(f"{part}/")
                    present += keys
            cursor = " ".join(times)
        keywords = maildir_folders.keywords(path) if present else {}
        return Listing(cursor, {key: _flags(key, keywords) for key in present}, absent, complete)

    def facts(self, folder: str, keys: Collection[str]) -> Iterator[Facts]:
        for key in keys:
            try:
                status = os.stat(_file(self._paths[folder], key))
            except OSError:
                continue
            if status.st_size:  # an empty file is still being written
                # A delivery may keep an older file's time of modification, and so does a move.
                is_recent = key.startswith("new/")
                arrived = status.st_ctime if is_recent else status.st_mtime
                yield Facts(key, status.st_size, int(status.st_mtime), int(arrived), is_recent)

    def fetch(
        self, folder: str, sizes: Mapping[str, int], *, header_only: bool = False
    ) -> Iterator[Fetched]:
        for key, size in sizes.items():
            if size > limits.MESSAGE_BYTES:
                yield Fetched(key, limits.too_large())
                continue
            try:
                with open(_file(self._paths[folder], key), "rb", buffering=0) as file:
                    raw = packing.plain_message(file.readall())
            except FileNotFoundError:
                continue
            except DocumentError as error:
                yield Fetched(key, error)
            except OSError as error:
                yield Fetched(key, error.strerror or "cannot be read")
            else:
                yield Fetched(key, raw)

    def move(self, folder: str, keys: Collection[str], target: str) -> set[str]:
        source, gone = self._paths[folder], set()
        try:
            maildir_folders.require_synced(self._paths[INBOX], self._paths.get(target))
            if target not in self._paths:
                self._paths[target] = maildir_folders.create(self._root, self._paths, target)
            destination = self._paths[target]
            for key in keys:
                fresh = _fresh_key(key, source, destination)
                self._announce(source, key)
                self._announce(destination, fresh)
                try:
                    os.rename(_file(source, key), _file(destination, fresh))
                except FileNotFoundError:
                    if os.path.exists(_file(source, key)):
                        raise
                    gone.add(key)
            # A rename that a power cut took back would look like the user's correction.
            for part in {key[:3] for key in keys}:
                _flush(os.path.join(destination, part))
        except OSError as error:
            raise RefusedError(f"{error.strerror}; check that folder") from None
        return gone

    def same_copy(self, key: str, other: str) -> bool:
        return re.split("[,:]", key[4:])[0] == re.split("[,:]", other[4:])[0]

    def _announce(self, path: str, key: str) -> None:
        self._announced.setdefault(path, set()).add(key)

    def listen(self) -> None:
        if self._events is None:
            self._events = _changes(self._root)
            self._note(next(self._events))  # nothing is watched until the first is asked for

    def wait(self, enough: Callable[[], bool]) -> bool:
        assert self._events is not None
        while not enough():
            if changes := next(self._events):
                if self._note(changes):
                    return True
                if self._announced:
                    return False
        return False

    def _note(self, changes: set[tuple[Any, str]]) -> bool:
        """Announce changes to messages, and tell whether the folders themselves have changed."""
        known, unclear = set(self._paths.values()), False
        for _, path in changes:
            above, name = os.path.split(path)
            folder, part = os.path.split(above)
            if part in _PARTS and folder in known:
                if not name.startswith("."):
                    self._announce(folder, _key(part, name))
            elif part != "tmp":
                unclear = unclear or part in _PARTS or path in known or os.path.isdir(path)
        return unclear

    def disconnect(self) -> None:
        if self._events is not None:
            self._events.close()
            self._events = None


def _changes(root: str) -> Generator[set[tuple[Any, str]]]:
    """Unordered batches of changed paths, and an empty one every so often."""
    import watchfiles

    while True:
        # It fails if the system is out of watches, or if a file's name is not UTF-8.
        with suppress(OSError, RuntimeError):
            yield from watchfiles.watch(
                root,
                watch_filter=None,
                debounce=200,
                step=40,
                rust_timeout=200,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            )
        for _ in range(_POLLS_INSTEAD):
            time.sleep(0.5)
            yield {(None, root)}


def _key(part: str, name: str) -> str:
    return f"{part}/{name if _PLAIN.fullmatch(name) else quote(os.fsencode(name), ',:=+@')}"


def _file(folder: str, key: str) -> str:
    return f"{folder}/{os.fsdecode(unquote_to_bytes(key)) if '%' in key else key}"


def _flags(key: str, keywords: Mapping[str, str]) -> int:
    letters = read_state.maildir_letters(key)
    marks = {
        KEYWORDS.get(word.lower(), 0) for word, letter in keywords.items() if letter in letters
    }
    return read_state.of_letters(letters) + sum(marks)


def _listed(folder: str, part: str, before: str) -> tuple[str, list[str] | None]:
    """When `cur` or `new` last changed, and its keys unless that time is still `before`."""
    try:
        changed = os.stat(f"{folder}/{part}").st_ctime_ns
        if str(changed) == before:
            return before, None
        trusted = time.time_ns() - changed > _COARSEST_TIME
        with os.scandir(f"{folder}/{part}") as entries:
            keys = [_key(part, e.name) for e in entries if e.name[0] != "." and e.is_file()]
    except FileNotFoundError:
        return "-", []
    return str(changed) if trusted else "-", keys


def _fresh_key(key: str, source: str, destination: str) -> str:
    """mbsync would take a name that it knows for a clash, and delete the server's copy."""
    sizes = "".join(_SIZES.findall(key.partition(":")[0]))
    name = f"{key[:4]}{int(time.time())}.R{secrets.token_hex(12)}{OUR_NAME}{sizes}"
    if ":2," not in key:
        return name
    flags = set(read_state.maildir_letters(key))
    letters = set(filter(str.isupper, flags))
    if flags - letters:  # a keyword's letter means something only within one folder
        ours, theirs = maildir_folders.keywords(source), maildir_folders.keywords(destination)
        letters |= {theirs[word] for word in ours.keys() & theirs.keys() if ours[word] in flags}
    return f"{name}:2,{''.join(sorted(letters))}"


def _flush(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
