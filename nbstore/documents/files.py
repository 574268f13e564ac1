"""Finding the documents under a path, and reading them."""

import io
import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator
from typing import BinaryIO, NamedTuple

from isal.isal_zlib import crc32

from nbstore.documents import limits, mbox
from nbstore.documents.mail import Mail, too_large
from nbstore.errors import DocumentError, NotFoundError

Identity = tuple[int, int]  # a device and an inode
STANDARD_INPUT = "-"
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
NOT_TEXT, DELETED, HOUSEKEEPING = "not mail or text", "marked as deleted", "index or hidden file"


class Span(NamedTuple):
    """Where in an mbox a message was found. Whoever needs it reads it again from there."""

    path: str
    offset: int
    checksum: int


class Item(NamedTuple):
    """Something to read: a file, or a message of an mbox or a pipe."""

    source: str
    size: int = 0
    modified: int | None = None
    data: bytes | Span | None = None
    is_message: bool = False  # one message for certain, so never split and never binary


class Skipped(NamedTuple):
    """A file that gives no document. `failed` tells a fault from a file that is no document."""

    source: str
    reason: str
    failed: bool = False


def shown(path: str) -> str:
    """A path as valid text: bytes that are not UTF-8 are escaped."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def is_housekeeping(name: str) -> bool:
    return _HOUSEKEEPING.fullmatch(name) is not None


def is_maildir(path: str) -> bool:
    # Archives and git drop empty folders, so two of the three are enough, or `cur` alone.
    cur, new, tmp = (os.path.isdir(os.path.join(path, name)) for name in ("cur", "new", "tmp"))
    return cur or (new and tmp)


def maildir_flags(name: str) -> str:
    return name.partition(":2,")[2]


def was_read(item: Item, mail: Mail) -> bool:
    """Whether a client has marked a message as read, in a Maildir, an mbox or Thunderbird's way."""
    return (
        "S" in maildir_flags(os.path.basename(item.source))
        or "R" in mail.header("status")
        or bool(_mozilla_flags(mail) & 1)
    )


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

        return _stream(sys.stdin.buffer, Item(path))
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
                    yield from _stream(stream, item, is_file=regular)
    except OSError as error:
        yield failure(path, error)


def _stream(stream: BinaryIO, item: Item, *, is_file: bool = False) -> Iterator[Item | Skipped]:
    """The messages of an mbox as `source:1`, `source:2`...; anything else as one document."""
    head = stream.read(mbox.LOOKAHEAD)
    if not mbox.is_mbox(head) or item.source.lower().endswith(".eml"):
        data = head + stream.read(limits.MESSAGE_BYTES)
        yield item._replace(size=len(data), data=data)
        return
    messages = (_message(item, *found, is_file) for found in mbox.split(stream, head))
    message, number = next(messages), 0
    for number, following in enumerate(messages, 1):
        yield message._replace(source=f"{item.source}:{number}")
        message = following
    yield message._replace(source=f"{item.source}:{number + 1}") if number else message


def _message(mailbox: Item, offset: int, data: bytes | None, is_file: bool) -> Item | Skipped:
    if data is None:
        return Skipped(mailbox.source, str(too_large()), failed=True)
    kept = Span(mailbox.source, offset, crc32(data)) if is_file else data
    return Item(mailbox.source, len(data), mailbox.modified, kept, is_message=True)


def read(item: Item | Skipped) -> Iterator[tuple[Item, Mail] | Skipped]:
    """The documents in an item. Whatever is wrong with it comes back as `Skipped`."""
    if isinstance(item, Skipped):
        yield item
        return
    if item.size > limits.MESSAGE_BYTES:
        yield Skipped(item.source, str(too_large()), failed=True)
        return
    try:
        data = item.data
        if isinstance(data, Span):
            data = _read_again(data, item.size)
        elif data is None:
            data = _contents(item)
            if not item.is_message and data.find(b"\nFrom ", 12) > 0 and mbox.is_mbox(data):
                for message in _stream(io.BytesIO(data), item):
                    yield from read(message)
                return
        if data.startswith(b"From ") and b"\n" not in data and b"\rFrom " in data:
            raise DocumentError("an mbox whose lines end in CR alone; convert them to LF")
        mail = Mail(data)
    except Exception as error:
        yield failure(item.source, error)
        return
    if mail.is_binary and not item.is_message:
        yield Skipped(item.source, NOT_TEXT)
    elif item.is_message and item.data and (reason := _left_in_mbox(mail)):
        yield Skipped(item.source, reason)
    else:
        yield item, mail


def _left_in_mbox(mail: Mail) -> str | None:
    # Thunderbird keeps a moved or deleted message, marked, until it compacts the folder.
    if _mozilla_flags(mail) & 8:
        return DELETED
    return HOUSEKEEPING if "x-imap" in mail.fields and "FOLDER INTERNAL" in mail.subject else None


def _mozilla_flags(mail: Mail) -> int:
    flags = mail.header("x-mozilla-status") if "x-mozilla-status" in mail.fields else ""
    return int(flags, 16) if flags and re.fullmatch("[0-9a-fA-F]{4}", flags) else 0


def _contents(item: Item) -> bytes:
    # A file object would cost more than the reading, and the size is known already.
    descriptor = os.open(item.source, os.O_RDONLY)
    try:
        data = os.read(descriptor, item.size + 1)
        if len(data) == item.size:
            return data
        with open(descriptor, "rb", closefd=False) as changed:
            return data + changed.read(limits.MESSAGE_BYTES)
    finally:
        os.close(descriptor)


def _read_again(span: Span, size: int) -> bytes:
    descriptor = os.open(span.path, os.O_RDONLY)
    try:
        data = os.pread(descriptor, size, span.offset)
    finally:
        os.close(descriptor)
    if crc32(data) != span.checksum:
        raise DocumentError("its mbox was rewritten while it was being read")
    return data


def documents(paths: Iterable[str]) -> Iterator[tuple[Item, Mail] | Skipped]:
    """The documents under these paths, read one by one in this process."""
    for path in paths:
        for item in find(path):
            yield from read(item)


def failure(source: str, error: Exception) -> Skipped:
    reason = error.strerror if isinstance(error, OSError) else None
    return Skipped(source, reason or str(error) or type(error).__name__, failed=True)
