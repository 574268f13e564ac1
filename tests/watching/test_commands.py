"""`nbstore watch`, `nbstore journal` and the example script, as a user runs them."""

import json
import signal
import socket
import sys
from datetime import UTC, datetime, timedelta

import pytest

from nbstore import Mail, NBStoreError, Store
from nbstore.watching import journal, requests
from nbstore.watching.accounts import Account, configured
from tests.support import ROOT, message, nbstore, nbstore_json, one_line, views
from tests.watching.users import (
    AT_ONCE,
    MaildirUser,
    both_kinds,
    label_of,
    process,
    puzzling,
    running,
    until,
    wait_for_log,
)

on_maildir = pytest.mark.parametrize("kind, backend", [("maildir", "sqlite")])
on_imap = pytest.mark.parametrize("kind, backend", [("imap", "sqlite")])


@both_kinds
def test_it_sorts_refuses_a_second_watcher_undoes_and_stops_on_sigterm(
    watched, db, user, tmp_path, monkeypatch
):
    log = tmp_path / "log"
    with process(log, *user.arguments, "--db", db) as child:
        wait_for_log(child, log, "watching")
        raw = user.deliver(message("spam"))
        wait_for_log(child, log, "to 'Junk'")
        second = nbstore("watch", *user.arguments, "--db", tmp_path / "other.db", code=69)
        assert "another watcher has" in one_line(second)
        monkeypatch.delenv("NBSTORE_IMAP_PASSWORD", raising=False)
        assert nbstore("journal", "undo", "--since", "1h", "--db", db).stdout == b"1 restored\n"
        child.send_signal(signal.SIGTERM)
        assert child.wait(60) == 0
    assert (user.where(raw), label_of(watched, raw)) == (["INBOX"], None)
    assert "s3cret" not in log.read_text()


@both_kinds
def test_undo_puts_back_only_what_still_lies_where_it_was_put(watched, db, user, later):
    early = user.deliver(message("spam", 9))
    user.catch_up(watched)
    later(2)
    since = datetime.now(UTC) + timedelta(hours=1)
    filed, archived, trashed = (user.deliver(message("spam", number)) for number in range(3))
    user.catch_up(watched)
    user.move(archived, "Junk", "Archive")
    user.move(trashed, "Junk", "Trash")
    waiting, before = user.deliver(message("spam", 3)), views(watched)
    assert user.watcher(watched).undo(since) == 1
    assert views(watched) == before
    places = [user.where(raw) for raw in (early, filed, archived, trashed, waiting)]
    assert places == [["Junk"], ["INBOX"], ["Archive"], ["Trash"], ["INBOX"]]
    user.catch_up(watched)
    assert (user.where(filed), label_of(watched, filed)) == (["INBOX"], None)
    assert (user.where(waiting), label_of(watched, archived)[0]) == (["Junk"], "ham")


@on_imap
def test_the_journal_shows_what_moved_and_why_and_undoes_without_a_watcher(watched, db, user):
    raw = user.deliver(message("spam", Subject="cheap \x1b[2J pills"))
    user.deliver(message("ham"))
    lines = nbstore("watch", *user.arguments, "--once", "--json", "--db", db).stdout.splitlines()
    assert [json.loads(line)["action"] for line in lines] == ["leave", "move"]
    _, row = nbstore("journal", "--db", db).stdout.decode().splitlines()
    assert all(text in row for text in ("move", "Junk", "spam", "sure by", "cheap \\x1b[2J pills"))
    undo = "journal", "undo", "--since", "1h", "--db", db, "--ca-file", user.server.ca_file
    assert [line["id"] for line in nbstore_json(*undo, "--dry-run")] == [Mail(raw).id]
    assert user.where(raw) == ["Junk"]
    assert nbstore_json(*undo) == {"restored": 1}
    shown = {(d["action"], d["state"]) for d in nbstore_json("journal", "--all", "--db", db)}
    assert shown == {("move", "undone"), ("leave", "done"), ("restore", "done")}


@on_maildir
@pytest.mark.parametrize("answer, spam", [("accept", 1), ("discard", 4)])
def test_held_moves_are_accepted_or_discarded(store, db, user, answer, spam):
    mails = [user.deliver(message("spam", n, From=f"{n}@a.example"), "Junk") for n in range(4)]
    user.catch_up(store)
    for raw in mails[1:]:
        user.move(raw, "Junk", "INBOX")
    user.catch_up(store, max_moves=2)
    assert "3 moves" in one_line(nbstore("journal", "--db", db))
    assert nbstore("journal", answer, "--db", db).stdout == f"3 {answer}ed\n".encode()
    user.catch_up(store, kept_after=AT_ONCE)
    assert (store.categories()["spam"], requests.held(store)) == (spam, {})
    user.move(mails[0], "Junk", "INBOX")
    user.catch_up(store, max_moves=2)
    assert label_of(store, mails[0]) == ("ham", "correction")


