"""Splitting an mbox into messages, in bounded memory."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from nbstore.documents import limits

# Not every writer quotes body lines, so "From " alone is no proof. A separator is an envelope
# line in exactly the usual form, or has a date, a sender or nothing, and a header below it.
_FIELD = rb"(?:>From |[!-9;-~]{1,200}[ \t]{0,9}:)"
_DATED = rb"[^\r\n]{0,300}? (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [^\r\n]{0,20}?\d:\d\d[^\r\n]{0,100}"
_SENDER = rb" (?:-|MAILER-DAEMON|[^\s@]{1,200}@\S{1,200}) {0,9}"
_USUAL = rb" \S{1,200} {1,9}\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}"
_FORMS = (
    _USUAL + rb"\r?\n",
    _DATED + rb"\r?\n(?=%b|\r?\n)" % _FIELD,
    _SENDER + rb"\r?\n(?=%b)" % _FIELD,
    rb" \r?\n(?=%b)" % _FIELD,  # as Thunderbird has it
)
_SEPARATOR = rb"From(?= )(?:%b)" % b"|".join(_FORMS)
_FIRST = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]{0,9}" + _SEPARATOR)
_NEXT = re.compile(rb"\n" + _SEPARATOR)
LOOKAHEAD = 1024
_BLOCK = 1 << 20


def is_mbox(head: bytes) -> bool:
    """Whether a file that starts with these `LOOKAHEAD` bytes is an mbox."""
    return _FIRST.match(head) is not None


def split(
    stream: BinaryIO, head: bytes, block_size: int = _BLOCK
) -> Iterator[tuple[int, bytes | None]]:
    """Each message's offset, and its bytes with the envelope line.

    A message past the size limit comes as None, as soon as that shows. `head` is what has been
    read from the stream already, and satisfies `is_mbox`.
    """
    buffer = bytearray(head)
    searched = buffer.index(b"From")
    dropped, too_large = 0, False
    while True:
        block = stream.read(block_size)
        buffer += block
        # A separator near the end of the buffer is judged once the lines below it are in.
        settled = len(buffer) - LOOKAHEAD if block else len(buffer)
        start = 0
        while (found := _NEXT.search(buffer, searched)) and found.start() < settled:
            searched = found.start() + 1
            if not too_large:
                fits = searched - start <= limits.MESSAGE_BYTES
                yield dropped + start, bytes(memoryview(buffer)[start:searched]) if fits else None
            start, too_large = searched, False
        searched = max(searched, settled)
        if not too_large and searched - start > limits.MESSAGE_BYTES:
            too_large = True
            yield dropped + start, None
        start = searched if too_large else start
        del buffer[:start]
        dropped, searched = dropped + start, searched - start
        if not block:
            if not too_large:
                yield dropped, bytes(buffer)
            return
