"""Finding the items under a path."""

import os
import re
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from nbstore.errors import NotFoundError
from nbstore.names import may_hold_password
from nbstore.sources import mbox
from nbstore.sources.files import (
    DELETED,
    HOUSEKEEPING,
    NOT_TEXT,
    File,
    head_of,
    in_stream,
)
from nbstore.sources.items import STANDARD_INPUT, Item, Skipped, failure, shown
from nbstore.sources.packing import COMPRESSED_NAME, why_unreadable
from nbstore.sources.read_state import maildir_letters

UNFINISHED = "unfinished deliveries"
Identity = tuple[int, int]  # a device and an inode
# A file up to this size is left for a worker to open; a larger one may be an mbox to stream.
_SMALL = 1 << 20
# MH keeps a deleted message under its number, with a comma or a hash in front.
_HIDDEN = re.compile(r"\..*|[,#]\d+|__MACOSX|courierimap(keywords|hieracl)", re.DOTALL)
_INDEX_FILE = re.compile(
    r"dovecot[-.].*|courier(imap|pop3).*|maildirfolder|maildirsize|subscriptions"
    r"|(?i:thumbs\.db|desktop\.ini|msgfilterrules\.dat)|table_of_contents|Info\.plist|popstate\.dat|.*\.msf"
    r"|.*\.db(-wal|-shm|-lock|-queue)",
    re.DOTALL,
)
_NO_DOCUMENT = re.compile(
    r".*\.(png|jpe?g|gif|svg|webp|pdf|docx|xlsx|pptx|od[ts]|mp[34]|emlxpart)",
    re.IGNORECASE | re.DOTALL,
)


class Place(NamedTuple):
    """Everything at or under a path, as a source."""

    path: str

    def items(self) -> Iterator[Item]:
        return find(self.path)


def places(paths: Iterable[str]) -> list[Place]:
    """A source for each of these paths, which must exist."""
    found = list(map(Place, paths))
    for place in found:
        require(place.path)
    return found


def is_housekeeping(path: str) -> bool:
    """Whether this belongs to a program. A folder of mail never does, whatever its name."""
    name = os.path.basename(path)
    if _HIDDEN.fullmatch(name):
        return not is_maildir(path)
    if _INDEX_FILE.fullmatch(name):
        return not os.path.isdir(path) and not starts_mbox(path)
    # Apple Mail keeps what it has taken out of its messages beside them.
    return name == "Attachments" and ".mbox/" in path and os.path.isdir(f"{path}/../Messages")


def starts_mbox(path: str) -> bool:
    return os.path.isfile(path) and mbox.is_mbox(head_of(path))


def is_maildir(path: str) -> bool:
    # Archives and git drop empty folders, so two of the three are enough, or `cur` alone.
    cur, new, tmp = (os.path.isdir(os.path.join(path, name)) for name in ("cur", "new", "tmp"))
    return cur or (new and tmp)


def can_read_twice(path: str) -> bool:
    return path != STANDARD_INPUT and (os.path.isdir(path) or os.path.isfile(path))


def require(path: str) -> None:
    """Raise unless there is something at this path."""
    try:
        if path != STANDARD_INPUT:
            os.stat(path)
    except OSError as error:
        if may_hold_password(path):
            raise NotFoundError(
                "there is no such path; if that is a URL, only `watch` takes one, "
                "as imaps://USER@HOST and without the password"
            ) from None
        raise NotFoundError(
            f"cannot read {shown(path)}: {error.strerror}; check the path"
        ) from None


def find(path: str, leave_out: Collection[Identity] = ()) -> Iterator[Item]:
    """Everything at or under a path, in sorted order, except what is in `leave_out`."""
    if path == STANDARD_INPUT:
        return in_stream(sys.stdin.buffer, path)
    if os.path.isdir(path):
        return _tree(path, leave_out)
    return _file(path, (), named=True)


def identity(path: str) -> Identity:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _tree(root: str, leave_out: Collection[Identity]) -> Iterator[Item]:
    seen: set[Identity] = set()
    stack = [(root, False)]
    while stack:
        folder, holds_messages = stack.pop()
        try:
            if (own := identity(folder)) in seen or (seen and own in leave_out):
                continue
            seen.add(own)
            with os.scandir(folder) as entries:
                names = sorted((entry.name, _is_folder(entry)) for entry in entries)
        except OSError as error:
            yield failure(folder, error)
            continue
        maildir = is_maildir(folder)
        prefix = os.path.join(folder, "")
        below = []
        for name, is_folder in names:
            path = prefix + name
            if is_folder and maildir and name == "tmp":
                yield Skipped(path, UNFINISHED)
            elif is_housekeeping(path):
                yield Skipped(path, HOUSEKEEPING)
            elif is_folder:
                below.append((path, maildir and name in ("cur", "new")))
            elif holds_messages and "T" in maildir_letters(name):
                yield Skipped(path, DELETED)
            elif not holds_messages and _NO_DOCUMENT.fullmatch(name):
                yield Skipped(path, NOT_TEXT)
            else:
                yield from _file(path, leave_out, is_message=holds_messages)
        stack += reversed(below)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _is_streamed(file: File) -> bool:
    """Whether it may hold many messages, or too much to be read at once."""
    if COMPRESSED_NAME.search(file.path[-5:]):
        return True
    if file.size <= _SMALL:
        return False
    head = head_of(file.path)
    return mbox.is_mbox(head) or why_unreadable(head) is not None


def _file(
    path: str, leave_out: Collection[Identity], *, is_message: bool = False, named: bool = False
) -> Iterator[Item]:
    try:
        status = os.stat(path)
        if (status.st_dev, status.st_ino) in leave_out:
            return
        file = File(path, status.st_size, int(status.st_mtime), is_message)
        regular = stat.S_ISREG(status.st_mode)
        if not regular and not named:
            yield Skipped(path, NOT_TEXT)
        elif regular and (is_message or not _is_streamed(file)):
            yield file
        else:
            with open(path, "rb") as stream:
                yield from in_stream(stream, path, file.modified, is_file=regular)
    except OSError as error:
        yield failure(path, error)
