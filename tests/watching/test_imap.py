"""How IMAP servers really behave, with Dovecot as the server."""

import logging
from contextlib import contextmanager

import pytest
from imapclient import IMAPClient

from nbstore import Mail, NBStoreError, Watcher
from nbstore.watching import watcher
from nbstore.watching.imap import mailbox as imap
from nbstore.watching.imap.login import Address, Login, said
from nbstore.watching.imap.mailbox import IMAP
from nbstore.watching.mailbox import MailboxUnavailableError
from scripts.servers.dovecot import Dovecot
from tests.support import message, views
from tests.watching.users import IMAPUser, MaildirUser, label_of, puzzling, running, train, until

pytestmark = pytest.mark.parametrize("kind, backend", [("imap", "sqlite")])


@contextmanager
def user_of(*settings, **more):
    with Dovecot(*settings, **more) as server:
        someone = IMAPUser(server)
        yield someone
        someone.client.shutdown()


@pytest.fixture
def mailbox(user):
    opened = IMAP(Login(user.mailbox, user.server.password, False, user.server.ca_file))
    opened.folders(polling=True)
    yield opened
    opened.disconnect()


def test_nothing_is_marked_as_read_and_a_new_junk_is_subscribed(watched, user):
    user.deliver(message("spam")), user.deliver(message("ham"))
    user.catch_up(watched)
    for folder in "INBOX", "Junk":
        assert user.client.folder_status(folder, ["UNSEEN"]) == {b"UNSEEN": 1}
    assert [name for _, _, name in user.client.list_sub_folders()] == ["Junk"]


def test_idle_alone_finds_new_mail(watched, user, monkeypatch):
    monkeypatch.setattr(watcher, "POLL_SECONDS", 3600)
    with running(user, watched):
        for number in range(3):
            raw = user.deliver(message("spam", number))
            until(lambda raw=raw: user.where(raw) == ["Junk"])


@pytest.mark.parametrize("moment", ["select_folder", "idle"])
def test_mail_that_arrives_just_before_idle_is_noticed(user, mailbox, monkeypatch, moment):
    mailbox.look("INBOX", "", polling=True)
    original, checks = getattr(mailbox._client, moment), iter(range(200))

    def just_after_a_delivery(*arguments, **more):
        monkeypatch.setattr(mailbox._client, moment, original)
        user.deliver(message("spam"))
        return original(*arguments, **more)

    monkeypatch.setattr(mailbox._client, moment, just_after_a_delivery)
    mailbox.wait(lambda: next(checks) < 0)
    assert len(mailbox.look("INBOX", "", polling=False).present) == 1


def test_a_server_that_says_bye_during_idle_is_noticed(store, user):
    with user_of() as someone:
        server = someone.server
        mailbox = IMAP(Login(someone.mailbox, server.password, False, server.ca_file))
        mailbox.folders(polling=True)
        cursor = mailbox.look("INBOX", "", polling=True).cursor
        checks = iter([False, False, None, *[False] * 100])
        with pytest.raises(MailboxUnavailableError):
            mailbox.wait(lambda: next(checks) is None and server.stop())
            mailbox.look("INBOX", cursor, polling=False)
        mailbox.disconnect()


def test_a_message_that_has_just_vanished_is_passed_over(user, mailbox):
    gone, stays = user.deliver(puzzling(1)), user.deliver(puzzling(2))
    keys = dict.fromkeys(mailbox.look("INBOX", "", polling=True).present, 100)
    user.delete(gone, "INBOX")
    assert [Mail(fetched.raw).id for fetched in mailbox.fetch("INBOX", keys)] == [Mail(stays).id]


def test_imaplibs_responses_do_not_pile_up(user, mailbox):
    cursor, sizes = "", []
    for number in range(6):
        user.deliver(puzzling(number))
        cursor, present, *_ = mailbox.look("INBOX", cursor, polling=False)
        mailbox.move("INBOX", present, "Junk")
        sizes.append(sum(map(len, mailbox._client._imap.untagged_responses.values())))
    assert sizes[-1] <= sizes[1]


