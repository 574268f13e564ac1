"""How Maildirs and the programs that share them really behave."""

import os
import re
import time

import pytest
import watchfiles

from nbstore import Mail, NBStoreError, Watcher
from nbstore.documents import limits
from nbstore.watching import watcher
from nbstore.watching.maildir import Maildir
from tests.support import message
from tests.watching.users import label_of, puzzling, running, train, until

pytestmark = pytest.mark.parametrize("kind, backend", [("maildir", "sqlite")])


def test_a_move_drops_mbsyncs_uid_and_keeps_the_bytes_the_time_and_the_size(watched, user):
    raw = message("spam").replace(b"\n", b"\r\n") + b"\0\xff"
    source = user.root / "new" / f"1.M2.host,U=42,FMD5=ab,S={len(raw)}:2,"
    source.write_bytes(raw)
    modified = source.stat().st_mtime_ns
    user.catch_up(watched)
    (moved,) = user.files("Junk")
    assert re.fullmatch(rf"\d+\.R\w+\.nbstore,S={len(raw)}:2,", moved.name)
    assert (moved.parent.name, moved.read_bytes()) == ("new", raw)
    assert moved.stat().st_mtime_ns == modified


def test_keyword_letters_are_translated_or_dropped(watched, user):
    (user.root / "dovecot-keywords").write_text("0 Work\n1 Later\n")
    (user.create("Junk") / "dovecot-keywords").write_text("0 NonJunk\n1 Other\n2 Work\n")
    user.deliver(message("spam"), flags="Pab")
    user.catch_up(watched)
    assert user.files("Junk")[0].name.endswith(":2,Pc")


def test_junk_is_created_like_the_inbox(watched, user):
    user.root.chmod(0o750)
    if os.geteuid() == 0:
        os.chown(user.root, 65534, 65534)
    user.deliver(message("spam"))
    user.catch_up(watched)
    for path in user.path("Junk"), *user.path("Junk").iterdir():
        made, like = path.stat(), user.root.stat()
        assert (made.st_mode, made.st_uid, made.st_gid) == (like.st_mode, like.st_uid, like.st_gid)


def test_mbsyncs_verbatim_layout_has_its_folders_side_by_side(store, user, tmp_path):
    user.root = tmp_path / "mbsync"
    user.mailbox, user.path = user.root, user.root.joinpath
    user.create("INBOX")
    train(store)
    raw = user.deliver(message("spam"))
    user.catch_up(store)
    assert sorted(os.listdir(user.root)) == ["INBOX", "Junk"]
    user.move(raw, "Junk", "INBOX")
    user.catch_up(store)
    assert label_of(store, raw) == ("ham", "correction")


def test_an_existing_folder_of_another_usual_name_is_used(watched, user):
    user.create("Spam")
    raw = user.deliver(message("spam"))
    user.catch_up(watched)
    assert user.where(raw) == ["Spam"]


def test_a_folders_name_is_encoded_as_dovecot_does(watched, user):
    watched.configure({"folder.Müll & Co": "spam", "folder.Junk": ""})
    user.deliver(message("spam"))
    user.catch_up(watched)
    assert len(user.files("M&APw-ll &- Co")) == 1


def test_odd_files_never_stop_the_rest(watched, user, monkeypatch, caplog):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 2000)
    new = user.root / "new"
    (new / "large").write_bytes(message("spam", 1) + b"x" * 2000)
    (new / "empty").touch()
    (new / "binary").write_bytes(bytes(range(256)))
    (new / "folder").mkdir()
    (new / "dangling").symlink_to("nowhere")
    os.mkfifo(new / "pipe")
    user.deliver(message("ham"), "half a character &2AA-")
    (new / os.fsdecode(b"caf\xe9 100%41\n")).write_bytes(message("spam", 2))
    user.catch_up(watched)
    user.catch_up(watched)
    assert [file.read_bytes() for file in user.files("Junk")] == [message("spam", 2)]
    assert len(os.listdir(new)) == 6
    assert caplog.text.count("new/large") == 1


def test_a_client_that_renames_a_file_just_before_the_move_makes_no_correction(
    watched, user, monkeypatch
):
    raw, move = user.deliver(message("spam")), Maildir.move

    def overtaken(*arguments):
        monkeypatch.setattr(Maildir, "move", move)
        user.flag(raw, "INBOX", "")
        return move(*arguments)

    monkeypatch.setattr(Maildir, "move", overtaken)
    decisions = user.catch_up(watched)
    assert (user.where(raw), label_of(watched, raw)) == (["Junk"], None)
    assert [decision.action for decision in decisions] == ["move"]


