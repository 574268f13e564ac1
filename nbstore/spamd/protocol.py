"""spamd's protocol: requests from bytes, and replies as bytes."""

import io
import os
import re
import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from nbstore.errors import NBStoreError
from nbstore.spamd.memory import SMALL

THRESHOLD = 5.0
PONG = b"SPAMD/1.5 0 PONG\r\n"
HEAD_BYTES = 16_384

_WITHOUT_MESSAGE = ("PING", "SKIP")
_WITH_MESSAGE = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL")
_READ_FIELDS = ("content-length", "compress", "user", "message-class", "set", "remove")
_REQUEST_LINE = re.compile(rb"([A-Z_]{1,20}) SPAMC/([0-9]{1,2})\.([0-9]{1,2})\r?\n")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_LENGTH = re.compile("[0-9]{1,18}")
_BLOCK = 1 << 16
_CODES = {code: name for name, code in vars(os).items() if name.startswith("EX_")}

Receive = Callable[[int], bytes]
Reserve = Callable[[int], None]  # waits until there is memory for a message of this size


class Refusal(NBStoreError):
    """A request that gets only an error code. Its text never quotes the message."""

    def __init__(self, text: str, code: int = os.EX_PROTOCOL) -> None:
        super().__init__(text)
        self.exit_code = code


class Request(NamedTuple):
    """`fields` has those that mean something here, under lower-case names."""

    verb: str
    version: tuple[int, int]
    fields: dict[str, str]
    message: bytes


def read_request(
    receive: Receive, max_size: int, reserve: Reserve = lambda _: None
) -> Request | None:
    """The request that `receive` gives piece by piece, or None if the client said nothing."""
    data = receive(_BLOCK)
    if not data:
        return None
    while b"\n" not in data[:HEAD_BYTES]:
        data = _with_more_head(data, receive)
    line = _REQUEST_LINE.match(data)
    if not line:
        raise Refusal("the request is not in spamd's protocol; connect with spamc, without TLS")
    verb, version = line[1].decode(), (int(line[2]), int(line[3]))
    if verb in _WITHOUT_MESSAGE and version < (1, 5):  # no empty line follows
        return Request(verb, version, {}, b"")
    if verb not in _WITH_MESSAGE + _WITHOUT_MESSAGE:
        raise Refusal(f"there is no command {verb}; use PING or {', '.join(_WITH_MESSAGE)}")

    searched = line.end() - 1
    while not (end := _END_OF_HEAD.search(data, searched, HEAD_BYTES)):
        searched = max(searched, len(data) - 2)
        data = _with_more_head(data, receive)
    if verb in _WITHOUT_MESSAGE:
        return Request(verb, version, {}, b"")
    fields = _fields(data[line.end() : end.start() + 1])
    declared = _declared_size(fields.get("content-length"), max_size)
    largest = max_size if declared is None or "compress" in fields else declared
    make_room = partial(reserve, largest)
    message = _body(data[end.end() :], receive, declared, max_size, make_room)
    if "compress" in fields:
        message = _inflated(message, fields["compress"], max_size, make_room)
    return Request(verb, version, fields, message)


def _with_more_head(data: bytes, receive: Receive) -> bytes:
    if len(data) >= HEAD_BYTES:
        raise Refusal(
            f"the request's header is over {HEAD_BYTES:,} bytes; end it with a blank line"
        )
    if not (more := receive(_BLOCK)):
        raise Refusal("the request ends within its header; end that with a blank line")
    return data + more


def _fields(lines: bytes) -> dict[str, str]:
    fields: dict[str, str] = {}
    for line in lines.decode(errors="surrogateescape").split("\n")[:-1]:
        name, colon, value = line.partition(":")
        if not colon:
            raise Refusal("a line of the request's header has no colon; write Name: value")
        name, value = name.strip().lower(), value.strip(" \t\r")
        if name in _READ_FIELDS and fields.setdefault(name, value) != value:
            raise Refusal(f"the request has two values for {name}; send one")
    return fields


def _declared_size(text: str | None, max_size: int) -> int | None:
    if text is None:
        return None
    if not _LENGTH.fullmatch(text):
        raise Refusal("Content-length is not a number; give the message's size in bytes")
    if int(text) > max_size:
        raise _too_large(max_size)
    return int(text)


def _body(
    start: bytes,
    receive: Receive,
    declared: int | None,
    max_size: int,
    make_room: Callable[[], None],
) -> bytes:
    """As many bytes as were declared, or else all. Memory is taken only for what arrives."""
    wanted = max_size + 1 if declared is None else declared
    received = io.BytesIO()
    size = received.write(start)
    while size < wanted and (piece := receive(_BLOCK)):
        size += received.write(piece)
        if size > SMALL:
            make_room()
    body = received.getvalue()
    if declared is None:
        if size > max_size:
            raise _too_large(max_size)
        return body
    # A reply about part of a message would replace the whole. Some clients add a line end.
    if size < wanted or body[wanted:].strip(b"\r\n"):
        raise Refusal("the message is not as long as its Content-length; send it again")
    return body[:wanted]


def _inflated(body: bytes, method: str, max_size: int, make_room: Callable[[], None]) -> bytes:
    if method.lower() != "zlib":
        raise Refusal("the compression is unknown; use zlib or none")
    inflater = zlib.decompressobj()
    damaged = Refusal("the compressed message is damaged; send it again")
    try:
        message = inflater.decompress(body, SMALL)
        if not inflater.eof and len(message) <= max_size:
            make_room()
            message += inflater.decompress(inflater.unconsumed_tail, max_size + 1 - len(message))
    except zlib.error:
        raise damaged from None
    if len(message) > max_size:
        raise _too_large(max_size)
    if not inflater.eof or inflater.unused_data:
        raise damaged
    return message


def _too_large(max_size: int) -> Refusal:
    return Refusal(f"the message is over {max_size:,} bytes; raise --max-size", os.EX_DATAERR)


def reply(*fields: str, body: bytes | None = None) -> bytes:
    """A reply of success. spamc accepts no other spelling of Content-length."""
    length = () if body is None else (f"Content-length: {len(body)}",)
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *fields, *length, "\r\n"]).encode() + (body or b"")


def spam_field(points: float) -> str:
    return f"Spam: {points > THRESHOLD} ; {points:.1f} / {THRESHOLD:.1f}"


def error_reply(code: int) -> bytes:
    """Only a status line: after a Content-length of 0, spamc would deliver an empty message."""
    return f"SPAMD/1.0 {code} {_CODES[code]}\r\n".encode()
