"""Someone with a mail client, on a Maildir or through Dovecot, and a watcher at their side."""

import itertools
import os
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from nbstore import Mail, Store, Watcher
from tests.support import NBSTORE, message, views

# Each kind of mailbox and each database once, where all four pairs would show nothing more.
both_kinds = pytest.mark.parametrize("kind, backend", [("maildir", "sqlite"), ("imap", "postgres")])
LONG_AGO, AT_ONCE = 1_600_000_000, timedelta()
KEYWORDS = {"a": b"$Junk", "b": b"$NotJunk", "c": b"NonJunk"}  # with their letters in a Maildir
_IMAP_FLAGS = KEYWORDS | {"S": rb"\Seen", "R": rb"\Answered", "F": rb"\Flagged", "T": rb"\Deleted"}


class User:
    def watcher(self, store, **options):
        return Watcher(store, self.mailbox, **self.login | options)

    def catch_up(self, store, **options):
        """Run a watcher once, and return its decisions."""
        decisions = []
        self.watcher(store, on_decision=decisions.append, **options).run_once()
        return decisions

    def where(self, raw):
        """The folder of each copy."""
        return sorted(f for f, mails in self.contents().items() for m in mails if m == raw)

    def fill(self, folder, category, numbers, flags="S"):
        """Old mail of one kind."""
        return [self.deliver(message(category, n), folder, flags, LONG_AGO) for n in numbers]

    def empty(self, folder):
        for raw in self.contents()[folder]:
            self.delete(raw, folder)


class MaildirUser(User):
    def __init__(self, root):
        self.root, self.mailbox = root, str(root)
        self.login, self.arguments, self._numbers = {}, [self.mailbox], itertools.count()
        self.create("INBOX")

    def path(self, folder):
        return self.root if folder == "INBOX" else self.root / f".{folder.replace('/', '.')}"

    def create(self, folder):
        for part in "tmp", "new", "cur":
            (self.path(folder) / part).mkdir(parents=True, exist_ok=True)
        return self.path(folder)

    def deliver(self, raw, folder="INBOX", flags="", when=None):
        path, name = self.create(folder), f"{LONG_AGO}.M{next(self._numbers)}.host"
        (path / "tmp" / name).write_bytes(raw)
        if when:
            os.utime(path / "tmp" / name, (when, when))
        place = f"cur/{name}:2,{flags}" if flags or when else f"new/{name}"
        (path / "tmp" / name).rename(path / place)
        return raw

    def files(self, folder):
        return [file for part in ("new", "cur") for file in (self.path(folder) / part).glob("*")]

    def file(self, raw, folder):
        return next(file for file in self.files(folder) if file.read_bytes() == raw)

    def _in_cur(self, file, folder, flags=""):
        name, _, before = file.name.partition(":2,")
        return self.create(folder) / "cur" / f"{name}:2,{''.join(sorted({*before, *flags}))}"

    def move(self, raw, source, target):
        file = self.file(raw, source)
        file.rename(self._in_cur(file, target))

    def copy(self, raw, source, target):
        file = self.file(raw, source)
        os.link(file, self._in_cur(file, target))

    def flag(self, raw, folder, flags):
        if KEYWORDS.keys() & set(flags):
            lines = (b"%d %b\n" % pair for pair in enumerate(KEYWORDS.values()))
            (self.path(folder) / "dovecot-keywords").write_bytes(b"".join(lines))
        file = self.file(raw, folder)
        file.rename(self._in_cur(file, folder, flags))

    def rename(self, folder, new):
        self.path(folder).rename(self.path(new))

    def delete(self, raw, folder):
        self.file(raw, folder).unlink()

    def contents(self):
        names = [path.name[1:].replace(".", "/") for path in self.root.glob(".*")]
        while True:
            try:
                return {n: [f.read_bytes() for f in self.files(n)] for n in ["INBOX", *names]}
            except FileNotFoundError:
                continue  # the watcher has just moved one