def test_a_move_that_fails_is_reported_and_tried_again_later(watched, user, caplog, later):
    user.path("Junk").write_text("in the way")
    raw = user.deliver(message("spam"))
    assert user.catch_up(watched) == []
    assert "cannot move mail to 'Junk'" in caplog.text
    user.path("Junk").unlink()
    later(1)
    user.catch_up(watched)
    assert user.where(raw) == ["Junk"]


def test_announcements_alone_are_enough_even_for_a_new_folder(watched, user, monkeypatch):
    monkeypatch.setattr(watcher, "POLL_SECONDS", 3600)
    with running(user, watched) as decisions:
        for number in range(2):
            raw = user.deliver(puzzling(number))
            until(lambda raw=raw: Mail(raw).id in [d.id for d in decisions])
            user.move(raw, "INBOX", "Junk")
            for flag in "SPF":
                user.flag(raw, "Junk", flag)
            until(lambda raw=raw: label_of(watched, raw) == ("spam", "correction"))


def test_it_polls_where_the_system_is_out_of_watches(watched, user, monkeypatch):
    def refuse(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(watchfiles, "watch", refuse)
    with running(user, watched):
        raw = user.deliver(message("spam"))
        until(lambda: user.where(raw) == ["Junk"])


def test_mail_that_is_known_is_not_read_again(watched, user, monkeypatch):
    user.deliver(message("ham"))
    user.catch_up(watched)
    monkeypatch.setattr(Maildir, "fetch", lambda *_: pytest.fail("read again"))
    assert user.catch_up(watched) == []


def test_changes_in_a_folder_that_is_left_out_do_not_pile_up(user):
    user.create("Trash")
    maildir = Maildir(user.mailbox)
    maildir.listen()
    user.deliver(message("spam"), "Trash")
    until(lambda: not maildir.wait(lambda: False))
    for _ in range(2):
        maildir.folders(polling=False)
    maildir.disconnect()
    assert maildir.look("Trash", "- -", polling=False).present == {}


def test_a_folder_that_has_not_changed_is_not_listed(user, store, later):
    user.deliver(message("ham"), flags="S")
    later(1)
    maildir = Maildir(user.mailbox)
    cursor = maildir.look("INBOX", "", polling=True).cursor
    assert maildir.look("INBOX", cursor, polling=True).complete == []
    until(lambda: time.time() > (user.root / "new").stat().st_ctime + 0.05)
    user.deliver(message("ham", 1))
    assert maildir.look("INBOX", cursor, polling=True).complete == ["new/"]


def test_a_disk_that_is_away_is_waited_for(watched, user, caplog):
    away = user.root.with_name("away")
    with running(user, watched):
        user.deliver(puzzling(1))
        user.root.rename(away)
        until(lambda: "next attempt" in caplog.text)
        away.rename(user.root)
        raw = user.deliver(message("spam"))
        until(lambda: user.where(raw) == ["Junk"])
    assert watched.categories() == {"ham": 40, "spam": 40}


def test_a_folder_that_is_no_maildir_is_refused(store, user, tmp_path):
    (tmp_path / "plain").mkdir()
    with pytest.raises(NBStoreError, match="is no Maildir"):
        Watcher(store, tmp_path / "plain")


@pytest.mark.parametrize(
    "before, after",
    [(None, "Lists.Spam\n"), ("Sent", "Sent\nLists.Spam\n"), ("V\t2\n\n", "V\t2\n\nLists\tSpam\n")],
)
def test_a_folder_that_is_created_is_subscribed(watched, user, before, after):
    if before:
        (user.root / "subscriptions").write_text(before)
    watched.configure({"folder.Lists/Spam": "spam"})
    user.deliver(message("spam"))
    user.catch_up(watched)
    assert (user.root / "subscriptions").read_text() == after


def test_offlineimaps_names_for_gmail_are_understood(store, user, tmp_path):
    user.root = tmp_path / "offlineimap"
    user.mailbox, user.path = user.root, user.root.joinpath
    user.fill("INBOX", "ham", range(30))
    user.fill("[Gmail].Spam", "spam", range(30))
    user.fill("[Gmail].All Mail", "travel", range(3))
    user.catch_up(store)
    user.deliver(message("spam", 99))
    (decision,) = user.catch_up(store)
    assert (store.categories(), decision.target) == ({"ham": 30, "spam": 30}, "[Gmail].Spam")
