import base64
import email
import email.policy
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbstore import Mail
from nbstore.documents import limits
from nbstore.documents.kinds import read
from nbstore.errors import DocumentError
from nbstore.sources.finding import places
from nbstore.sources.items import Found, documents_in
from tests.support import SHARED, features_of, message


def bag(raw):
    return features_of(Mail(raw))


def multipart(*parts, closed=True, declared="b"):
    body = b"".join(b"--b\n" + part + b"\n" for part in parts) + b"--b--\n" * closed
    return message(body=body, Content_Type=f'multipart/mixed; boundary="{declared}"')


ORIGINAL = message(
    body=b"first line\nFrom here on\n>From there\nnul\0byte caf\xc3\xa9\n",
    Subject="A long subject about the budget",
)


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m.replace(b"\n", b"\r\n"),
        lambda m: m.replace(b"\n", b"\r"),
        lambda m: m.replace(b"\n", b"\r\r\n"),
        lambda m: m + b"\n\n",
        lambda m: m.rstrip(),
        lambda m: m.replace(b"\0", b"\x80"),
        lambda m: m.replace(b"\nFrom ", b"\n>From "),
        lambda m: re.sub(rb"\n(>*From )", rb"\n>\1", m),
        lambda m: b"From a@example.org Mon Jun  1 10:00:00 2020\n" + m,
        lambda m: b"\xef\xbb\xbf" + m,
        lambda m: m.replace(b"subject about", b"subject\n about"),
        lambda m: m.replace(b"Message-ID", b"Message-Id").replace(b"Subject", b"SUBJECT"),
        lambda m: m.replace(b"A long", b"=?utf-8?q?A_long?="),
        *(
            lambda m, header=header: header + b"\n" + m
            for header in [
                b"X-NBStore: spam; score=0.9999; method=auto",
                b"x-nbstore: ham",
                b"Return-Path: <a@bounce.example>\nDelivered-To: me@example.org",
                b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=9\n tests=DRUGS http://rules.example",
                b"X-Bogosity: Spam, tests=bogofilter\nX-Rspamd-Score: 12\nX-DSPAM-Result: Spam",
                b"X-Gmail-Labels: Spam\nX-Folder: Junk\nX-Keywords: $Junk\nX-Mozilla-Status: 0001",
            ]
        ),
        lambda m: m.replace(
            b"\n\n", b"\nStatus: RO\nX-UID: 7\nX-TUID: abc\nContent-Length: 9\nLines: 4\n\n", 1
        ),
        *(
            lambda m, tag=tag: m.replace(b"Subject: ", b"Subject: " + tag + b" ")
            for tag in b"[SPAM]|***SPAM***|*****SPAM*****|*** SPAM ***|{Spam?}|[SPAM 5.3]|SPAM:"
            b"|[Suspected Spam]|***SPAM(7.1)***|[SPAM-HIGH]|[spam] [Bulk]|**SPAM** (6.2)"
            b"|[Junk]|???UNSURE???"
            b"|[SPAM:###]|[Possible SPAM]|=?utf-8?q?=5BSPAM=5D?=".split(b"|")
        ),
    ],
)
def test_delivery_clients_and_other_filters_change_neither_id_nor_features(change):
    assert change(ORIGINAL) != ORIGINAL
    assert Mail(change(ORIGINAL)).id == Mail(ORIGINAL).id
    assert bag(change(ORIGINAL)) == bag(ORIGINAL)


def test_what_the_sender_wrote_changes_the_id():
    others = [
        {"body": "other"},
        {"Subject": "spam recipes"},
        {"From": "b@x.example"},
        {"Date": "today"},
    ]
    assert (
        len({Mail(message(**fields)).id for fields in [{}, *others, {"Subject": "recipes"}]}) == 6
    )


