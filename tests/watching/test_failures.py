"""Kills and restarts lose, duplicate and double-count nothing.

NBSTORE_KILLS=200 runs a long version of the test that kills.
"""

import os
import random
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager

import pytest

from nbstore import Mail, Store
from nbstore.errors import StoreError
from nbstore.watching import requests
from nbstore.watching.imap.mailbox import IMAP
from nbstore.watching.maildir import Maildir
from nbstore.watching.records import Records
from scripts.servers.dovecot import Dovecot
from scripts.servers.postgres import Postgres
from tests.support import message
from tests.watching.users import (
    LONG_AGO,
    IMAPUser,
    assert_counts_are_of,
    both_kinds,
    label_of,
    process,
    puzzling,
    running,
    train,
    until,
)

on_maildir = pytest.mark.parametrize("kind, backend", [("maildir", "sqlite")])


class PowerCut(BaseException):
    pass


@contextmanager
def cut_at(step):
    """End the run at the nth of the moments around its commits and its moves."""
    left = [step]

    def moment():
        left[0] -= 1
        if left[0] == 0:
            raise PowerCut

    @contextmanager
    def writing(self, original=Records.writing):
        with original(self) as tracker:
            yield tracker
            moment()
        moment()

    def moving(original):
        def move(self, folder, keys, target):
            for key in keys:
                original(self, folder, [key], target)
                moment()
            return set()

        return move

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Records, "writing", writing)
        for mailbox in Maildir, IMAP:
            patch.setattr(mailbox, "move", moving(mailbox.move))
        yield


def was_cut(user, store, step):
    try:
        with cut_at(step):
            user.catch_up(store)
    except PowerCut:
        return True
    return False


def assert_journal_matches(store, user, rescued=()):
    """Whatever was moved has one line that says so."""
    lines = [line for line in requests.decisions(store) if line.action == "move"]
    done = Counter(line.id for line in lines if line.state == "done")
    moved = [raw for raw in user.contents()["Junk"] if b"Date" in raw] + list(rescued)
    assert done == Counter(Mail(raw).id for raw in moved)
    assert not any(line.state == "planned" for line in lines)


@both_kinds
def test_a_cut_at_every_step_of_sorting_and_learning(store, user):
    final, everything = train(store), [user.deliver(puzzling(n)) for n in range(25)]
    user.create("Junk")
    user.catch_up(store)
    for step in range(1, 25):
        everything += [user.deliver(message("spam", 2 * step + n)) for n in range(2)]
        user.move(puzzling(step), "INBOX", "Junk")
        final.append((puzzling(step), "spam"))
        cut = was_cut(user, store, step)
        user.catch_up(store)
        if not cut:
            break
    assert step > 10 and not cut
    contents = user.contents()
    assert sorted(contents["INBOX"] + contents["Junk"]) == sorted(everything)
    assert not any(b"Date" in raw for raw in contents["INBOX"])
    assert_counts_are_of(store, final)
    assert_journal_matches(store, user)


@both_kinds
def test_a_first_start_that_is_cut_again_and_again_learns_everything_once(store, user):
    final = [(user.deliver(message("ham", n), flags="S", when=LONG_AGO), "ham") for n in range(5)]
    final += [(user.deliver(message("spam", n), "Junk"), "spam") for n in range(5)]
    cuts = 0
    while was_cut(user, store, 2):
        cuts += 1
    assert cuts > 2
    assert_counts_are_of(store, final)


@both_kinds
def test_a_rescue_counts_though_the_watcher_died_just_after_the_move(watched, user):
    user.create("Junk")
    raw = user.deliver(message("spam"))
    while user.where(raw) == ["INBOX"]:
        assert was_cut(user, watched, 3)
    user.move(raw, "Junk", "INBOX")
    user.catch_up(watched)
    assert (label_of(watched, raw), user.where(raw)) == (("ham", "correction"), ["INBOX"])


