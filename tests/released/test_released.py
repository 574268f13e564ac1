"""What 0.1.0 stored, and the programs that its manual showed, still work.

The files beside this one were written by that release.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import sqlalchemy as sa

import nbstore
from nbstore import Classifier, Mail, Store
from nbstore.watching import requests
from tests.storage.test_migrations import restore
from tests.storage.test_opening import engine_for
from tests.support import message, views
from tests.watching.users import MaildirUser, label_of, puzzling

HERE = Path(__file__).parent


def mail(category, number):
    return message(category, number, From=f"{category}{number}@{category}.example")


def test_its_programs_run(db, sample):
    code = (HERE / "0.1.0.examples.py.txt").read_text().replace('"mail.db"', repr(db))
    subprocess.run([sys.executable, "-c", code], check=True)


def test_its_commands_run(db, sample):
    environment = os.environ | {"NBSTORE_DB": db}
    output = subprocess.check_output(["sh", "-e", HERE / "0.1.0.examples.sh"], env=environment)
    assert b"new/offer.eml: spam" in output and b"new/meeting.eml: ham" in output


def test_its_dump_loads_whole(store):
    with open(HERE / "0.1.0.dump.jsonl", "rb") as dump:
        assert store.load(dump) == {"learned": 72}
    assert store.categories() == {"ham": 37, "spam": 35} and store.check().ok
    assert label_of(store, mail("spam", 31)) == ("ham", "correction")
    assert store.sql("SELECT id FROM nbstore_forgotten") == [{"id": Mail(mail("ham", 90)).id}]
    assert Classifier(store).classify(Mail(mail("ham", 91))).best == "ham"


@pytest.fixture
def watched_by_0_1_0(db, backend, tmp_path):
    """A Maildir and its store, and the time at which the watcher stopped."""
    user = MaildirUser(tmp_path / "Maildir")
    restore(db, backend, "0001")
    text = (HERE / "0.1.0.watched.jsonl").read_text().replace("MAILDIR", str(user.root))
    first, *records = map(json.loads, text.splitlines())
    engine = engine_for(db)
    with engine.begin() as connection:
        for record in records:
            if "file" in record:
                folder = record["file"].split("/")[0]
                user.create(folder[1:] if folder.startswith(".") else "INBOX")
                (user.root / record["file"]).write_text(record["text"])
                continue
            table = sa.Table(record["table"], sa.MetaData(), autoload_with=connection)
            connection.execute(table.delete())
            for row in record["rows"]:
                values = [bytes.fromhex(v["hex"]) if isinstance(v, dict) else v for v in row]
                connection.execute(table.insert().values(tuple(values)))
    engine.dispose()
    return user, first["time"]


def test_a_mailbox_that_it_watched_goes_on(db, watched_by_0_1_0, later):
    user, stopped = watched_by_0_1_0
    later((stopped - time.time()) / 3600 + 1)
    nbstore.upgrade(db)
    with Store(db, create=False) as store:
        before = views(store), user.contents()
        assert nbstore.import_folders(store, user.root, dry_run=True).learned == 1  # from Work
        assert user.catch_up(store) == []
        assert (views(store), user.contents()) == before
        assert sum(requests.held(store).values()) == 3

        requests.settle_held(store, accept=True)
        user.move(mail("spam", 30), "Junk", "INBOX")
        answer = user.deliver(mail("spam", 99))
        later(24)
        user.catch_up(store)
        assert label_of(store, puzzling(1)) == ("spam", "correction")
        assert label_of(store, mail("spam", 30)) == ("ham", "correction")
        assert label_of(store, mail("ham", 30)) == ("ham", "weak")
        assert user.where(answer) == ["INBOX"] and store.check().ok
        assert store.sql("SELECT 1 FROM nbstore_senders WHERE address = 'spam99@spam.example'")