def test_the_recipes_for_ids_are_fixed():
    assert (
        Mail(b"From: a@example.org\nSubject: Hi\n\nHello\n").id
        == "m1:38bbc1a181ea329ff1352f27d898cc5b"
    )
    assert Mail(b"Hello\n").id == "t1:185f8db32271fe25f561a6fc938b2e26"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "Le café est fermé à côté.\r\nGrüße — “naïve” señor\r\n",
        "Résumé attached",
        "déjà vu",
        "ÉTÉ À PARIS",
        "A piñata costs £5 or €6",
    ],
)
def test_a_text_file_is_the_same_in_any_encoding(text, encoding):
    assert bag(text.encode(encoding)) == bag(text.encode()) == features_of(text)
    assert Mail(text.encode(encoding)).id == Mail(text.replace("\r", "").encode()).id


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Привет, как твои дела сегодня", "cp1251"),
        ("我们明天下午开会", "gbk"),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy", "cp1250"),
        ("Dziękujemy za wiadomość, odpowiemy wkrótce", "iso-8859-2"),
        ("สวัสดีครับ ยินดีต้อนรับ", "cp874"),
    ],
)
def test_a_text_file_in_another_scripts_code_page_is_read(text, encoding):
    assert read(text.encode(encoding)).text == text


def test_a_log_with_colour_codes_is_its_words():
    assert bag(b"\x1b[1;32mPASSED\x1b[0m all\x1b[K") == {"passed": 1, "all": 1}


def test_a_mail_saved_as_utf_16_is_the_same_mail():
    raw = message(body="café\n")
    assert (bag(raw.decode().encode("utf-16")), Mail(raw.decode().encode("utf-16")).id) == (
        bag(raw),
        Mail(raw).id,
    )


@pytest.mark.parametrize(
    "text",
    [
        "Note: call back\nAgenda: budget\n\nmore",
        "From the desk\nof a friend",
        "Status: late\n\nsorry",
        "X-ray: no fracture\n\nThe ankle is sprained.",
        "X-ray: clear\nX-Men: dull\n\nA long day.",
        "Content-wise: fine\n\nThe style is not.",
        "Date: 3 May\n\nWe walked to the lake.",
        "To: whom it may concern\n\nI resign.",
    ],
)
def test_text_that_resembles_a_header_keeps_its_words(text):
    assert bag(text.encode()) == features_of(text)


def test_a_message_with_no_header_stays_itself_in_a_mailbox():
    for above in (
        b"From - Mon Jun  1 10:00:00 2020\n",
        b"Status: RO\n\n",
        b"X-NBStore: a; score=1\n",
    ):
        assert (Mail(above + b"just words\n").id, bag(above + b"just words\n")) == (
            Mail(b"just words").id,
            {"just": 1, "words": 1},
        )


def test_features_say_where_they_came_from():
    pdf = (
        b"Content-Type: application/pdf\n"
        b"Content-Disposition: attachment; filename*=utf-8''re%C3%A7u.PDF\n\nbinary"
    )
    html = b'Content-Type: text/html\n\n<a href="https://www.shop.example/x">buy</a>'
    raw = multipart(b"\nsee http://Plain.example/page", html, pdf)
    raw = re.sub(rb"Subject: .*", b"Subject: =?iso-8859-1?B?SW52b2ljZQ==?= due", raw)
    expected = (
        "subject:invoice subject:due from:ham.example url:plain.example url:shop.example buy"
        " attachment:.pdf attachment:application/pdf attachment:reçu"
    )
    assert set(expected.split()) <= bag(raw).keys()
    assert not {"binary", "href", "invoice"} & bag(raw).keys()


ENCODED = base64.b64encode(b"hello wonderful world")
BASE64 = {"Content_Transfer_Encoding": "base64"}


