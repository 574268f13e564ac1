"""What is moved and what is learned, alike on a Maildir and through Dovecot."""

import logging

from nbstore import Mail, import_folders
from tests.support import message, views
from tests.watching.users import AT_ONCE, LONG_AGO, both_kinds, label_of, puzzling, train

pytestmark = both_kinds


def nightly_import(store, user, **options):
    return import_folders(store, user.root, workers=1, **options)


def test_sure_spam_is_moved_the_rest_stays_and_nothing_is_learned(watched, user):
    before = views(watched)
    spam, ham, odd = map(user.deliver, (message("spam"), message("ham"), puzzling(1)))
    decisions = {d.id: d for d in user.catch_up(watched)}
    assert [user.where(raw) for raw in (spam, ham, odd)] == [["Junk"], ["INBOX"], ["INBOX"]]
    assert decisions[Mail(spam).id].target == "Junk"
    assert decisions[Mail(odd).id].reason.startswith("unsure")
    assert user.catch_up(watched) == []
    assert nightly_import(watched, user).skipped == 3
    assert views(watched) == before


def test_an_empty_model_starts_from_junk_and_read_mail_and_moves_nothing(store, user):
    user.deliver(message("ham", 1), flags="S", when=LONG_AGO)
    user.deliver(message("ham", 2), "Archive", when=LONG_AGO)
    user.deliver(message("spam", 1), "Junk", when=LONG_AGO)
    user.deliver(message("spam", 2))
    user.deliver(message("spam", 3), "Junk", flags="T")
    user.deliver(b"X-NBStore: spam; score=1.0\n" + message("spam", 4), "Junk")
    for folder in "Trash", "Sent", "Receipts":
        user.deliver(message("ham", body=folder), folder, flags="S")
    for folder in "INBOX", "Junk":
        user.deliver(message("spam", 5), folder, flags="S")
    before = user.contents()
    user.catch_up(store)
    assert store.categories() == {"ham": 3, "spam": 1}
    assert label_of(store, message("spam", 1)) == ("spam", "weak")
    assert user.contents() == before


def test_a_trained_model_learns_the_old_mail_too_and_sorts_only_what_has_just_come(store, user):
    train(store)
    old = user.deliver(message("spam", 1), when=LONG_AGO)
    user.deliver(message("spam", 2), "Junk", when=LONG_AGO)
    waiting = user.deliver(message("spam", 3))
    user.catch_up(store)
    assert (user.where(old), user.where(waiting)) == (["INBOX"], ["Junk"])
    assert store.categories() == {"ham": 40, "spam": 41}
    user.move(old, "INBOX", "Junk")
    user.catch_up(store)
    assert label_of(store, old) == ("spam", "correction")


def test_mail_that_is_read_already_or_comes_out_of_trash_is_not_sorted(watched, user):
    read = user.deliver(message("spam", 1), flags="S")
    old = user.deliver(message("spam", 2), when=LONG_AGO)
    user.catch_up(watched)
    assert user.where(read) == user.where(old) == ["INBOX"]


def test_a_rescue_is_a_correction_even_by_way_of_trash_and_is_never_moved_again(watched, user):
    direct, indirect = user.deliver(message("spam", 1)), user.deliver(message("spam", 2))
    user.catch_up(watched)
    user.move(direct, "Junk", "INBOX")
    user.move(indirect, "Junk", "Trash")
    user.catch_up(watched)
    assert label_of(watched, indirect) is None
    user.move(indirect, "Trash", "INBOX")
    user.catch_up(watched)
    user.catch_up(watched)
    for raw in direct, indirect:
        assert (label_of(watched, raw), user.where(raw)) == (("ham", "correction"), ["INBOX"])


def test_answering_flagging_and_archiving_are_votes_for_ham(watched, user):
    answered, flagged, archived, filed = mails = [user.deliver(puzzling(n)) for n in range(4)]
    user.catch_up(watched)
    user.flag(answered, "INBOX", "R")
    user.flag(flagged, "INBOX", "F")
    user.move(archived, "INBOX", "Archive")
    user.move(filed, "INBOX", "Receipts")
    user.catch_up(watched)
    assert [label_of(watched, raw) for raw in mails] == [("ham", "import")] * 2 + [
        ("ham", "weak")
    ] * 2