def test_a_new_uidvalidity_neither_teaches_nor_moves(watched, user):
    rescued, _ = user.deliver(message("spam", 1)), user.deliver(message("spam", 2))
    user.catch_up(watched)
    user.move(rescued, "Junk", "INBOX")
    user.catch_up(watched)
    before = views(watched), user.contents(), user.client.folder_status("Junk", ["UIDVALIDITY"])
    user.client.logout()
    for path in [*user.root.rglob("dovecot-uidlist"), *user.root.rglob("dovecot*.index*")]:
        path.unlink()
    user.connect()
    assert user.client.folder_status("Junk", ["UIDVALIDITY"]) != before[2]
    assert user.catch_up(watched) == []
    assert (views(watched), user.contents()) == before[:2]


def test_crlf_and_nul_leave_a_message_the_one_that_an_import_knows(store, user):
    raw = message("spam", body=b"cheap\0pills\n")
    file = user.root / "cur" / "1.M1.host:2,S"
    file.write_bytes(raw)
    user.server.give(file)
    user.catch_up(store)
    assert label_of(store, raw) == ("ham", "weak")


def test_marked_folders_a_prefix_and_all_mail(store, user):
    settings = r"""
    namespace inbox {
      prefix = INBOX.
      mailbox Unwanted {
        special_use = \Junk
        auto = create
      }
      mailbox Gone {
        special_use = \Trash
        auto = create
      }
      mailbox Everything {
        special_use = \All
        auto = create
      }
    }
    """
    train(store, ("ham", "spam", "travel"))
    store.configure({"folder.travel": "travel"})
    with user_of(settings) as someone:
        someone.create("INBOX/Junk")
        someone.catch_up(store)
        spam, travel = someone.deliver(message("spam")), someone.deliver(message("travel"))
        someone.copy(spam, "INBOX", "INBOX/Everything")
        someone.catch_up(store)
        assert someone.where(spam) == ["INBOX/Everything", "INBOX/Unwanted"]
        assert someone.where(travel) == ["INBOX/travel"]
        someone.move(spam, "INBOX/Unwanted", "INBOX")
        someone.move(travel, "INBOX/travel", "INBOX/Gone")
        someone.catch_up(store)
    assert (label_of(store, spam), label_of(store, travel)) == (("ham", "correction"), None)


def test_a_server_without_idle_or_condstore(store, user, monkeypatch):
    monkeypatch.setattr(imap, "_SWEEP_SECONDS", 2)
    train(store)
    with user_of("imap_capability = IMAP4rev1 MOVE") as someone:
        ham = someone.deliver(message("ham"))
        with running(someone, store) as decisions:
            spam = someone.deliver(message("spam"))
            until(lambda: someone.where(spam) == ["Junk"])
            someone.flag(ham, "INBOX", "F")
            until(lambda: label_of(store, ham))
    assert [decision.action for decision in decisions] == ["move", "learn"]


def test_a_server_without_move_or_uidplus_is_refused(store, user):
    with user_of("imap_capability = IMAP4rev1 IDLE") as someone:
        watching = someone.watcher(store)
        with pytest.raises(NBStoreError, match="neither IMAP's MOVE nor UIDPLUS"):
            watching.run()


def test_a_move_that_the_server_refuses_leaves_the_mail(watched, user, monkeypatch, caplog):
    raw = user.deliver(message("spam"))
    monkeypatch.setattr(IMAPClient, "create_folder", lambda *_: None)
    monkeypatch.setattr(IMAPClient, "subscribe_folder", lambda *_: None)
    assert user.catch_up(watched) == []
    assert user.where(raw) == ["INBOX"]
    assert "cannot move mail to 'Junk'" in caplog.text


def test_a_folder_that_cannot_be_opened_does_not_stop_the_rest(watched, user):
    user.create("Closed")
    for part in "cur", "new":
        (user.root / ".Closed" / part).chmod(0)
    raw = user.deliver(message("spam"))
    user.catch_up(watched)
    for part in "cur", "new":
        (user.root / ".Closed" / part).chmod(0o700)
    assert user.where(raw) == ["Junk"]


