"""A mailbox as people really keep one, and owners who do things for reasons of their own."""

import pytest

from nbstore import Classifier, Mail, import_folders
from nbstore.watching import requests
from tests.support import message, views
from tests.watching.users import AT_ONCE, LONG_AGO, both_kinds, label_of, puzzling

pytestmark = both_kinds


def from_strangers(numbers):
    return [message("spam", n, From=f"stranger{n}@spam.example") for n in numbers]


@pytest.fixture(params=["import first", "watch alone"])
def start(request, store, user):
    """The first start on a mailbox that has some good mail and some spam."""
    user.fill("INBOX", "ham", range(100, 130))
    user.fill("Junk", "spam", range(100, 130))

    def first_start():
        summary = None
        if request.param == "import first":
            summary = import_folders(store, user.root, workers=1)
        user.catch_up(store)
        return summary

    return first_start


def test_personal_folders_are_good_mail_and_nothing_is_filed_in_them(store, user, start):
    user.fill("Work", "travel", range(20))
    user.fill("Old", "ham", range(200, 260))
    start()
    assert store.categories() == {"ham": 110, "spam": 30}
    new = [user.deliver(message(kind, 999)) for kind in ("ham", "travel")]
    user.catch_up(store)
    assert [user.where(raw) for raw in new] == [["INBOX"], ["INBOX"]]


def test_spam_in_the_inbox_or_in_an_old_folder_is_not_learned_as_good(store, user, start, caplog):
    user.fill("INBOX", "spam", range(20), flags="")
    user.fill("INBOX", "spam", range(20, 24))
    user.fill("Stuff-2020", "spam", range(200, 260))
    summary = start()
    assert store.categories() == {"ham": 30, "spam": 30}
    assert (
        summary.spam_folders == ["Stuff-2020"] if summary else "'Stuff-2020' mostly" in caplog.text
    )
    assert import_folders(store, user.root, workers=1).learned == 0
    assert store.check().ok


@pytest.mark.parametrize("sweep", ["archive", "mark as read"])
def test_spam_that_is_swept_along_with_the_mail_is_not_learned_as_good(watched, user, sweep):
    watched.configure({"minimum.auto.spam": 1})  # so that it stays unsure
    spam = [user.deliver(raw) for raw in from_strangers(range(3))]
    ham = user.deliver(message("ham"))
    user.catch_up(watched)
    for raw in [*spam, ham]:
        user.move(raw, "INBOX", "Archive") if sweep == "archive" else user.flag(raw, "INBOX", "S")
    user.catch_up(watched, kept_after=AT_ONCE)
    import_folders(watched, user.root, workers=1)
    assert watched.categories() == {"ham": 41, "spam": 40}
    user.flag(spam[0], user.where(spam[0])[0], "R")
    user.catch_up(watched)
    assert label_of(watched, spam[0]) == ("ham", "import")


@pytest.mark.parametrize("deleted_before, at_a_time", [(0, 1), (0, 6), (80, 1), (80, 6)])
def test_junk_that_is_deleted_into_a_trash_of_unknown_name_is_no_rescue(
    store, user, start, later, deleted_before, at_a_time
):
    spam = [user.deliver(raw, "Junk", when=LONG_AGO) for raw in from_strangers(range(6))]
    user.fill("Prugna", "ham", range(deleted_before))
    start()
    before = views(store)
    for count, raw in enumerate(spam, 1):
        user.move(raw, "Junk", "Prugna")
        if count % at_a_time == 0:
            user.catch_up(store)
    later(100)
    user.catch_up(store)
    import_folders(store, user.root, workers=1)
    assert (views(store), requests.held(store)) == (before, {})
    user.move(spam[-1], "Prugna", "INBOX")
    user.catch_up(store)
    assert label_of(store, spam[-1]) == ("ham", "correction")


def test_a_move_from_junk_to_a_folder_of_good_mail_is_a_rescue(store, user, start):
    user.fill("Work", "ham", range(10))
    start()
    raw = user.deliver(from_strangers([1])[0])
    user.catch_up(store)
    user.move(raw, "Junk", "Work")
    user.catch_up(store)
    assert label_of(store, raw) == ("ham", "correction")


@pytest.mark.parametrize("junk_is_emptied", ["before", "after"])
def test_a_backup_that_brings_spam_back_to_the_inbox_teaches_nothing(
    watched, user, later, junk_is_emptied
):
    spam = [user.deliver(raw) for raw in from_strangers(range(8))]
    user.catch_up(watched)
    before = views(watched)
    if junk_is_emptied == "before":
        user.empty("Junk")
        user.catch_up(watched)
    for raw in spam:
        user.deliver(raw, flags="S")
    user.catch_up(watched)
    user.empty("Junk")
    later(30)
    user.catch_up(watched, kept_after=AT_ONCE)
    import_folders(watched, user.root, workers=1)
    assert views(watched) == before


def test_a_whole_mailbox_that_is_put_back_from_a_backup_teaches_nothing(store, user, start):
    start()
    spam = [user.deliver(raw) for raw in from_strangers(range(8))]
    backup = user.contents()["INBOX"]
    user.catch_up(store)
    before = views(store)
    user.empty("INBOX")
    for raw in spam:
        user.delete(raw, "Junk")
    for raw in backup:
        user.deliver(raw, flags="S", when=LONG_AGO)
    user.catch_up(store)
    assert views(store) == before