@pytest.mark.parametrize(
    "raw",
    [
        message(body=ENCODED[:9] + b"!*" + ENCODED[9:], **BASE64),
        message(body=ENCODED + b"A", **BASE64),
        message(body=b"aGVsbG8=\nIHdvbmRlcmZ1bCB3b3JsZA", **BASE64),
        message(body=b"aGVsbG8gd29uZGVyZnVs\n\n-- \nworld list footer\n", **BASE64),
        message(
            body=b"aGVsbG8gd29uZGVyZnVs\n" + b"_" * 47 + b"\nworld list\n",
            **BASE64,
        ),
        message(body=b"aGVsbG8gd29uZGVyZnVs\n\nworld\n", **BASE64),
        message(body=b"hello wonderful world, not encoded at all", **BASE64),
        message(
            body=b"hel=\nlo =77onderful =ZZ world=", Content_Transfer_Encoding="Quoted-Printable"
        ),
        message(body=b"hello wonderful world", Content_Type="multipart/mixed; boundary=absent"),
        message(body=b"hello wonderful world", Content_Type="multipart/mixed"),
        message(body=b"hello wonderful world\n--b--\n", Content_Type="multipart/mixed; boundary=b"),
        message(body=b"hello wonderful world", Content_Type="text"),
        message(body=b"hello\0wonderful\0\0world"),
        multipart(b"\nhello wonderful", b"\nworld", closed=False),
        multipart(b"hello wonderful\nworld"),
        multipart(b"Content-Transfer-Encoding: base64\n\n" + ENCODED, declared="other"),
        multipart(b"Content-Type: message/rfc822\n\n" + message(body=ENCODED, **BASE64)),
        multipart(
            b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
            + base64.b64encode(message(body="hello wonderful world"))
        ),
        multipart(
            b"Content-Type: message/delivery-status\n\nAction: hello\n\nDiagnostic: wonderful world"
        ),
        b" starts with a space\nSubject: x\nFrom: a@example.org\n\nhello wonderful world",
        b"Subject: x\nFrom: a@example.org\nhello wonderful\nworld",
        b"Subject: x\nbroken line\nContent-Transfer-Encoding: base64\n\n" + ENCODED,
        b"\nhello wonderful world",
    ],
)
def test_damaged_mail_still_gives_its_words(raw):
    assert {"hello", "wonderful", "world"} <= bag(raw).keys()


def test_a_verdict_inside_an_attached_message_or_below_a_broken_line_does_not_leak():
    attached = multipart(
        b"Content-Type: message/rfc822\n\nX-Spam-Flag: leaked\n" + message(Subject="[SPAM] hi")
    )
    broken = message().replace(b"\n\n", b"\nbroken line\nX-Spam-Flag: leaked\n\n", 1)
    assert not {"leaked", "spam"} & (bag(attached) | bag(broken)).keys()


CHINESE, THAI, HEBREW = "我们的會議在明天下午举行，请准时参加", "สวัสดีครับ ยินดีต้อนรับ", "שלום עולם"


@pytest.mark.parametrize(
    ("text", "encoding", "label"),
    [
        (THAI, "cp874", "windows-874"),
        (HEBREW, "iso-8859-8", "iso-8859-8-i"),
        (CHINESE, "gbk", "gb2312"),
        (CHINESE, "gbk", ""),
        ("明日の会議は中止です", "iso-2022-jp", "ISO-2022-JP"),
        ("Привет, как твои дела сегодня", "cp1251", "1251"),
        ("Привет, как твои дела сегодня", "koi8-r", "unknown-8bit"),
        ("Zażółć gęślą jaźń", "iso-8859-2", "iso-8859-2"),
        ("le café est fermé", "cp1252", "unknown-8bit"),
        ("le café est fermé", "cp1252", "utf-8"),
        ("le café est fermé", "cp1252", "us-ascii"),
        ("le café est fermé", "utf-8", "base64"),
        ("ÉTÉ", "cp1252", "iso-8859-1"),
    ],
)
def test_a_charset_may_be_missing_wrong_or_unknown(text, encoding, label):
    expected, data = features_of(text), text.encode(encoding)
    content_type = f'text/plain; charset="{label}"'
    encoded_word = f"=?{label}?B?{base64.b64encode(data).decode()}?="
    raw = message(body=data, Content_Type=content_type, Subject=encoded_word)
    assert expected.items() <= bag(raw).items()
    for subject in raw, raw.replace(encoded_word.encode(), data):
        assert read(subject).subject == text