def test_starttls_and_xoauth2(store, user, caplog):
    caplog.set_level(logging.DEBUG)
    user.deliver(message("spam"), "Junk")
    user.mailbox = f"imap://{user.name}@127.0.0.1:{user.server.starttls_port}"
    user.catch_up(store, oauth=True, password=lambda: user.server.password)
    assert store.categories() == {"spam": 1}
    assert user.server.password not in caplog.text
    until(lambda: f"<{user.name}>, method=XOAUTH2" in (user.server.folder / "log").read_text())


def test_a_password_need_not_be_ascii(store, user):
    with user_of(password="pässwört") as someone:
        someone.deliver(message("spam"), "Junk")
        someone.catch_up(store)
    assert store.categories() == {"spam": 1}


@pytest.mark.parametrize(
    "url, login, complaint",
    [
        ("imaps://u@127.0.0.1:{port}", {"ca_file": None}, "is not trusted"),
        ("imap://u@127.0.0.1:{starttls_port}", {"ca_file": None}, "is not trusted"),
        ("imaps://u@localhost:{port}", {}, "is not trusted"),
        ("imaps://u@127.0.0.1:{starttls_port}", {}, "does not speak TLS"),
        ("imaps://u@127.0.0.1:{port}", {"password": "hunter2"}, "refused the login"),
        ("imaps://u@127.0.0.1:{port}", {"password": "hunter2", "oauth": True}, "and the token"),
        ("imaps://u@127.0.0.1:{port}", {"password": "hunter2\udce9"}, "not UTF-8"),
        ("imaps://u@127.0.0.1:{port}", {"password": None}, "needs a password"),
        ("imaps://u@127.0.0.1:{port}", {"ca_file": "/dev/null"}, "certificates in PEM"),
        ("imaps://u:hunter2@127.0.0.1:{port}", {}, "can see a password"),
        ("imaps://u:hunter2/#@127.0.0.1:{port}", {}, "can see a password"),
        ("imaps://127.0.0.1:{port}", {}, "no mailbox's URL"),
        ("imaps://u@127.0.0.1:hunter2", {}, "no mailbox's URL"),
        ("pop3://u@127.0.0.1:{port}", {}, "no mailbox's URL"),
    ],
)
def test_a_wrong_login_ends_the_start_and_shows_no_secret(store, user, url, login, complaint):
    with pytest.raises(NBStoreError, match=complaint) as caught:
        Watcher(store, url.format(**vars(user.server)), **user.login | login).run()
    assert "hunter2" not in str(caught.value)


def test_no_password_is_sent_to_a_server_without_tls(store, user):
    with Dovecot("ssl = no") as server:
        url = f"imap://u@127.0.0.1:{server.starttls_port}"
        with pytest.raises(NBStoreError, match="does not offer STARTTLS"):
            Watcher(store, url, password=server.password).run()


def test_a_secret_that_the_server_repeats_is_struck_out(kind, backend):
    assert said(Exception(rb'BAD LOGIN u "a\"b"'), 'a"b') == 'BAD LOGIN u "***"'


def test_a_users_name_may_be_an_address(kind, backend):
    for url in "imaps://me@example.org@Mail.Example:993/", "imaps://me%40example.org@mail.example":
        assert str(Address.parsed(url)) == "imaps://me@example.org@mail.example"


def test_a_maildir_that_dovecot_renames_under_the_watcher_makes_no_correction(store, user):
    train(store)
    on_disk = MaildirUser(user.root)
    user.create("Junk")
    with running(on_disk, store):
        for number in range(100):
            user.deliver(message("spam", number))
            user.client.select_folder("INBOX" if number % 3 else "Junk")  # moves new/ to cur/
        until(lambda: not on_disk.files("INBOX"))
    on_disk.catch_up(store)
    assert len(set(user.contents()["Junk"])) == len(on_disk.files("Junk")) == 100
    assert store.categories() == {"ham": 40, "spam": 40}
    rescued = message("spam", 7)
    user.move(rescued, "Junk", "INBOX")
    on_disk.catch_up(store)
    assert (label_of(store, rescued), user.where(rescued)) == (("ham", "correction"), ["INBOX"])