def test_read_mail_is_ham_only_once_it_has_been_kept(watched, user, later):
    kept, trashed, deleted = mails = [user.deliver(puzzling(n)) for n in range(3)]
    junk = user.deliver(message("spam"))
    user.catch_up(watched)
    for raw in mails:
        user.flag(raw, "INBOX", "S")
    user.flag(junk, "Junk", "S")
    user.catch_up(watched)
    later(23)
    user.catch_up(watched)
    assert nightly_import(watched, user).learned == 0
    user.move(trashed, "INBOX", "Trash")
    user.flag(deleted, "INBOX", "T")
    later(2)
    (decision,) = user.catch_up(watched)
    assert (decision.id, decision.reason) == (Mail(kept).id, "read and kept")
    assert watched.categories() == {"ham": 41, "spam": 40}


def test_a_vote_neither_undoes_a_correction_nor_revives_forgotten_mail(watched, user):
    corrected, forgotten = user.deliver(puzzling(1)), user.deliver(puzzling(2))
    user.catch_up(watched)
    watched.learn_many([(Mail(corrected), "spam"), (Mail(forgotten), "ham")])
    watched.forget(Mail(forgotten))
    for raw in corrected, forgotten:
        user.flag(raw, "INBOX", "F")
    assert user.catch_up(watched) == []
    assert (label_of(watched, corrected)[0], label_of(watched, forgotten)) == ("spam", None)


def test_what_the_provider_filed_is_no_vote_until_the_user_moves_it(watched, user):
    filed = user.deliver(message("ham"), "Junk", flags="S")
    user.catch_up(watched, kept_after=AT_ONCE)
    nightly_import(watched, user, relabel=True)
    assert (label_of(watched, filed), user.where(filed)) == (None, ["Junk"])
    user.move(filed, "Junk", "Archive")
    user.catch_up(watched)
    assert label_of(watched, filed) == ("ham", "correction")


def test_a_client_that_copies_now_and_deletes_later_votes_when_it_deletes(store, user):
    raw = user.deliver(message("spam"), "Junk")
    user.catch_up(store)
    user.copy(raw, "Junk", "INBOX")
    user.catch_up(store)
    nightly_import(store, user)
    assert (label_of(store, raw), user.where(raw)) == (("spam", "weak"), ["INBOX", "Junk"])
    user.flag(raw, "Junk", "T")
    user.catch_up(store)
    assert label_of(store, raw) == ("ham", "correction")


def test_deleting_one_of_two_delivered_copies_is_no_vote(watched, user):
    both, archived = message("spam", 1), message("spam", 2)
    for raw, folder in (both, "Junk"), (both, "INBOX"), (archived, "Archive"), (archived, "INBOX"):
        user.deliver(raw, folder)
    user.catch_up(watched)
    assert (user.where(both), user.where(archived)) == (["INBOX", "Junk"], ["Archive", "Junk"])
    user.empty("Junk")
    assert user.catch_up(watched) == []
    assert watched.categories() == {"ham": 40, "spam": 40}


def test_spam_that_is_sent_again_is_sorted_again_and_is_no_rescue(watched, user):
    for hop in "one", "two":
        user.deliver(message("spam", Received=f"from {hop}"))
        user.catch_up(watched)
        assert user.contents()["INBOX"] == []
        user.empty("Junk")
        user.catch_up(watched)
    assert watched.categories() == {"ham": 40, "spam": 40}


def test_mail_that_was_corrected_by_name_is_not_moved_against_that(watched, user):
    watched.learn(Mail(message("spam")), "ham")
    raw = user.deliver(message("spam"))
    (decision,) = user.catch_up(watched)
    assert (decision.reason, user.where(raw)) == ("corrected earlier to ham", ["INBOX"])


def test_an_import_during_a_stop_does_not_take_new_mail_for_ham(watched, user):
    before = views(watched)
    raw = user.deliver(message("spam"))
    assert nightly_import(watched, user).learned == 0
    user.catch_up(watched)
    assert (views(watched), user.where(raw)) == (before, ["Junk"])


def test_other_categories_are_filed_only_in_mapped_folders(store, user):
    train(store, ("ham", "spam", "travel"))
    user.create("travel")
    user.catch_up(store)
    first = user.deliver(message("travel", 1))
    user.catch_up(store)
    store.configure({"folder.Trips/Abroad": "travel"})
    second, missed = user.deliver(message("travel", 2)), user.deliver(puzzling(1))
    user.catch_up(store)
    assert (user.where(first), user.where(second)) == (["INBOX"], ["Trips/Abroad"])
    user.move(missed, "INBOX", "Trips/Abroad")
    user.flag(second, "Trips/Abroad", "R")
    user.catch_up(store)
    assert label_of(store, missed) == ("travel", "correction")
    assert label_of(store, second) == ("travel", "import")


