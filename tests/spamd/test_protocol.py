import io
import os
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbstore.spamd import protocol
from nbstore.spamd.protocol import Refusal, Request
from scripts.servers.spamd import request

LIMIT = 1000


def read(data, step=1 << 20):
    stream = io.BytesIO(data)
    return protocol.read_request(lambda size: stream.read(min(size, step)), LIMIT)


@given(st.binary(max_size=LIMIT), st.integers(1, 99))
def test_a_message_arrives_whole_however_the_request_is_cut_up(message, step):
    fields = {"user": "alice", "content-length": str(len(message))}
    data = request("PROCESS", message, "User: alice", "Unknown: ignored")
    assert read(data, step) == Request("PROCESS", (1, 5), fields, message)


@given(st.binary(min_size=1, max_size=50), st.data())
def test_a_request_that_ends_early_is_refused(message, data):
    whole = request("TELL", message)
    with pytest.raises(Refusal):
        read(whole[: data.draw(st.integers(1, len(whole) - 1))])


@pytest.mark.parametrize(
    "data",
    [
        b"CHECK SPAMC/1.5\nCONTENT-LENGTH:5\n\nhello",
        b"CHECK SPAMC/1.0\r\n\r\nhello",
        request("CHECK", b"hello") + b"\r\n",
        request("CHECK", zlib.compress(b"hello"), "Compress: zlib"),
    ],
)
def test_other_clients_habits_are_accepted(data):
    assert read(data).message == b"hello"


@pytest.mark.parametrize(
    "data", [request("CHECK", b"hello"), b"PING SPAMC/1.2\r\n", b"PING SPAMC/1.5\r\n\r\n"]
)
def test_a_client_need_not_close_its_side(data):
    pieces = [data]
    assert protocol.read_request(lambda _: pieces.pop(), LIMIT).verb.encode() == data.split()[0]


def test_a_client_that_says_nothing_is_no_error():
    assert read(b"") is None


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "not in spamd's protocol"),
        (request("DELETE", b""), "no command DELETE"),
        (request("CHECK", b"", "no colon"), "no colon"),
        (request("CHECK", b"", "X: " + "x" * protocol.HEAD_BYTES), "header is over"),
        (b"x" * 100_000, "header is over"),
        (request("CHECK", b"hello", "Content-length: 4"), "two values"),
        (request("PROCESS", b"hello") + b" world", "not as long"),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", "not a number"),
        ("CHECK SPAMC/1.5\r\nContent-length: ٣\r\n\r\nabc".encode(), "not a number"),
        (b"CHECK SPAMC/1.5\r\nContent-length: %b\r\n\r\n" % (b"9" * 5000), "not a number"),
        (request("CHECK", b"hello", "Compress: gzip"), "compression is unknown"),
        (request("CHECK", b"hello", "Compress: zlib"), "damaged"),
        (request("CHECK", zlib.compress(b"hello")[:-2], "Compress: zlib"), "damaged"),
        (request("CHECK", zlib.compress(b"hello") * 2, "Compress: zlib"), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_is_refused_with_its_cause(data, cause):
    with pytest.raises(Refusal, match=cause) as refused:
        read(data)
    assert refused.value.exit_code == os.EX_PROTOCOL


@pytest.mark.parametrize(
    "sent",
    [
        lambda message: request("CHECK", message),
        lambda message: b"CHECK SPAMC/1.0\r\n\r\n" + message,
        lambda message: request("CHECK", zlib.compress(message), "Compress: zlib"),
    ],
)
def test_the_size_limit_holds_however_the_message_is_sent(sent):
    assert read(sent(b"x" * LIMIT), 100).message == b"x" * LIMIT
    with pytest.raises(Refusal, match="--max-size"):
        read(sent(b"x" * (LIMIT + 1)), 100)


def test_replies_are_spelled_as_spamc_wants():
    assert protocol.reply(protocol.spam_field(9), body=b"abc") == (
        b"SPAMD/1.1 0 EX_OK\r\nSpam: True ; 9.0 / 5.0\r\nContent-length: 3\r\n\r\nabc"
    )
    assert protocol.spam_field(1e-9) == "Spam: False ; 0.0 / 5.0"


def test_an_error_has_no_length():
    assert protocol.error_reply(os.EX_TEMPFAIL) == b"SPAMD/1.0 75 EX_TEMPFAIL\r\n"