@pytest.mark.parametrize("name", ["Unwanted", "Archive/Unwanted"])
def test_renaming_junk_teaches_nothing_and_spam_is_still_caught(store, user, start, later, name):
    start()
    before = views(store)
    user.rename("Junk", name)
    user.catch_up(store)
    later(30)
    user.catch_up(store)
    import_folders(store, user.root, workers=1)
    raw = user.deliver(message("spam"))
    user.catch_up(store)
    assert (views(store), user.where(raw), requests.held(store)) == (before, ["Junk"], {})


@pytest.mark.parametrize("answer, origin", [(True, "correction"), (None, "weak"), (False, None)])
def test_a_holidays_junk_is_learned_though_junk_is_emptied(watched, user, later, answer, origin):
    spam = [user.deliver(puzzling(number)) for number in range(7)]
    user.catch_up(watched)
    for raw in spam:
        user.move(raw, "INBOX", "Junk")
    user.catch_up(watched, max_moves=5)
    user.move(spam[0], "Junk", "Prugna")
    user.empty("Junk")
    user.catch_up(watched)
    assert sum(requests.held(watched).values()) == 7
    if answer is not None:
        requests.settle_held(watched, accept=answer)
    later(4 * 24)
    user.catch_up(watched)
    assert {label_of(watched, raw) for raw in spam} == {origin and ("spam", origin)}
    assert requests.held(watched) == {}


def test_what_lies_in_junk_for_days_is_weak_spam_whoever_put_it_there(watched, user, later):
    ours, by_phone = user.deliver(message("spam")), user.deliver(puzzling(1), "Junk", flags="S")
    user.catch_up(watched)
    later(2 * 24)
    assert user.catch_up(watched) == []
    later(25)
    user.catch_up(watched)
    assert label_of(watched, ours) == label_of(watched, by_phone) == ("spam", "weak")


def test_a_rescue_takes_back_that_senders_weak_spam(watched, user, later):
    shop = [user.deliver(message("spam", n, From="news@shop.example")) for n in range(3)]
    user.catch_up(watched)
    later(4 * 24)
    user.catch_up(watched)
    assert watched.categories()["spam"] == 43
    user.move(shop[0], "Junk", "INBOX")
    user.catch_up(watched)
    import_folders(watched, user.root, workers=1)
    assert watched.categories() == {"ham": 41, "spam": 40}


def test_junk_keywords_count_only_on_mail_that_was_read(watched, user):
    junked, cleared, by_a_program = mails = [user.deliver(puzzling(n)) for n in range(3)]
    user.move(cleared, "INBOX", "Junk")
    user.flag(junked, "INBOX", "S")
    user.flag(cleared, "Junk", "S")
    user.catch_up(watched)
    user.flag(junked, "INBOX", "a")
    user.flag(cleared, "Junk", "c")
    user.flag(by_a_program, "INBOX", "a")
    user.catch_up(watched, kept_after=AT_ONCE)
    labels = [label_of(watched, raw) for raw in mails]
    assert labels == [("spam", "correction"), ("ham", "correction"), None]


def test_a_folder_that_is_mapped_later_teaches_its_mail(watched, user):
    raw = user.deliver(puzzling(1), "Unwanted")
    user.catch_up(watched, kept_after=AT_ONCE)
    watched.configure({"folder.Unwanted": "spam"})
    user.catch_up(watched)
    assert label_of(watched, raw) == ("spam", "weak")


def test_an_answer_from_someone_the_user_wrote_to_is_never_junked(watched, user, later):
    def write(number):
        user.deliver(message("ham", number, To="The Bank <Loans@bank.example>"), "Sent", "S")

    def answer(number):
        raw = user.deliver(message("spam", number, From="loans@bank.example"))
        (decision,) = (d for d in user.catch_up(watched) if d.id == Mail(raw).id)
        return raw, decision

    write(1)
    raw, decision = answer(1)
    assert (user.where(raw), decision.category) == (["INBOX"], "spam")
    assert decision.reason == "spared: you have written to loans@bank.example"
    assert Classifier(watched).classify(Mail(raw)).category is None

    user.move(raw, "INBOX", "Junk")
    user.catch_up(watched)
    user.flag(user.contents()["Sent"][0], "Sent", "F")
    assert answer(2)[1].target == "Junk"
    later(4 * 24)
    user.catch_up(watched)
    assert watched.categories()["spam"] == 42
    write(2)
    assert answer(3)[1].target is None
    assert watched.categories()["spam"] == 41


def test_spam_of_a_new_kind_that_was_archived_is_taken_back_once_its_like_is_junked(
    watched, user, later
):
    swept, *junked = (user.deliver(puzzling(n) + b"crypto wallet bonanza\n") for n in range(9))
    user.catch_up(watched)
    user.move(swept, "INBOX", "Archive")
    user.catch_up(watched)
    assert label_of(watched, swept) == ("ham", "weak")
    for raw in junked:
        user.move(raw, "INBOX", "Junk")
    user.catch_up(watched)
    later(6 * 24)
    user.catch_up(watched)
    assert label_of(watched, swept) is None
