import io
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbstore.documents import limits
from nbstore.sources import mbox
from tests.support import message

ENVELOPE = b"From sender@example.org Mon Jun  1 10:00:00 2020\n"
# As long as each part of a separator may be.
LONGEST = b"From %b Mon, %b0:00%b\r\n%b:" % (b"a" * 299, b"b" * 20, b"c" * 100, b"N" * 200)
PIECES = [
    ENVELOPE,
    LONGEST,
    b"From -\n",
    b"From ",
    b">From ",
    b"To: a\n",
    b"\n",
    b"\r\n",
    b"x" * 700,
]

mailboxes = st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=40).map(
    lambda pieces: ENVELOPE + b"Subject: first\n" + b"".join(pieces)
)


def split(data, *block_size):
    stream = io.BytesIO(data)
    head = stream.read(mbox.LOOKAHEAD)
    assert mbox.is_mbox(head)
    found = list(mbox.split(stream, head, *block_size))
    assert all(data.startswith(message, at) for at, message in found if message)
    return [message for _, message in found]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    "envelope",
    [
        ENVELOPE,
        b"From - Mon Jun 01 10:00:00 2020\n",
        b"From 1668@xxx Mon Jun 01 10:00:00 +0000 2020\n",
        b"From MAILER-DAEMON\n",
        b"From sender@example.org\n",
    ],
)
def test_each_writers_envelope_starts_a_message(envelope, newline):
    messages = [(envelope + message("ham", n) + b"\n").replace(b"\n", newline) for n in range(9)]
    assert split(b"".join(messages)) == messages


@pytest.mark.parametrize(
    "line",
    [
        b"From here on we meet at ten.\nNote: bring the budget\n",
        b"From Mon 9:00 until noon\nthe office is closed\n",
        b">" + ENVELOPE + b"Subject: quoted\n",
        b"From: sender@example.org\nSubject: forwarded\n",
    ],
)
def test_a_body_line_that_starts_with_from_does_not(line):
    whole = ENVELOPE + message(body=b"Hello\n\n" + line)
    assert split(whole) == [whole]


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"\n\n", b"\xef\xbb\xbf\r\n"])
def test_a_bom_or_empty_lines_stay_with_the_first_message(start):
    one = ENVELOPE + message()
    assert split(start + one + one) == [start + one, one]


@pytest.mark.parametrize("head", [b"", message(), b"From the desk of the editor\n\nHello\n"])
def test_other_files_are_no_mbox(head):
    assert not mbox.is_mbox(head)


@given(mailboxes, st.integers(1, 3000))
def test_the_pieces_join_to_the_input_whatever_the_block_size(data, block_size):
    pieces = split(data)
    assert b"".join(pieces) == data
    assert all(piece.startswith(b"From ") for piece in pieces)
    assert split(data, block_size) == pieces


def test_the_longest_separator_is_found_across_any_block_boundary():
    first, second = ENVELOPE + message(body="x" * 3000 + "\n"), LONGEST + b" value\n" * 200
    assert split(first + second, 1) == [first, second]


@given(mailboxes, st.integers(1, 3000), st.integers(1, 3000))
def test_only_messages_past_the_limit_are_left_out(data, block_size, limit):
    expected = [piece if len(piece) <= limit else None for piece in split(data)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "MESSAGE_BYTES", limit)
        assert split(data, block_size) == expected


def test_a_message_past_the_limit_is_not_held_in_memory(monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 100_000)
    small = ENVELOPE + message()
    data = small + ENVELOPE + message(body="word " * 2_000_000 + "\n") + small
    tracemalloc.start()
    try:
        assert split(data, 50_000) == [small, None, small]
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
