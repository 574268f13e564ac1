"""Reading files, and the messages in an mbox or a pipe."""

import io
import os
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from isal.isal_zlib import crc32

from nbstore.documents import limits, mbox
from nbstore.documents.mail import Mail, too_large
from nbstore.errors import DocumentError

STANDARD_INPUT = "-"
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


def maildir_flags(name: str) -> str:
    return name.partition(":2,")[2]


def was_read(item: Item, mail: Mail) -> bool:
    """Whether a client has marked a message as read, in a Maildir, an mbox or Thunderbird's way."""
    return (
        "S" in maildir_flags(os.path.basename(item.source))
        or "R" in mail.header("status")
        or bool(_mozilla_flags(mail) & 1)
    )


def in_stream(stream: BinaryIO, item: Item, *, is_file: bool = False) -> Iterator[Item | Skipped]:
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
                for message in in_stream(io.BytesIO(data), item):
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


def failure(source: str, error: Exception) -> Skipped:
    reason = error.strerror if isinstance(error, OSError) else None
    return Skipped(source, reason or str(error) or type(error).__name__, failed=True)