class IMAPUser(User):
    def __init__(self, server):
        self.server, self.name = server, server.new_user()
        self.root, self.mailbox = server.maildir(self.name), server.url(self.name)
        self.login = {"password": server.password, "ca_file": server.ca_file}
        self.arguments = [self.mailbox, "--ca-file", server.ca_file]
        self.connect()

    def connect(self):
        self.client = self.server.client(self.name)

    def create(self, folder):
        folder = folder.replace("/", ".")
        if folder != "INBOX" and not self.client.folder_exists(folder):
            self.client.create_folder(folder)
        return folder

    def deliver(self, raw, folder="INBOX", flags="", when=None):
        date = when and datetime.fromtimestamp(when, UTC)
        self.client.append(self.create(folder), raw, [_IMAP_FLAGS[f] for f in flags], date)
        return raw

    def _messages(self, folder, readonly):
        self.client.select_folder(folder.replace("/", "."), readonly)
        found = self.client.fetch(self.client.search(), ["BODY.PEEK[]"])
        bodies = {uid: answer.get(b"BODY[]") for uid, answer in found.items()}
        return {uid: body.replace(b"\r\n", b"\n") for uid, body in bodies.items() if body}

    def uid(self, raw, folder):
        return next(uid for uid, body in self._messages(folder, False).items() if body == raw)

    def move(self, raw, source, target):
        self.client.move(self.uid(raw, source), self.create(target))

    def copy(self, raw, source, target):
        self.client.copy(self.uid(raw, source), self.create(target))

    def flag(self, raw, folder, flags):
        self.client.add_flags([self.uid(raw, folder)], [_IMAP_FLAGS[flag] for flag in flags])

    def rename(self, folder, new):
        self.client.select_folder("INBOX")
        self.client.rename_folder(folder, new.replace("/", "."))

    def delete(self, raw, folder):
        uid = self.uid(raw, folder)
        self.client.delete_messages([uid])
        self.client.uid_expunge([uid])

    def contents(self):
        listed = self.client.list_folders()
        names = [name.replace(".", "/") for marks, _, name in listed if rb"\Noselect" not in marks]
        return {name: list(self._messages(name, True).values()) for name in names}


def train(store, categories=("ham", "spam")):
    """Teach a model until it is sure of typical mail, and return what it was taught."""
    labelled = [(message(c, n), c) for c in categories for n in range(1000, 1040)]
    store.learn_many((Mail(raw), category) for raw, category in labelled)
    return labelled


def puzzling(number):
    """A message in which a trained model knows nothing."""
    return f"Subject: zx{number}q\nMessage-ID: <{number}>\n\nqq{number}z\n".encode()


def label_of(store, raw):
    """The category and the origin under which a message is learned, or None."""
    rows = store.sql(
        "SELECT c.name, d.origin FROM nbstore_documents d"
        f" JOIN nbstore_categories c ON c.id = d.category_id WHERE d.id = '{Mail(raw).id}'"
    )
    return tuple(rows[0].values()) if rows else None


def assert_counts_are_of(store, labelled):
    with Store(":memory:") as fresh:
        fresh.learn_many((Mail(raw), category) for raw, category in labelled)
        assert store.categories() == fresh.categories()
        assert views(store) == views(fresh)
    assert store.check().ok


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


@contextmanager
def running(user, store, **options):
    """A watcher in a thread, past its first start. Gives the list of its decisions."""
    user.catch_up(store, **options)
    decisions, failures = [], []
    watcher = user.watcher(store, on_decision=decisions.append, **options)

    def run():
        try:
            watcher.run()
        except BaseException as error:
            failures.append(error)

    with watcher:
        thread = threading.Thread(target=run, name="watcher")
        thread.start()
        try:
            yield decisions
        finally:
            watcher.stop()
            thread.join()
            if failures:
                raise failures[0]


@contextmanager
def process(log, *arguments, command=(*NBSTORE, "watch")):
    """`nbstore watch`, writing to a file. It is killed at the end unless it has stopped."""
    with open(log, "wb") as file:
        child = subprocess.Popen([*command, *map(str, arguments)], stdout=file, stderr=file)
    try:
        yield child
    finally:
        child.kill()
        child.wait()


def wait_for_log(child, log, text):
    until(lambda: text in log.read_text() or child.poll() is not None)
    assert text in log.read_text()
