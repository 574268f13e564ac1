"""Files in which mail is packed: those that we unpack, and those that we can only name."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import BinaryIO, NamedTuple

from nbstore.documents import limits
from nbstore.errors import DocumentError
from nbstore.sources.evidence import Flag

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_COMPRESSED = re.compile(rb"(\x1f\x8b\x08)|(BZh\d1AY&SY)|(\xfd7zXZ\x00)|(\x28\xb5\x2f\xfd)")
_MODULES = {1: "gzip", 2: "bz2", 3: "lzma", 4: ZSTD}
COMPRESSED_NAME = re.compile(r"\.(gz|bz2|xz|zst)\Z", re.IGNORECASE)
_UNREADABLE = {
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"7z\xbc\xaf": "a 7z archive; unpack it first",
    b"Rar!\x1a": "a rar archive; unpack it first",
    b"!BDN": "an Outlook .pst file; convert it with readpst",
    b"\xd0\xcf\x11\xe0": "an Outlook .msg or other Office file; convert mail with msgconvert",
    b"Dovecot-LZ4": "compressed with Dovecot's LZ4; use its IMAP server, or `doveadm backup`",
}
_SIGNATURES = tuple(_UNREADABLE)
_TAR_AT = 257
_EMLX_SIZE = re.compile(rb"(\d{1,10}) {0,20}\r?\n")
_EMLX_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})<")
_APPLE = {1: Flag.READ, 2: Flag.DELETED, 4: Flag.VALUED, 16: Flag.VALUED}


def is_compressed(head: bytes) -> bool:
    return _COMPRESSED.match(head) is not None


@contextmanager
def decompressed(stream: BinaryIO, head: bytes) -> Iterator[BinaryIO]:
    """What a stream holds, where `head` has been read from it already."""
    found = _COMPRESSED.match(head)
    assert found and found.lastindex
    module = import_module(_MODULES[found.lastindex])
    with module.open(io.BufferedReader(_Rejoined(head, stream))) as file:
        yield io.BufferedReader(_Blamed(file))


class _Rejoined(io.RawIOBase):
    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _Blamed(io.RawIOBase):
    """Each decompressor has errors of its own for damaged data."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        try:
            return self._file.readinto1(buffer)
        except Exception as error:
            raise DocumentError("its compressed data is damaged or cut short") from error


def plain_message(data: bytes) -> bytes:
    """A message's file as it was before a mail server compressed it, if one has."""
    if is_compressed(data):
        with decompressed(io.BytesIO(), data) as stream:
            data = stream.read(limits.MESSAGE_BYTES + 1)
    if len(data) > limits.MESSAGE_BYTES:
        raise limits.too_large()
    if why := why_unreadable(data):
        raise DocumentError(why)
    return data


def why_unreadable(head: bytes) -> str | None:
    """What a file is and what to do about it, if it is of a kind that holds mail we cannot read."""
    if head.startswith(_SIGNATURES):
        return next(why for start, why in _UNREADABLE.items() if head.startswith(start))
    is_tar = head.startswith((b"ustar\x00", b"ustar  \x00"), _TAR_AT)
    return "a tar archive; unpack it first" if is_tar else None


class Emlx(NamedTuple):
    message: bytes
    flags: int


def from_emlx(data: bytes) -> Emlx | None:
    """Apple Mail keeps a message between a line with its size and a list of its properties."""
    size = _EMLX_SIZE.match(data)
    start = data.rfind(b"<?xml") if size else -1
    if size is None or start < 0 or b"<plist" not in data[start : start + 300]:
        return None
    found = _EMLX_FLAGS.search(data, start)
    flags = (
        sum({flag for bit, flag in _APPLE.items() if int(found[1]) & bit}) if found else Flag.READ
    )
    return Emlx(data[size.end() : start], flags)
