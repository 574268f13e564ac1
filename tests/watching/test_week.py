"""A user's week, with a watcher that runs and an import of the same mailbox every night."""

from nbstore import Mail, import_folders
from tests.support import message
from tests.watching.users import (
    LONG_AGO,
    assert_counts_are_of,
    label_of,
    puzzling,
    running,
    until,
)


def test_the_counts_are_those_of_each_final_label_once(store, user, later):
    final, everything = {}, []

    def spam_mail(number):
        return message("spam", number, From=f"sender{number}@spam.example")

    def deliver(raw, *where, **how):
        everything.append(user.deliver(raw, *where, **how))
        return raw

    def night():
        assert_counts_are_of(store, final.items())
        import_folders(store, user.root, workers=1)
        assert_counts_are_of(store, final.items())

    def correct(raw, source, target, category):
        user.move(raw, source, target)
        until(lambda: label_of(store, raw) == (category, "correction"))
        final[raw] = category

    def decided(*mails):
        until(lambda: {Mail(raw).id for raw in mails} <= {d.id for d in decisions})

    # Monday: the first start, and the day's mail.
    for number in range(100, 135):
        final[deliver(message("ham", number), flags="S", when=LONG_AGO)] = "ham"
        final[deliver(spam_mail(number), "Junk", when=LONG_AGO)] = "spam"
    old_unread = deliver(message("spam", 99), when=LONG_AGO)
    with running(user, store) as decisions:
        spam = [deliver(spam_mail(number)) for number in range(5)]
        ham = [deliver(message("ham", number)) for number in range(4)]
        missed, missed_too = deliver(puzzling(1)), deliver(puzzling(2))
        deliver(message("spam", 50), "Junk")  # by the provider
        last = deliver(puzzling(3))
        decided(*spam, *ham, missed, missed_too, last)
        assert all(user.where(raw) == ["Junk"] for raw in spam)

        # Tuesday: a rescue, a missed spam, and an answer.
        correct(spam[0], "Junk", "INBOX", "ham")
        night()
        correct(missed, "INBOX", "Junk", "spam")
        user.flag(ham[0], "INBOX", "SR")
        until(lambda: label_of(store, ham[0]))
        final[ham[0]] = "ham"
        night()

        # Wednesday: a changed mind, twice.
        correct(spam[1], "Junk", "INBOX", "ham")
        correct(spam[1], "INBOX", "Junk", "spam")
        correct(spam_mail(100), "Junk", "INBOX", "ham")
        night()

    # Thursday: the watcher is stopped, and life goes on.
    user.move(spam[2], "Junk", "INBOX")
    user.move(missed_too, "INBOX", "Junk")
    user.move(ham[1], "INBOX", "Archive")
    user.move(ham[2], "INBOX", "Trash")
    user.flag(ham[3], "INBOX", "S")
    meanwhile = deliver(spam_mail(6))
    import_folders(store, user.root, workers=1)
    final |= {spam[2]: "ham", missed_too: "spam", ham[1]: "ham"}

    # Friday: it catches up. At the weekend Junk is emptied, and Thursday's reading counts.
    with running(user, store):
        assert user.where(meanwhile) == ["Junk"]
        night()
        contents = user.contents()
        assert sorted(raw for mails in contents.values() for raw in mails) == sorted(everything)
        user.empty("Junk")
        later(25)
        until(lambda: label_of(store, ham[3]))
        final[ham[3]] = "ham"
    user.catch_up(store)
    night()
    assert user.where(old_unread) == user.where(spam[0]) == user.where(spam[2]) == ["INBOX"]
