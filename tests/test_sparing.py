"""Mail from people the user has written to, or allows, is never called spam."""

import io

import pytest

from nbstore import Classifier, Mail, NBStoreError, Store, filter_message, import_folders
from scripts.servers.spamd import Served, request
from tests.support import message, nbstore, nbstore_json
from tests.watching.users import MaildirUser, train


def offer(sender, **headers):
    return message("spam", From=sender, **headers)


def is_spam(store, raw):
    return Classifier(store).classify(Mail(raw)).category == "spam"


@pytest.fixture
def home(store, tmp_path):
    train(store)
    user = MaildirUser(tmp_path / "Maildir")
    for number, headers in enumerate(
        [
            {"To": "\"O'Neil, Pat\" <pat.o'neil@bank.example>", "Cc": "Zoë <zoë@example.net>"},
            {"To": "me@example.org"},
            {"To": "robot@spam.example", "Auto_Submitted": "auto-replied"},
        ]
    ):
        user.deliver(message("ham", number, From="me@example.org", **headers), "Sent", "S")
    import_folders(store, user.root)
    store.configure(allow="Example.COM, lee@shop.example")
    return user


@pytest.mark.parametrize(
    "sender",
    ["Pat.O'Neil@bank.example", "zoë@example.net", "a@mail.example.com", "lee@shop.example"],
)
def test_these_are_spared_and_keep_their_scores(store, home, sender):
    verdict = Classifier(store).classify(Mail(offer(sender)))
    assert (verdict.category, verdict.best, verdict.score > 0.96) == (None, "spam", True)
    assert sender.lower() in verdict.reason


@pytest.mark.parametrize(
    "raw",
    [
        offer("me@example.org"),
        offer("robot@spam.example"),
        offer("other@shop.example"),
        offer("a@notexample.com"),
        offer('"lee@shop.example" <a@spam.example>'),
        offer("a@spam.example (lee@shop.example)"),
        offer("lee@shop.example, a@spam.example"),
        offer("lee@shop.example", Authentication_Results="mx; spf=pass; DMARC=fail"),
    ],
    ids=range(8),
)
def test_these_are_not(store, home, raw):
    assert is_spam(store, raw)


def test_every_interface_spares_and_says_why(store, db, home, tmp_path):
    raw, path = offer("zoë@example.net"), tmp_path / "answer.eml"
    path.write_bytes(raw)
    assert nbstore_json("classify", path, "--db", db)["spared"] == "correspondent"
    assert b"you have written to" in nbstore("classify", "--explain", path, "--db", db).stdout
    header = filter_message(Classifier(store, "fisher"), raw).partition(b"\n")[0]
    assert header.startswith(b"X-NBStore: unsure;") and header.endswith(b"reason=correspondent")
    with Served(tmp_path / "log", "--db", db, "--socket", tmp_path / "s") as server:
        report = server.ask(request("REPORT", raw))
    assert b"Spam: False" in report and b"you have written to" in report


def test_junking_ends_the_protection_and_both_travel_in_a_dump(store, home):
    store.learn(Mail(offer("zoë@example.net")), "spam")
    import_folders(store, home.root)
    store.dump(dump := io.BytesIO())
    with Store(":memory:") as other:
        other.load(dump.getvalue().splitlines())
        for each in store, other:
            assert is_spam(each, offer("zoë@example.net"))
            assert not is_spam(each, offer("pat.o'neil@bank.example"))


def test_a_spared_senders_mail_is_never_weak_spam(store, home):
    home.deliver(offer("lee@shop.example"), "Junk")
    home.deliver(offer("news@club.example"), "Junk")
    assert import_folders(store, home.root).learned == 1
    store.configure(allow="club.example")
    assert store.categories()["spam"] == 40 and store.check().ok


def test_allow_takes_only_addresses_and_domains(store):
    with pytest.raises(NBStoreError, match="addresses and domains"):
        store.configure(allow="Pat Smith")
