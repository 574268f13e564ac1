"""Mail gives the words and addresses that its reader sees."""

import base64
from urllib.parse import quote

import pytest

from nbstore import Mail
from nbstore.documents.words import words
from tests.support import features_of, message

SHOP = "https://shop.example.org/garden/tools?a=1"


def bag(raw):
    return features_of(Mail(raw))


def words_of(raw):
    return {feature for feature in bag(raw) if ":" not in feature}


def multipart(kind, *parts, **headers):
    body = b"".join(b"--b\nContent-Type: %b\n\n%b\n" % part for part in parts) + b"--b--\n"
    return message(body=body, Content_Type=f"multipart/{kind}; boundary=b", **headers)


@pytest.mark.parametrize(
    "sender, address, name",
    [
        ("Pat Lee <pat@mail.example>", "pat@mail.example", "fits"),
        ('"pay@bank.example" <x9@mail.example>', "x9@mail.example", "another address"),
        ("pay@bank.example <x9@mail.example>", "x9@mail.example", "another address"),
        ("x9@mail.example (pay@bank.example)", "x9@mail.example", "another address"),
        ("=?utf-8?q?<pay@bank.example>?= <x9@mail.example>", "x9@mail.example", "another address"),
        ('"Lee, <Pat>" <d\'arcy+x@mail.example>', "d'arcy+x@mail.example", "differs"),
        ("Søren@BÜCHER.example", "søren@bücher.example", "none"),
    ],
)
def test_the_sender_is_found_by_the_grammar_of_addresses(sender, address, name):
    found = bag(message(From=sender))
    assert [f for f in found if f.startswith("from:") and "@" in f] == [f"from:{address}"]
    assert f"from-name:{name}" in found


@pytest.mark.parametrize(
    "parts",
    [
        [(b"text/plain", b"unseen"), (b"text/html", b"<p>seen")],
        [(b"text/html", b"<p>seen"), (b"text/plain", b"unseen")],
        [(b"text/plain", b"unseen"), (b"text/plain", b"seen")],
        [(b"text/plain", b"seen"), (b"text/html", b" ")],
        [(b"text/plain", b"seen"), (b"text/x-amp-html", b"<!doctype html><p>unseen")],
        [(b"text/x-amp-html", b"<!doctype html><div style='padding:0'>seen")],
        [(b"text/html", b"seen"), (b"text/watch-html", b"unseen"), (b"text/x-other", b"unseen")],
    ],
)
def test_only_the_alternative_that_is_shown_is_read(parts):
    assert words_of(multipart("alternative", *parts)) == {"seen"}


def test_an_invitation_gives_what_it_says():
    event = (
        b"BEGIN:VEVENT\nUID:7f3a\nSUMMARY;LANGUAGE=de:Gr\xc3\n \xbcn\n"
        b'DESCRIPTION;ALTREP="cid:x":tea\\nand\\, bis\n\tcuits\nEND:VEVENT'
    )
    raw = multipart(
        "alternative", (b"text/html", b"come"), (b"text/calendar; charset=utf-8", event)
    )
    assert words_of(raw) == {"come", "grün", "tea", "and", "biscuits"}


@pytest.mark.parametrize("delsp, expected", [("Yes", "gartenhaus ist"), ("no", "garten haus ist")])
def test_flowed_text_is_joined_as_it_asks(delsp, expected):
    declared = f"text/plain; format=flowed; DelSp={delsp}"
    raw = message(body="> Garten \n> haus  \n> ist\n-- \n", Content_Type=declared)
    assert words_of(raw) == set(expected.split())


@pytest.mark.parametrize(
    "wrapped",
    [
        f"https://nam12.safelinks.protection.outlook.com/?url={quote(SHOP, '')}&data=05%7Cx&r=0",
        f"https://urldefense.com/v3/__{SHOP}__;!!Abc123$",
        "https://urldefense.proofpoint.com/v2/url"
        "?u=https-3A__shop.example.org_garden_tools-3Fa-3D1&d=x",
        f"https://linkprotect.cudasvc.com/url?a={quote(SHOP, '')}&c=E,1,x",
        "https://www.google.com/url"
        f"?q={quote(f'https://urldefense.com/v3/__{SHOP}__;!x$', '')}&sa=D",
    ],
)
@pytest.mark.parametrize("form, kind", [("see <{}>", "plain"), ("<a href='{}'>see</a>", "html")])
def test_a_link_that_a_provider_has_wrapped_is_the_link(wrapped, form, kind):
    one, other = (
        message(body=form.format(u), Content_Type=f"text/{kind}") for u in (wrapped, SHOP)
    )
    assert bag(one) == bag(other)


def test_a_stranger_cannot_hide_behind_a_wrapped_link():
    found = bag(message(body=f"http://evil.example/?url={quote(SHOP, '')}"))
    assert {"url:evil.example", "url:shop.example.org"} <= found.keys() and "2fshop" not in found


@pytest.mark.parametrize("quoting", ["", "> "])
def test_armour_is_no_words(quoting):
    block = base64.encodebytes(bytes(range(256))).decode() + "=Ab3d\n-----END PGP SIGNATURE-----"
    text = f"-----BEGIN PGP SIGNED MESSAGE-----\n\nhello\n-----BEGIN PGP SIGNATURE-----\n\n{block}"
    raw = message(body=quoting + text.replace("\n", "\n" + quoting) + "\nbye")
    assert " ".join(sorted(words_of(raw))) == "begin bye end hello message pgp signature signed"


def test_an_attached_eml_is_read_whatever_its_type():
    attached = base64.encodebytes(message(body="voucher", Subject="claim"))
    header = b'application/octet-stream; name="Fwd.EML"\nContent-Transfer-Encoding: base64'
    assert words_of(multipart("mixed", (header, attached))) == {"claim", "voucher"}


def test_each_emoji_is_a_word():
    assert words("sale🔥🔥now ❤\ufe0f 👍🏽 ─") == ["sale", "🔥", "🔥", "now", "❤", "👍"]


def test_stray_marks_do_not_disguise_a_word_and_real_ones_stay():
    assert words("fr\u0336e\u064be\u0365 cafe\u0301 हिन्दी") == ["free", "café", "हिन्दी"]


@pytest.mark.parametrize("kind", [b"message/rfc822", b"text/plain"])
def test_mail_that_spamassassin_wrapped_is_the_original(kind):
    original, report = message("spam"), (b"text/plain", b"BAYES_99")
    wrapped = multipart(
        "mixed", report, (kind + b"; x-spam-type=original", original), X_Spam_Flag="YES"
    )
    assert (Mail(wrapped).id, bag(wrapped)) == (Mail(original).id, bag(original))
    assert "bayes" in bag(wrapped.replace(b"Flag: YES", b"Flag: NO"))