@both_kinds
def test_sigkill_at_random_moments(store, db, user, tmp_path):
    chance, final, rescued = random.Random(4), train(store), []
    kills = int(os.environ.get("NBSTORE_KILLS", "6"))
    everything = [user.deliver(puzzling(number)) for number in range(kills)]
    user.create("Junk")
    user.catch_up(store)

    def records():
        return store.sql("SELECT state FROM nbstore_mailboxes")

    arguments = *user.arguments, "--once", "--db", db, "--max-moves", 10_000
    for round in range(kills):
        for number in range(20 * round, 20 * round + 20):
            everything.append(user.deliver(message(chance.choice(["ham", "spam"]), number)))
        user.move(puzzling(round), "INBOX", "Junk")
        final.append((puzzling(round), "spam"))
        if filed := sorted(raw for raw in user.contents()["Junk"] if b"Date" in raw):
            rescued.append(chance.choice(filed))
            user.move(rescued[-1], "Junk", "INBOX")
        with process(tmp_path / "log", *arguments) as child:
            for _ in range(chance.randint(1, 4)):  # so many commits, and a little longer
                before = records()
                while records() == before and child.poll() is None:
                    time.sleep(0.001)
            time.sleep(chance.uniform(0, 0.01))
        assert child.returncode in (0, -9), (tmp_path / "log").read_text()

    user.catch_up(store, max_moves=10_000)
    contents = user.contents()
    assert sorted(contents["INBOX"] + contents["Junk"]) == sorted(everything)
    assert set(rescued) <= set(contents["INBOX"])
    decided = {line.id for line in requests.decisions(store)}
    assert decided >= {Mail(raw).id for raw in everything}
    assert_counts_are_of(store, final + [(raw, "ham") for raw in rescued])
    assert_journal_matches(store, user, rescued)


def ride_out(store, user, caplog, away, back):
    """Mail arrives and is moved before, during and after an outage."""
    final, missed = train(store), user.deliver(puzzling(1))
    with running(user, store):
        spam = [user.deliver(message("spam", number)) for number in range(10)]
        until(lambda: user.contents().get("Junk"))
        away()
        spam.append(user.deliver(message("spam", 10)))
        user.move(missed, "INBOX", "Junk")
        until(lambda: "next attempt" in caplog.text)
        back()
        spam.append(user.deliver(message("spam", 11)))
        until(lambda: not user.contents()["INBOX"] and label_of(store, missed))
    user.catch_up(store)
    assert sorted(user.contents()["Junk"]) == sorted([*spam, missed])
    assert_counts_are_of(store, [*final, (missed, "spam")])
    assert_journal_matches(store, user)


@pytest.mark.parametrize("backend", ["postgres"])
def test_a_postgres_restart(postgres, user, caplog):
    with Postgres(fsync=False) as server, Store(server.new_database()) as store:
        ride_out(store, user, caplog, server.stop, server.start)


@on_maildir
def test_a_locked_sqlite_file(user, tmp_path, caplog):
    path = tmp_path / "store.db"
    with Store(path, timeout=0.2) as store, closing(sqlite3.connect(path, timeout=60)) as other:
        ride_out(store, user, caplog, lambda: other.execute("BEGIN IMMEDIATE"), other.rollback)


@on_maildir
def test_a_dovecot_restart(dovecot, store, user, caplog):
    with Dovecot() as server:
        someone = IMAPUser(server)

        def away():
            server.stop()
            until(lambda: "cannot reach" in caplog.text)
            server.start()
            someone.client.shutdown()
            someone.connect()

        ride_out(store, someone, caplog, away, back=lambda: None)
        someone.client.shutdown()


@on_maildir
@pytest.mark.parametrize("left", [{}, {"other": 80}])
def test_a_model_that_is_deleted_or_renamed_meanwhile_is_not_made_again(watched, user, left):
    with pytest.raises(StoreError, match="deleted or renamed"), running(user, watched):
        if left:
            watched.rename_model("default", "other")
        else:
            watched.delete_model("default")
        user.deliver(message("ham"), flags="R")
        until(lambda: all(thread.name != "watcher" for thread in threading.enumerate()))
    assert watched.models() == left


@on_maildir
def test_a_start_under_a_models_old_name_is_refused(watched, user):
    watched.rename_model("default", "other")
    with pytest.raises(StoreError, match="is now called 'other'"):
        user.catch_up(watched)
    assert watched.models() == {"other": 80}


@both_kinds
@pytest.mark.parametrize("years", [-20, 9])
def test_a_first_start_with_a_wrong_clock(store, user, later, years):
    train(store)
    old = user.deliver(message("spam", 1), when=LONG_AGO)
    junk = user.deliver(message("spam", 2), "Junk")
    user.deliver(message("ham"), flags="S")
    later(years * 8760)
    user.catch_up(store)
    read = user.deliver(message("ham", 1), flags="S")
    user.catch_up(store)
    later(-years * 8760)
    new = user.deliver(message("spam", 3))
    user.catch_up(store)
    later(25)
    user.catch_up(store)
    assert (user.where(old), user.where(new)) == (["INBOX"], ["Junk"])
    assert (label_of(store, junk), label_of(store, read)) == (("spam", "weak"), ("ham", "weak"))
