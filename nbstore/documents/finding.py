"""Finding the documents under a path."""

import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator

from nbstore.documents import mbox
from nbstore.documents.files import (
    DELETED,
    HOUSEKEEPING,
    NOT_TEXT,
    STANDARD_INPUT,
    Item,
    Skipped,
    failure,
    in_stream,
    maildir_flags,
    read,
    shown,
)
from nbstore.documents.mail import Mail
from nbstore.errors import NotFoundError

Identity = tuple[int, int]  # a device and an inode
# A file up to this size is left for a worker to open; a larger one may be an mbox to stream.
_SMALL = 1 << 20
_HOUSEKEEPING = re.compile(
    r"[.,].*|#\d+|dovecot[-.].*|courier(imap|pop3).*|maildirfolder|maildirsize|subscriptions"
    r"|thumbs\.db|desktop\.ini|table_of_contents|msgfilterrules\.dat|popstate\.dat|.*\.msf"
    r"|.*\.db(-wal|-shm|-lock|-queue)|__macosx",
    re.IGNORECASE | re.DOTALL,
)
_PICTURE_OR_ARCHIVE = re.compile(
    r".*\.(png|jpe?g|gif|svg|webp|pdf|zip|gz|xz|bz2|docx|xlsx|mp[34])", re.IGNORECASE | re.DOTALL
)


def is_housekeeping(name: str) -> bool:
    return _HOUSEKEEPING.fullmatch(name) is not None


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
        raise NotFoundError(
            f"cannot read {shown(path)}: {error.strerror}; check the path"
        ) from None


def find(path: str, leave_out: Collection[Identity] = ()) -> Iterator[Item | Skipped]:
    """Everything at or under a path, in sorted order, except what is in `leave_out`."""
    if path == STANDARD_INPUT:
        import sys

        return in_stream(sys.stdin.buffer, Item(path))
    if os.path.isdir(path):
        return _tree(path, leave_out)
    return _file(path, (), named=True)


def identity(path: str) -> Identity:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _tree(root: str, leave_out: Collection[Identity]) -> Iterator[Item | Skipped]:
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
                yield Skipped(path, "unfinished deliveries")
            elif is_housekeeping(name) and not (is_folder and is_maildir(path)):
                yield Skipped(path, HOUSEKEEPING)
            elif is_folder:
                below.append((path, maildir and name in ("cur", "new")))
            elif holds_messages and "T" in maildir_flags(name):
                yield Skipped(path, DELETED)
            elif not holds_messages and _PICTURE_OR_ARCHIVE.fullmatch(name):
                yield Skipped(path, NOT_TEXT)
            else:
                yield from _file(path, leave_out, is_message=holds_messages)
        stack += reversed(below)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _file(
    path: str, leave_out: Collection[Identity], *, is_message: bool = False, named: bool = False
) -> Iterator[Item | Skipped]:
    try:
        status = os.stat(path)
        if (status.st_dev, status.st_ino) in leave_out:
            return
        item = Item(path, status.st_size, int(status.st_mtime), None, is_message)
        regular = stat.S_ISREG(status.st_mode)
        if not regular and not named:
            yield Skipped(path, NOT_TEXT)
        elif regular and (is_message or item.size <= _SMALL):
            yield item
        else:
            with open(path, "rb") as stream:
                if regular and not mbox.is_mbox(stream.peek(mbox.LOOKAHEAD)):
                    yield item
                else:
                    yield from in_stream(stream, item, is_file=regular)
    except OSError as error:
        yield failure(path, error)


def documents(paths: Iterable[str]) -> Iterator[tuple[Item, Mail] | Skipped]:
    """The documents under these paths, read one by one in this process."""
    for path in paths:
        for item in find(path):
            yield from read(item)
