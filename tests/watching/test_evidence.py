"""Deliveries, every act in the table of evidence, imports and restarts, in any order."""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from nbstore import Mail, Store, import_folders
from tests.support import message
from tests.watching.users import MaildirUser, assert_counts_are_of, label_of, train

STRENGTH = {"weak": 0, "import": 1, "correction": 2}
HOUR = 3600 * 10**9
any_mail = st.integers(0, 99)


@dataclass
class Letter:
    """What the table says of one message. `home` is the last folder that meant something."""

    raw: bytes
    looks: str
    folder: str
    home: str
    flags: str = ""
    label: tuple[str, str] | None = None
    waiting_since: int | None = None
    spent: int = -1  # the strength of what its present place has taught

    def teach(self, category, origin):
        if self.label is None or STRENGTH[origin] >= STRENGTH[self.label[1]]:
            self.label = category, origin


class Mailbox(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.hours, clock = tempfile.TemporaryDirectory(), 0, time.time_ns
        self.clock = mock.patch("time.time_ns", lambda: clock() + self.hours * HOUR)
        self.clock.start()
        self.store = Store(Path(self.folder.name) / "store.db")
        self.user = MaildirUser(Path(self.folder.name) / "Maildir")
        self.trained, self.letters = train(self.store), []

    def teardown(self):
        self.clock.stop()
        self.store.close()
        self.folder.cleanup()

    def watch(self, *, import_first=False):
        """Each run is a restart."""
        self.user.catch_up(self.store)
        if import_first:
            import_folders(self.store, self.user.root, workers=1)
        for letter in self.letters:
            self.lie(letter)

    def lie(self, letter, *, was_put_there=False):
        if letter.folder not in ("INBOX", "Archive", "Junk"):
            return
        if letter.folder == "Junk":
            lesson, wait = ("spam", "weak"), 72
        elif "R" in letter.flags:
            lesson, wait = ("ham", "import"), 0
        elif letter.folder == "Archive" or "S" in letter.flags:
            lesson, wait = ("ham", "weak"), 0 if was_put_there else 24
        else:
            letter.waiting_since = None
            return
        if letter.waiting_since is None:
            letter.waiting_since = self.hours
        if self.hours >= letter.waiting_since + wait and STRENGTH[lesson[1]] > letter.spent:
            letter.spent = STRENGTH[lesson[1]]
            if lesson != ("ham", "weak") or letter.looks == "ham":
                letter.teach(*lesson)

    def pick(self, number, *folders):
        found = [letter for letter in self.letters if letter.folder in folders]
        return found[number % len(found)] if found else None

    @initialize()
    def first_start(self):
        self.user.create("Junk")
        self.watch()
        for looks in "ham", "spam":
            self.deliver(looks, "INBOX")

    @rule(looks=st.sampled_from(["ham", "spam"]), folder=st.sampled_from(["INBOX", "Junk"]))
    def deliver(self, looks, folder):
        number = len(self.letters)
        raw = self.user.deliver(message(looks, number, From=f"{number}@{looks}.example"), folder)
        folder = "Junk" if looks == "spam" else folder
        self.letters.append(Letter(raw, looks, folder, folder))
        self.watch()
        assert self.user.where(raw) == [folder]

    @rule(number=any_mail, flag=st.sampled_from("SR"), nightly=st.booleans())
    def read_or_answer(self, number, flag, nightly):
        if letter := self.pick(number, "INBOX", "Archive", "Junk"):
            self.user.flag(letter.raw, letter.folder, flag)
            letter.flags += flag
            self.watch(import_first=nightly)

    @rule(number=any_mail, keyword=st.sampled_from("ab"))
    def mark(self, number, keyword):
        letter = self.pick(number, "INBOX", "Junk")
        if letter and not set(letter.flags) & set("ab"):
            self.user.flag(letter.raw, letter.folder, keyword)
            if "S" in letter.flags:
                letter.teach("spam" if keyword == "a" else "ham", "correction")
            letter.flags += keyword
            self.watch()

    @rule(number=any_mail, to=st.sampled_from(["INBOX", "Archive", "Junk"]))
    def move(self, number, to):
        letter = self.pick(number, *{"INBOX", "Archive", "Junk", "Trash", "Prugna"} - {to})
        if not letter or set(letter.flags) & set("ab"):
            return
        self.user.move(letter.raw, letter.folder, to)
        is_correction, is_archived = (
            (to == "Junk") != (letter.home == "Junk"),
            letter.home != to == "Archive",
        )
        letter.folder = letter.home = to
        if is_correction:
            letter.teach("spam" if to == "Junk" else "ham", "correction")
            letter.spent, letter.waiting_since = STRENGTH["correction"], None
        self.lie(letter, was_put_there=is_archived)
        self.hours += 1  # or it would be one of too many
        self.watch()

    @rule(number=any_mail, trash=st.sampled_from(["Trash", "Prugna", None]))
    def delete(self, number, trash):
        if letter := self.pick(number, *["Junk"] if trash == "Prugna" else ["INBOX", "Junk"]):
            if trash:
                self.user.move(letter.raw, letter.folder, trash)
            else:
                self.user.delete(letter.raw, letter.folder)
            letter.folder = trash
            self.watch()

    @rule()
    def rename_junk(self):
        name = f"Old{len(self.user.contents())}"
        self.user.rename("Junk", name)
        self.user.create("Junk")
        for letter in self.letters:
            letter.folder = name if letter.folder == "Junk" else letter.folder
        self.watch(import_first=True)

    @rule(number=any_mail, category=st.sampled_from(["ham", "spam"]))
    def learn(self, number, category):
        letter = self.letters[number % len(self.letters)]
        self.store.learn(Mail(letter.raw), category)
        letter.teach(category, "correction")

    @rule(hours=st.sampled_from([5, 25, 73]), nightly=st.booleans())
    def wait(self, hours, nightly):
        self.hours += hours
        self.watch(import_first=nightly)

    @invariant()
    def the_counts_are_those_that_the_table_predicts(self):
        assert [label_of(self.store, each.raw) for each in self.letters] == [
            e.label for e in self.letters
        ]
        learned = [(each.raw, each.label[0]) for each in self.letters if each.label]
        assert_counts_are_of(self.store, self.trained + learned)


TestMailbox = Mailbox.TestCase
TestMailbox.settings = settings(max_examples=12, stateful_step_count=25)