def test_a_mapping_that_leads_out_of_the_mailbox_moves_nothing(watched, user):
    watched.configure({"folder.../../outside": "spam", "folder.Junk": ""})
    raw = user.deliver(message("spam"))
    (decision,) = user.catch_up(watched)
    assert "set folder.FOLDER" in decision.reason
    assert user.contents() == {"INBOX": [raw]}


def test_renamed_categories_keep_their_folders(watched, user):
    watched.rename_category("spam", "bad")
    watched.rename_category("ham", "good")
    spam, ham = user.deliver(message("spam")), user.deliver(message("ham"))
    user.catch_up(watched)
    assert (user.where(spam), user.where(ham)) == (["Junk"], ["INBOX"])
    assert nightly_import(watched, user).learned == 0


def test_a_mass_move_is_held_and_a_client_that_moves_it_back_has_taught_nothing(
    store, user, caplog
):
    mails = [user.deliver(message("spam", number), "Junk", flags="S") for number in range(6)]
    user.catch_up(store)
    before = views(store)
    for raw in mails:
        user.move(raw, "Junk", "INBOX")
    options = {"max_moves": 5, "kept_after": AT_ONCE}
    assert {decision.action for decision in user.catch_up(store, **options)} == {"hold"}
    assert "learning is paused for 6 messages" in caplog.text
    nightly_import(store, user)
    assert views(store) == before
    for raw in mails:
        user.move(raw, "INBOX", "Junk")
    caplog.clear()
    assert user.catch_up(store, **options) == []
    assert (views(store), caplog.text) == (before, "")


def test_the_pause_ends_by_itself_for_later_moves(watched, user, later):
    *many, single = (user.deliver(puzzling(number)) for number in range(4))
    user.catch_up(watched)
    for raw in many:
        user.move(raw, "INBOX", "Junk")
    user.catch_up(watched, max_moves=2)
    later(1)
    user.move(single, "INBOX", "Junk")
    user.flag(many[0], "Junk", "S")
    user.catch_up(watched, max_moves=2)
    assert (label_of(watched, single)[0], watched.categories()["spam"]) == ("spam", 41)


def test_a_dry_run_says_what_would_happen_and_changes_nothing(watched, user):
    missed = user.deliver(puzzling(1))
    user.catch_up(watched)
    user.move(missed, "INBOX", "Junk")
    user.deliver(message("spam"))
    tables = [f"SELECT * FROM nbstore_{name}" for name in ("mailboxes", "journal", "documents")]
    before = user.contents(), list(map(watched.sql, tables))
    rehearsed = user.catch_up(watched, dry_run=True)
    assert (user.contents(), list(map(watched.sql, tables))) == before
    done = user.catch_up(watched)
    assert [(d.id, d.action) for d in rehearsed] == [(d.id, d.action) for d in done]
    assert [d.action for d in done] == ["move", "learn"]


def test_the_log_has_one_plain_line_for_each_decision_and_no_body(watched, user, caplog):
    caplog.set_level(logging.DEBUG)
    user.deliver(message("spam", body="confidential", Subject="=?utf-8?q?a=1B[2J=0Ab=00?="))
    caplog.clear()
    user.catch_up(watched)
    (line,) = (record.getMessage() for record in caplog.records if "nbstore" in record.name)
    assert line.isprintable() and "a\\x1b[2J b" in line
    assert "confidential" not in caplog.text


def test_the_records_of_mail_that_has_gone_are_dropped(watched, user, later):
    user.deliver(message("spam"))
    user.catch_up(watched)
    user.empty("Junk")
    user.catch_up(watched)
    later(91 * 24)
    user.catch_up(watched)
    for table in "places", "messages", "agenda":
        assert watched.sql(f"SELECT * FROM nbstore_{table}") == []


def test_ham_and_spam_may_be_spelled_otherwise(store, user):
    store.learn_many(
        (Mail(message(c, n)), c.title()) for c in ("ham", "spam") for n in range(9, 49)
    )
    user.catch_up(store)
    spam, ham = user.deliver(message("spam")), user.deliver(message("ham"))
    user.catch_up(store)
    assert (user.where(spam), user.where(ham)) == (["Junk"], ["INBOX"])
    user.move(ham, "INBOX", "Junk")
    user.catch_up(store)
    assert store.categories() == {"Ham": 40, "Spam": 41}
