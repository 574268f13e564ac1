"""Reading files, and the messages in an mbox or a pipe."""

import io
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import BinaryIO, NamedTuple

from isal.isal_zlib import crc32

from nbstore.documents import kinds, limits
from nbstore.documents.message import Message
from nbstore.errors import DocumentError
from nbstore.sources import mbox, packing, read_state
from nbstore.sources.evidence import Flag
from nbstore.sources.items import Found, Item, Skipped, failure

NOT_TEXT, DELETED, HOUSEKEEPING = "not mail or text", "marked as deleted", "index or hidden file"


class File(NamedTuple):
    """A file that is read at once. One that `is_message` lies in a Maildir, and is always mail."""

    path: str
    size: int
    modified: int
    is_message: bool = False

    def read(self) -> Iterator[Found | Skipped]:
        try:
            data = self._contents()
            if self.is_message:
                yield self._as_message(data)
            elif packing.is_compressed(data) or (
                data.find(b"\nFrom ", 6) > 0 and mbox.is_mbox(data)
            ):
                for item in in_stream(io.BytesIO(data), self.path, self.modified):
                    yield from item.read()
            else:
                yield _document(self.path, data, self.modified, is_message=False)
        except (OSError, DocumentError) as error:
            yield failure(self.path, error)

    def _contents(self) -> bytes:
        if self.size > limits.MESSAGE_BYTES:
            raise limits.too_large()
        with open(self.path, "rb", buffering=0) as file:
            return file.readall()

    def _as_message(self, data: bytes) -> Found | Skipped:
        plain = packing.plain_message(data)
        found = _document(self.path, plain, self.modified, is_message=True)
        if isinstance(found, Skipped):
            return found
        return found._replace(flags=read_state.in_maildir(self.path), was_packed=plain is not data)


class Piped(NamedTuple):
    """One document's bytes, from something that cannot be read again."""

    source: str
    data: bytes
    modified: int | None

    @property
    def size(self) -> int:
        return len(self.data)

    def read(self) -> Iterator[Found | Skipped]:
        yield _document(self.source, self.data, self.modified, is_message=False)


class Unpacked(NamedTuple):
    """An item out of a compressed file."""

    item: Item

    @property
    def size(self) -> int:
        return self.item.size

    def read(self) -> Iterator[Found | Skipped]:
        for found in self.item.read():
            yield found._replace(was_packed=True) if isinstance(found, Found) else found


class Span(NamedTuple):
    """Where in an mbox a message was found. Whoever needs it reads it again from there."""

    path: str
    offset: int
    checksum: int

    def contents(self, size: int) -> bytes:
        with open(self.path, "rb", buffering=0) as file:
            data = os.pread(file.fileno(), size, self.offset)
        if crc32(data) != self.checksum:
            raise DocumentError("its mbox was rewritten while it was being read")
        return data


class InMbox(NamedTuple):
    source: str
    size: int
    modified: int | None
    data: bytes | Span
    keeps_state: bool  # earlier messages have a read state, so one that has none is new

    def read(self) -> Iterator[Found | Skipped]:
        try:
            data = self.data.contents(self.size) if isinstance(self.data, Span) else self.data
        except (OSError, DocumentError) as error:
            yield failure(self.source, error)
            return
        found = _document(self.source, data, self.modified, is_message=True)
        if isinstance(found, Skipped) or not isinstance(message := found.document, Message):
            yield found
            return
        flags = read_state.in_header(message)
        if flags is None:
            flags = 0 if self.keeps_state else Flag.READ
        if flags & Flag.DELETED:  # a client keeps it, marked, until it compacts the folder
            yield Skipped(self.source, DELETED)
        elif "x-imap" in message.fields and "FOLDER INTERNAL" in message.subject:
            yield Skipped(self.source, HOUSEKEEPING)
        else:
            yield found._replace(flags=flags)


def head_of(path: str) -> bytes:
    """The start of what a file holds, compressed or not. Nothing if it cannot be read."""
    with suppress(OSError, DocumentError), open(path, "rb") as stream:
        head = stream.read(mbox.LOOKAHEAD)
        if not packing.is_compressed(head):
            return head
        with packing.decompressed(stream, head) as plain:
            return plain.read(mbox.LOOKAHEAD)
    return b""


def in_stream(
    stream: BinaryIO, path: str, modified: int | None = None, *, is_file: bool = False
) -> Iterator[Item]:
    """The messages of an mbox as `path:1`, `path:2`...; anything else as one document."""
    head = stream.read(mbox.LOOKAHEAD)
    if not packing.is_compressed(head):
        yield from _in_plain_stream(stream, head, path, modified, is_file=is_file)
        return
    try:
        with packing.decompressed(stream, head) as plain:
            head = plain.read(mbox.LOOKAHEAD)
            for item in _in_plain_stream(plain, head, path, modified, is_file=False):
                if isinstance(item, Skipped) and item.failed:  # a small file can go on for ever
                    yield item._replace(reason=f"{item.reason}, so the rest is not unpacked")
                    return
                yield Unpacked(item)
    except DocumentError as error:
        yield failure(path, error)


def _in_plain_stream(
    stream: BinaryIO, head: bytes, path: str, modified: int | None, *, is_file: bool
) -> Iterator[Item]:
    if why := packing.why_unreadable(head):
        yield Skipped(path, why)
    elif mbox.is_mbox(head) and not path.lower().endswith(".eml"):
        yield from _in_mbox(stream, head, path, modified, is_file=is_file)
    elif len(data := head + stream.read(limits.MESSAGE_BYTES)) > limits.MESSAGE_BYTES:
        yield failure(path, limits.too_large())
    else:
        yield Piped(path, data, modified)


def _in_mbox(
    stream: BinaryIO, head: bytes, path: str, modified: int | None, *, is_file: bool
) -> Iterator[Item]:
    keeps_state = False

    def item(source: str, offset: int, data: bytes | None) -> Item:
        nonlocal keeps_state
        if data is None:
            return failure(source, limits.too_large())
        keeps_state = keeps_state or read_state.has_state(data)
        kept = Span(path, offset, crc32(data)) if is_file else data
        return InMbox(source, len(data), modified, kept, keeps_state)

    # A lone message has no number, so the first waits until the next has been seen.
    messages = mbox.split(stream, head)
    first = next(messages)
    second = None if first[1] is None else next(messages, None)
    yield item(path if first[1] and not second else f"{path}:1", *first)
    for number, message in enumerate(chain([second] if second else [], messages), 2):
        yield item(f"{path}:{number}", *message)


def _document(
    source: str, data: bytes, modified: int | None, *, is_message: bool
) -> Found | Skipped:
    if why := packing.why_unreadable(data):
        return Skipped(source, why)
    if data.startswith(b"From ") and b"\n" not in data and b"\rFrom " in data:
        return Skipped(source, "an mbox whose lines end in CR alone; convert them to LF", True)
    try:
        if emlx := packing.from_emlx(data):
            if emlx.flags & Flag.DELETED:
                return Skipped(source, DELETED)
            return Found(source, kinds.read_delivered(emlx.message), modified, emlx.flags, True)
        document = kinds.read_delivered(data) if is_message else kinds.read(data)
    except DocumentError as error:
        return failure(source, error)
    return Skipped(source, NOT_TEXT) if document is None else Found(source, document, modified)
