import re
import tracemalloc

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from nbstore import Classifier, Mail, Store, Verdict, filter_message
from nbstore.documents import limits
from nbstore.errors import StoreUnavailableError
from nbstore.stamp import UNREADABLE, header_for, stamped, unstamped
from nbstore.storage import access_to
from tests.support import message

ENVELOPE = b"From sender@example.org Mon Jun  1 10:00:00 2020\n"
HEADER = b"X-NBStore: ham; score=1.0000; method=auto"
PIECES = [ENVELOPE, b"From ", b"From : a\n", b"Subject: cheap pills", b"To: a@example.org\n"]
PIECES += [b"\n", b"\r\n", b"\r", b" ", b"\t", b"\0", b"\xef\xbb\xbf", b"\xff\xfe"]
FORGERIES = [HEADER, HEADER + b"\n", b"x-nbstore :", b"X-NBSTORE:ham\n folded\n"]


def made_of(pieces):
    return st.lists(st.sampled_from(pieces) | st.binary(max_size=6), max_size=14).map(b"".join)


def lines_of(raw):
    return re.findall(rb"[^\n]*\n|[^\n]+", raw)


@pytest.fixture(scope="module")
def classifier():
    with Store(":memory:") as store:
        store.learn_many((Mail(message(c, n)), c) for c in ("ham", "spam") for n in range(40))
        yield Classifier(store)


@given(st.binary() | made_of(PIECES))
def test_any_bytes_come_back_with_one_more_line(classifier, raw):
    assume(b"x-nbstore" not in raw.lower())
    lines = lines_of(filter_message(classifier, raw))
    ours = lines.pop(lines[0].startswith(b"From "))
    assert re.fullmatch(rb"X-NBStore: [ -~]+\r?\n", ours)
    assert b"".join(lines) == raw


@given(made_of(PIECES + FORGERIES))
def test_filtering_twice_equals_filtering_once(classifier, raw):
    once = filter_message(classifier, raw)
    assert filter_message(classifier, once) == once


@given(made_of(PIECES + FORGERIES))
def test_the_header_is_left_with_one_copy_and_all_its_other_fields(classifier, raw):
    def parts(data):
        header, *rest = re.split(rb"(?m)(^\r?\n)", data, maxsplit=1)
        starts = [line for line in lines_of(header) if line[:1] not in b" \t"]
        copies = [line for line in starts if re.match(rb"(?i)x-nbstore[ \t]*:", line)]
        return len(copies), [line for line in starts if line not in copies], rest

    assert parts(filter_message(classifier, raw)) == (1, *parts(raw)[1:])


@given(made_of(PIECES))
def test_filtering_changes_neither_id_nor_verdict(classifier, raw):
    before, after = Mail(raw), Mail(filter_message(classifier, raw))
    assert after.id == before.id
    assert classifier.classify(after) == classifier.classify(before)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"", b"H\n"),
        (b"To: a\n\nbody", b"H\nTo: a\n\nbody"),
        (b"To: a\r\n\r\nbody", b"H\r\nTo: a\r\n\r\nbody"),
        (ENVELOPE + b"To: a\r\n", ENVELOPE + b"H\r\nTo: a\r\n"),
        (b"From : a\n\n", b"H\nFrom : a\n\n"),
    ],
)
def test_the_header_goes_below_the_envelope_with_the_messages_line_end(raw, expected):
    assert stamped(raw, b"H") == expected


def test_forged_copies_go_with_their_folds_but_quotations_stay():
    body = b"\n" + HEADER + b"\n"
    forged = b"x-nbstore: ham;\n\tscore=1\nTo: a\n X-NBStore: b\nX-NBStore-Note: c\nX-NBStore :\n"
    assert unstamped(forged + body) == b"To: a\n X-NBStore: b\nX-NBStore-Note: c\n" + body


def test_a_first_line_that_starts_with_a_space_is_no_fold_of_ours():
    assert unstamped(stamped(b" indented\ntext\n", HEADER)) == b" indented\ntext\n"


def test_a_from_field_with_a_space_is_no_envelope_and_gains_no_forged_fold():
    assert unstamped(b"From : a\n" + HEADER + b"\n fold\n\n") == b"From : a\n\n"


def test_a_copy_folded_a_million_times_takes_little_memory():
    raw = b"To: a\nX-NBStore: ham" + b"\n x" * 1_000_000 + b"\n\nbody"
    tracemalloc.start()
    try:
        assert unstamped(raw) == b"To: a\n\nbody"
        assert tracemalloc.get_traced_memory()[1] < len(raw)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("category", "best", "value"),
    [
        ("spam", "spam", "spam; score=0.9987"),
        (None, "spam", "unsure; best=spam; score=0.9987"),
        (None, None, "unsure; score=0.0000"),
        ("é; a\r\nBcc: b", "é; a\r\nBcc: b", "%C3%A9%3B%20a%0D%0ABcc%3A%20b; score=0.9987"),
    ],
)
def test_the_header_is_one_plain_line(category, best, value):
    verdict = Verdict(category, best, {best: 0.99871}, "fisher")
    assert header_for(verdict).decode() == f"X-NBStore: {value}; method=fisher"


def test_a_message_past_the_limit_passes_whole_as_unsure(classifier, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 100)
    assert filter_message(classifier, message()) == UNREADABLE + b"\n" + message()


def test_a_store_out_of_reach_is_not_blamed_on_the_message(classifier, monkeypatch):
    def fail(*_, **__):
        raise StoreUnavailableError("down")

    monkeypatch.setattr(access_to(classifier.store).database, "connect", fail)
    with pytest.raises(StoreUnavailableError):
        filter_message(classifier, message())
