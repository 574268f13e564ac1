"""`nbstore status`, and what `nbstore journal` explains and takes back."""

import pytest

from nbstore import import_folders
from tests.support import WORDS, message, nbstore, nbstore_json, one_line, views
from tests.watching.users import AT_ONCE, label_of, puzzling

pytestmark = pytest.mark.parametrize(
    "kind, backend", [("maildir", "sqlite"), ("maildir", "postgres")]
)


def test_status_counts_the_weeks_mail(watched, db, user):
    spam = [user.deliver(message("spam", number)) for number in range(4)]
    unsure = [user.deliver(puzzling(number)) for number in range(5)]
    user.deliver(message("ham"))
    user.catch_up(watched)
    user.move(spam[0], "Junk", "INBOX")
    for raw in unsure[:2]:
        user.move(raw, "INBOX", "Junk")
    user.catch_up(watched)
    user.move(unsure[2], "INBOX", "Junk")
    user.catch_up(watched, max_moves=1)

    status = nbstore_json("status", "--db", db)
    counts = [status[kind] for kind in ("junked", "rescued", "missed", "unsure", "held")]
    assert counts == [4, 1, 2, 5, 1]
    shown = nbstore("status", "--db", db).stdout.decode()
    assert "4 junked" in shown and "last ran at" in shown and "journal accept" in shown
    assert nbstore_json("status", "--db", db, "--since", "2099-01-01")["junked"] == 0


def test_status_and_import_say_what_needs_doing(store, db, user, later):
    user.fill("INBOX", "ham", range(3))
    store.configure({"folder.Tirps": "travel", "minimum.auto.sapm": 0.9})
    warnings = nbstore("import", user.root, "--db", db).stderr.decode()
    later(-48)
    user.catch_up(store)
    advice = " ".join(nbstore_json("status", "--db", db)["advice"])
    for complaint in "no spam learned yet", "folder.Tirps matches no", "sapm matches no category":
        assert complaint in warnings and complaint in advice
    assert "has not been watched for over a day" in advice
    store.configure({"minimum.auto.sapm": None})
    assert "folder.Tirps matches no folder" in one_line(nbstore("config", "--db", db))


def test_the_journal_names_the_features_that_decided_a_move(watched, db, user):
    user.deliver(message("spam"))
    (decision,) = user.catch_up(watched)
    assert len(decision.clues) == 5
    assert all(watched.count(clue, "spam") > watched.count(clue, "ham") for clue in decision.clues)
    assert set(decision.clues) & set(WORDS["spam"].split())
    assert ", ".join(decision.clues) in nbstore("journal", "--db", db).stdout.decode()


def test_undo_takes_back_what_was_learned_in_one_folder(store, db, user, later):
    old = user.fill("INBOX", "ham", range(30))[0]
    user.fill("Junk", "spam", range(30))
    user.catch_up(store)
    moved, kept = user.deliver(message("spam", 99)), user.deliver(message("ham", 99), flags="S")
    user.catch_up(store, kept_after=AT_ONCE)
    before = views(store)
    user.move(old, "INBOX", "Junk")
    later(4 * 24)
    user.catch_up(store)
    assert store.categories() == {"ham": 30, "spam": 32}

    undo = "journal", "undo", "--since", "1h", "--db", db, "--folder"
    assert nbstore_json(*undo, "Archive") == {"restored": 0}
    assert nbstore_json(*undo, "Junk") == {"restored": 1, "unlearned": 2}
    later(4 * 24)
    user.catch_up(store)
    import_folders(store, user.root, workers=1)
    assert (views(store), user.where(moved)) == (before, ["INBOX"])
    assert label_of(store, old) == label_of(store, kept) == ("ham", "weak")
    assert store.check().ok