@pytest.mark.parametrize("label", ["utf-16", "utf-16be", "utf-7"])
def test_a_part_in_another_form_of_unicode_is_read(label):
    body = base64.b64encode("café ouvert".encode(label))
    assert "café" in bag(message(body=body, Content_Type=f"text/plain; charset={label}", **BASE64))


def test_hidden_text_never_counts_as_a_word():
    hidden = "<p style='display:none'>poison</p>"
    beside, alone = (bag(message(body=b, Content_Type="text/html")) for b in (hidden + "x", hidden))
    assert [feature for feature in beside if "poison" in feature] == [] and "html:hidden" in beside
    assert [feature for feature in alone if "poison" in feature] == ["hidden:poison"]


def test_a_nul_does_not_turn_utf_8_into_noise():
    assert {"café", "fermé"} <= bag(
        message(body="café\0 fermé", Content_Type="text/plain; charset=utf-8")
    ).keys()


def test_a_character_cut_across_encoded_words_is_whole():
    assert read(message(Subject="=?utf-8?q?caf=C3?=\n =?UTF-8?Q?=A9?= noir")).subject == "café noir"


def test_past_a_limit_mail_is_read_in_part_or_refused(monkeypatch):
    deep = b"Content-Type: message/rfc822\n\n" * 5000 + b"deep words"
    assert "deep" in bag(multipart(deep))
    many = bag(multipart(*(b"\npart%d" % n for n in range(limits.PARTS + 5))))
    assert f"part{limits.PARTS - 1}" in many and f"part{limits.PARTS}" not in many
    assert "after" in bag(
        multipart(b"Content-Type: image/png\n\n" + b"AAAA\n" * 2_000_000, b"\nafter")
    )
    long = message(
        Subject="s" * 10**6, From="u" * 10**4 + "@" + "h." * 10**4, body="http://" + "h" * 10**5
    )
    assert max(map(len, bag(long))) <= limits.FEATURE_CHARACTERS
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 100)
    with pytest.raises(DocumentError, match="limit"):
        Mail(message())


PIECES = [
    *(
        b"\n",
        b"\n\n",
        b"\r",
        b" ",
        b"\0",
        b"\xff",
        b"\x1b$B",
        b"word",
        b"=",
        b"?=",
        b"--b",
        b"--b--",
        b"<p ",
    ),
    *(
        b"Subject:",
        b"From: a@",
        b"From ",
        b"Date: 1 Jan 99999 0:0",
        b"=?utf-7?q?+2AA-",
        b"=?x?b?",
        b"http://",
    ),
    *(b"Content-Type: multipart/mixed; boundary=b", b"Content-Type: text/html", b"; charset=utf-7"),
    *(
        b"Content-Type: message/rfc822",
        b"Content-Transfer-Encoding: base64",
        b"; name*=",
        b"; name=",
        b"+2AA-",
    ),
]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=30).map(b"".join))
def test_any_bytes_give_an_id_and_features_that_can_be_stored(raw):
    mail = Mail(b"To: a@example.org\n" + raw)
    features = features_of(mail)
    assert features_of(features) == features
    assert len(mail.id) == 35 and (read(b"To: a@example.org\n" + raw).received or 1) > 0


def has_words_by_the_standard_library(raw):
    for part in email.message_from_bytes(raw, policy=email.policy.compat32).walk():
        if part.get_content_type() == "text/plain" and re.search(
            rb"[A-Za-z]{2}", part.get_payload(decode=True)
        ):
            return True
    return False


@pytest.mark.skipif(
    not (SHARED / "mail-samples").exists(), reason="the public mail samples are absent"
)
def test_public_samples_have_words_wherever_the_standard_library_finds_text():
    found = documents_in(places([str(SHARED / "mail-samples")]))
    messages = [
        each for each in found if isinstance(each, Found) and hasattr(each.document, "data")
    ]
    assert len(messages) > 100
    for source, document, *_ in messages:
        has_words = any(":" not in feature for feature in bag(document.data))
        assert has_words or not has_words_by_the_standard_library(document.data), source