@pytest.mark.parametrize("kind", ["maildir"])
def test_the_journal_is_bounded(watched, user, monkeypatch):
    monkeypatch.setattr(journal, "LINES", 5)
    for numbers in range(3), range(3, 11), range(11, 12):
        for number in numbers:
            user.deliver(puzzling(number))
        user.catch_up(watched)
    assert [line.number for line in requests.decisions(watched)] == [8, 9, 10, 11, 12]
    watched.delete_model("default")
    for table in "mailboxes", "places", "messages", "agenda", "journal", "withheld":
        assert watched.sql(f"SELECT * FROM nbstore_{table}") == []


@on_maildir
def test_a_watcher_on_another_machine_is_refused_until_the_lease_runs_out(
    store, user, monkeypatch, later
):
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    with user.watcher(store):
        here = socket.gethostname()
        monkeypatch.setattr(socket, "gethostname", lambda: "elsewhere")
        with pytest.raises(NBStoreError, match=f"another watcher on {here}"):
            user.catch_up(store)
        later(0.1)
        assert user.catch_up(store) == []


@on_maildir
def test_a_running_watcher_sees_other_training_on_its_next_message(store, db, user):
    with running(user, store) as decisions, Store(db) as other:
        user.deliver(message("spam", 1))
        until(lambda: decisions)
        other.learn_many((Mail(message(c, n)), c) for c in ("ham", "spam") for n in range(10, 50))
        user.deliver(message("spam", 2))
        until(lambda: len(decisions) == 2)
    assert [decision.action for decision in decisions] == ["leave", "move"]


@on_imap
def test_the_config_file_lists_accounts_and_one_that_fails_leaves_the_others(
    db, user, own_home, tmp_path, monkeypatch
):
    monkeypatch.delenv("NBSTORE_IMAP_PASSWORD")
    folder = own_home / "config" / "nbstore"
    folder.mkdir(parents=True)
    (folder / "password").write_text(user.server.password + "\r\n")
    local, own = MaildirUser(tmp_path / "local"), MaildirUser(folder / "own")
    for number, someone in enumerate([user, local, own]):
        someone.deliver(message("spam", number), "Junk")
    (folder / "config.toml").write_text(f"""
        db = "{db}"
        [[accounts]]
        mailbox = "{user.mailbox}"
        password_file = "password"
        ca_file = "{user.server.ca_file}"
        [[accounts]]
        mailbox = "{user.server.url("other")}"
        password_command = "echo hunter2 >&2; exit 3"
        [[accounts]]
        mailbox = "{local.root}"
        [[accounts]]
        mailbox = "own"
        model = "second"
    """)
    log = nbstore("watch", "--once", code=78).stderr.decode()
    assert "ended with status 3" in log and "hunter2" not in log
    with Store(db) as store:
        assert store.models() == {"default": 2, "second": 1}
    nbstore("watch", user.mailbox, "--once")


def test_each_source_of_a_password(tmp_path, monkeypatch):
    url = "imaps://me@127.0.0.1"
    monkeypatch.setenv("TOKEN", "from the variable")
    (tmp_path / "file").write_text("from the file \nnotes\n")
    account = Account(url, password_env="TOKEN")
    assert account.secret()() == "from the variable"
    assert account.overridden(password_command="echo a; echo b").secret()() == "a"
    assert account.overridden(password_file=str(tmp_path / "file")).secret()() == "from the file "
    for wrong in {"password_command": "true"}, {"password_file": str(tmp_path)}:
        with pytest.raises(NBStoreError, match="password"):
            account.overridden(**wrong).secret()()


@pytest.mark.parametrize(
    "tables",
    ["x", [{}], [{"mailbox": 1}], [{"mailbox": "a", "password": "hunter2"}], [{"oauth": "yes"}]],
)
def test_a_wrong_account_is_named(tables):
    with pytest.raises(NBStoreError, match="has a wrong") as caught:
        configured(tables, "config.toml")
    assert "hunter2" not in str(caught.value)


@on_maildir
def test_a_slip_or_a_dry_run_leaves_no_store_behind(db, user, tmp_path):
    assert "give a mailbox" in one_line(nbstore("watch", "--db", db, code=64))
    assert "check the path" in one_line(nbstore("watch", tmp_path / "typo", "--db", db, code=66))
    user.deliver(message("spam"), "Junk")
    rehearsal = nbstore("watch", user.mailbox, "--once", "--dry-run", "--db", db)
    assert b"would learn 1 as 'spam'" in rehearsal.stderr
    assert "there is no store" in one_line(nbstore("journal", "--db", db, code=66))


@on_maildir
def test_the_example_script_keeps_sorting(watched, db, user, tmp_path):
    log, script = tmp_path / "log", (sys.executable, ROOT / "scripts" / "mail_filter.py")
    with process(log, db, user.mailbox, command=script) as child:
        for number in range(2):
            user.deliver(message("spam", number, Subject=f"cheap pills {number}"))
            wait_for_log(child, log, f"move 'cheap pills {number}': 'Junk'")
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == 0
    assert len(user.contents()["Junk"]) == 2
