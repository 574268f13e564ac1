import os
from datetime import UTC, datetime, timedelta

import pytest

from nbstore import Mail, Store, import_folders
from nbstore.errors import UsageError
from nbstore.storage import expiry
from tests.support import message, nbstore, nbstore_json, recount, views, write_folders


def day(number):
    return datetime(2020, 6, number, tzinfo=UTC)


def test_age_goes_by_the_date_received(store):
    for number in 1, 2, 3:
        store.learn([f"w{number}"], "a", received=day(number))
    store.learn(["fresh"], "b")
    assert store.expire(before=day(2), dry_run=True) == {"a": 1}
    assert store.categories() == {"a": 3, "b": 1}
    assert store.expire(before=day(2)) == {"a": 1}
    assert store.expire(before=timedelta(days=30)) == {"a": 2}
    assert views(store) == recount([(["fresh"], "b")])


def test_a_forged_date_gives_way_to_the_newest_received_field(store):
    trace = "from a by b; Mon, 1 Jun 2015 10:00:00 +0000"
    store.learn(Mail(message(Received=trace, Date="Mon, 1 Jun 2026 10:00:00 +0000")), "ham")
    assert store.expire(before=day(1)) == {"ham": 1}


def test_keep_is_for_each_category_and_ties_go_by_id(store):
    for id in "cadb":
        store.learn([id], "x", id=id, received=day(1))
    store.learn(["old"], "y", received=day(1))
    assert store.expire(keep=2) == {"x": 2}
    assert views(store) == recount([(["c"], "x"), (["d"], "x"), (["old"], "y")])


def test_expiring_needs_a_limit(store):
    with pytest.raises(UsageError):
        store.expire()


@pytest.mark.parametrize("kept_ids", [1000, 5])
def test_expired_mail_stays_out_however_few_ids_are_kept(store, tmp_path, monkeypatch, kept_ids):
    monkeypatch.setattr(expiry, "FORGOTTEN_IDS", kept_ids)
    import_folders(store, write_folders(tmp_path))
    store.expire(keep=4)
    assert len(store.sql("SELECT id FROM nbstore_forgotten")) <= kept_ids
    summary = import_folders(store, tmp_path)
    assert (summary.learned, summary.known, summary.skipped) == (0, 8, 32)
    store.learn(Mail(message("ham", 0)), "ham")
    assert store.categories() == {"ham": 5, "spam": 4}


@pytest.mark.parametrize("keep", [100, 1900])
def test_the_file_shrinks(tmp_path, keep):
    path = tmp_path / "store.db"
    with Store(path) as store:
        store.learn_many(
            ([os.urandom(8).hex() for _ in range(40)], "a", f"{n:04}") for n in range(2000)
        )
    before = path.stat().st_size
    with Store(path) as store:
        store.expire(keep=keep)
        assert path.stat().st_size < before * (keep + 90) / 2000
        assert store.check().ok


def test_the_command_takes_an_age_or_a_date(db, store, tmp_path):
    import_folders(store, write_folders(tmp_path, 5))
    assert nbstore_json("expire", "--db", db, "--older-than", "1y", "--dry-run")["expired"] == 10
    assert nbstore_json("expire", "--db", db, "--older-than", "2020-06-03T00:00Z")["expired"] == 4
    assert b"no age" in nbstore("expire", "--db", db, "--older-than", "6m", code=64).stderr
    assert store.categories() == {"ham": 3, "spam": 3}
