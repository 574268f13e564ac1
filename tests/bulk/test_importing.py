import mailbox
import os
import re

import pytest

from nbstore import (
    Classifier,
    Mail,
    Store,
    classify_paths,
    filter_message,
    import_folders,
)
from nbstore.bulk import reading
from nbstore.bulk.importing import Import
from nbstore.bulk.reading import Task
from nbstore.bulk.workers import Workers
from nbstore.documents import features, limits, message_features, mime
from nbstore.errors import DocumentError, NotFoundError, UsageError
from nbstore.ledger import sums
from nbstore.sources.folders import Request
from tests.support import FOR_WORKERS, message, text, views, write_folders
from tests.watching.users import MaildirUser


def counts(summary):
    return summary.learned, summary.known, summary.moved, summary.skipped


@pytest.fixture
def root(tmp_path):
    return write_folders(tmp_path / "mail", 5)


def test_importing_again_learns_only_what_is_new(store, root):
    assert counts(import_folders(store, root)) == (10, 0, 0, 0)
    before = store.stats()
    assert counts(import_folders(store, root)) == (0, 10, 0, 0)
    assert store.stats() == before
    write_folders(root, 6)
    (root / "ham/00001.eml").rename(root / "spam/moved.eml")
    assert counts(import_folders(store, root)) == (2, 9, 1, 0)
    assert store.categories() == {"ham": 5, "spam": 7} and store.check().ok


def test_workers_give_the_counts_of_learning_one_by_one(store, tmp_path):
    write_folders(tmp_path, FOR_WORKERS)
    import_folders(store, tmp_path, workers=2)
    write_folders(tmp_path, total := FOR_WORKERS + 150)
    read = []
    summary = import_folders(store, tmp_path, workers=2, progress=read.append)
    assert counts(summary) == (300, 2 * FOR_WORKERS, 0, 0)
    assert sum(read) == sum(path.stat().st_size for path in tmp_path.rglob("*.eml"))
    with Store(":memory:") as expected:
        expected.learn_many((Mail(message(c, n)), c) for c in ("ham", "spam") for n in range(total))
        assert views(store) == views(expected)


def test_the_first_category_keeps_a_clash_when_its_mbox_has_grown(store, root):
    def append(number):
        with open(root / "ham/box", "ab") as box:
            box.write(
                b"From a@example.org Mon Jun  1 10:00:00 2020\n" + message("ham", number) + b"\n"
            )

    append(100)
    append(101)
    (root / "spam/copy.eml").write_bytes(message("ham", 100))
    import_folders(store, root)
    append(102)
    assert counts(import_folders(store, root)) == (1, 12, 0, 1)
    assert store.categories() == {"ham": 8, "spam": 5}


def test_an_mbox_that_is_rewritten_meanwhile_teaches_no_mangled_message(store, tmp_path):
    def write(first):
        envelope = b"From a@example.org Mon Jun  1 10:00:00 2020\n"
        mails = (message("ham", n, body="word " * 8000 + "\n") for n in range(first, 400))
        box.write_bytes(b"".join(envelope + mail + b"\n" for mail in mails))

    box = tmp_path / "box"
    write(0)
    summary = import_folders(store, {"ham": box}, workers=1, progress=lambda _: write(1))
    assert summary.reasons.keys() == {"its mbox was rewritten while it was being read"}
    assert import_folders(store, {"ham": box}, workers=1).skipped == 0
    assert store.count("word", "ham") == store.categories()["ham"] == 400


def test_a_chunk_with_a_vast_vocabulary_is_written_in_several_turns(store, root, monkeypatch):
    write_folders(root, 40)
    monkeypatch.setattr(sums, "MOST_ROWS", 50)
    monkeypatch.setattr(reading, "_LARGEST_TASK", 10_000)
    assert counts(import_folders(store, root, workers=1)) == (80, 0, 0, 0)
    assert store.stats().generation > 4 and store.check().ok


def test_a_message_that_breaks_the_extractor_stops_no_other(store, root, monkeypatch):
    def parts(data, *rest):
        if b"<ham-3@" in data:
            raise ValueError("unforeseen")
        return mime.parts(data, *rest)

    monkeypatch.setattr(message_features, "parts", parts)
    summary = import_folders(store, root)
    assert summary.failures == [
        (str(root / "ham/00003.eml"), "it cannot be read (ValueError)", True)
    ]
    assert store.categories() == {"ham": 4, "spam": 5} and store.check().ok


def test_classifying_paths_equals_classifying_one_by_one_and_a_failure_comes_last(store, tmp_path):
    import_folders(store, write_folders(tmp_path, FOR_WORKERS))
    paths = sorted(tmp_path.rglob("*.eml"))
    (tmp_path / "ham/0broken").symlink_to("nowhere")
    classifier, found = Classifier(store), []
    with pytest.raises(DocumentError, match="0broken"):
        found.extend(classify_paths(classifier, tmp_path, workers=2))
    assert found == [(str(path), classifier.classify(Mail(path.read_bytes()))) for path in paths]


def test_a_correction_outranks_an_import_unless_it_relabels(store, root):
    import_folders(store, root)
    store.learn(Mail(message("ham", 0)), "spam")
    assert import_folders(store, root).reasons == {"corrected earlier": 1}
    assert store.categories() == {"ham": 4, "spam": 6}
    assert import_folders(store, root, relabel=True).moved == 1
    assert store.categories() == {"ham": 5, "spam": 5}


def test_confirming_a_label_makes_it_a_correction(store, root):
    import_folders(store, root)
    store.learn(Mail(message("ham", 0)), "ham")
    assert import_folders(store, {"spam": root / "ham"}).moved == 4


def test_a_forgotten_message_stays_out_until_it_is_learned_by_name(store, root):
    import_folders(store, root)
    store.forget(mail := Mail(message("ham", 0)))
    assert import_folders(store, root, relabel=True).reasons == {"forgotten earlier": 1}
    store.learn(mail, "ham")
    assert import_folders(store, root).known == 10


def test_of_two_categories_the_first_in_sorted_order_keeps_a_message(store, root):
    (root / "spam/copy").write_bytes(message("ham", 2))
    (root / "ham/copy").write_bytes(message("ham", 2))
    for _ in range(2):
        summary = import_folders(store, {"spam": root / "spam", "ham": root / "ham"})
        assert summary.clashes == [(str(root / "spam/copy"), "spam", "ham")]
        assert summary.moved == 0 and store.categories() == {"ham": 5, "spam": 5}
    assert store.check().ok


def test_features_of_an_older_extractor_are_replaced_and_the_label_stays(store, root, monkeypatch):
    import_folders(store, root)
    store.learn(Mail(message("ham", 0)), "spam")
    monkeypatch.setattr(features, "EXTRACTOR_VERSION", 99)
    monkeypatch.setattr(reading, "extract", lambda *_: {"new": 1})
    assert import_folders(store, root).replaced == 9
    assert views(store)[0] == {("new", "ham"): (4, 4), ("new", "spam"): (6, 6)}
    assert import_folders(store, root).replaced == 0


def test_a_dry_run_foretells_the_import_and_changes_nothing(store, root):
    import_folders(store, {"spam": [root / "ham/00000.eml", root / "spam/00000.eml"]})
    before = store.stats()
    foretold = import_folders(store, root, dry_run=True)
    assert store.stats() == before
    assert counts(foretold) == counts(import_folders(store, root)) == (8, 1, 1, 0)


def awkward(category):
    body = "{}\n\nFrom here on\n>From there\n\nFrom a@example.org\n\nFrom Monday\nYear: 2020\n"
    return [message(category, n, body=body.format(text(category, n))) for n in range(3)]


def as_loose_files(path, messages):
    path.mkdir()
    for number, raw in enumerate(messages):
        (path / f"message {number}").write_bytes(raw)


def by_the_standard_library(kind):
    def write(path, messages):
        box = kind(path)
        for raw in messages:
            box.add(raw)
        box.close()

    return write


def as_mbox(quoting, newline=b"\n"):
    def write(path, messages):
        envelope = b"From a@example.org Mon Jun  1 10:00:00 2020" + newline
        quoted = (re.sub(quoting, rb"\n>\1", raw) for raw in messages)
        path.with_suffix(".mbox").write_bytes(b"".join(envelope + raw + newline for raw in quoted))

    return write


FORMS = [
    as_loose_files,
    *map(by_the_standard_library, [mailbox.mbox, mailbox.Maildir, mailbox.MH]),
    as_mbox(rb"\n(>*From )"),
    as_mbox(rb"\n(From )", b"\r\n"),
    as_mbox(rb"\n(never quoted)"),
]


def test_every_form_of_the_same_mail_gives_the_same_counts(store, tmp_path):
    with Store(":memory:") as expected:
        expected.learn_many((Mail(raw), c) for c in ("ham", "spam") for raw in awkward(c))
        changes = [
            lambda raw: raw,
            lambda raw: raw.replace(b"\n", b"\r\n"),
            lambda raw: filter_message(Classifier(expected), raw),
            lambda raw: raw.replace(b"\n\n", b"\nStatus: RO\nX-UID: 4\n\n", 1),
        ]
        for number, (write, change) in enumerate((w, c) for w in FORMS for c in changes):
            (root := tmp_path / str(number)).mkdir()
            for category in "ham", "spam":
                write(root / category, [change(raw) for raw in awkward(category)])
            with Store(":memory:") as alone:
                import_folders(alone, root)
                assert views(alone) == views(expected), number
            assert import_folders(store, root).learned == (0 if number else 6)
        assert views(store) == views(expected)


def test_a_large_mbox_is_streamed_and_names_each_message(store, tmp_path):
    as_mbox(rb"\n(From )")(
        tmp_path / "ham", [message("ham", n, body="word " * 900) for n in range(500)]
    )
    assert import_folders(store, tmp_path).learned == 500
    sources = {row["source"] for row in store.sql("SELECT source FROM nbstore_documents")}
    assert sources == {f"{tmp_path}/ham.mbox:{n + 1}" for n in range(500)}


def test_what_is_no_document_is_skipped_and_counted(store, root, monkeypatch):
    for name in ".DS_Store", "Thumbs.db", "dovecot.index.log", "dovecot-uidlist", "Inbox.msf", ",3":
        (root / "ham" / name).write_text("words in an index")
    (root / "ham/picture").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    (root / "ham/empty").touch()
    (root / "ham/huge").write_bytes(message(body="x" * 6000))
    (root / "ham/broken").symlink_to("nowhere")
    (root / "ham/itself").symlink_to("itself")
    (root / "ham/loop").symlink_to(".")
    (root / "ham/up").symlink_to("..")
    (root / "ham/across").symlink_to("../spam")
    os.mkfifo(root / "ham/pipe")
    (root / "README").write_text("loose")
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 5000)
    summary = import_folders(store, root)
    assert counts(summary) == (10, 0, 0, 13)
    assert {os.path.basename(failure.source) for failure in summary.failures} == {
        "huge",
        "broken",
        "itself",
    }
    assert store.categories() == {"ham": 5, "spam": 5}


def test_nested_folders_and_odd_names_work(store, tmp_path):
    names = [
        b"two words/deep/er",
        b"caf\xe9",
        "e\u0301te\u0301".encode(),
        b"R&AOk-ception",
        b"R&D",
        b"a=b",
    ]
    for number, name in enumerate(names):
        os.makedirs(folder := os.fsencode(tmp_path) + b"/" + name)
        with open(folder + b"/\xff\n.eml", "wb") as file:
            file.write(message("ham", number))
    import_folders(store, tmp_path)
    assert set(store.categories()) == {"two words", "café", "été", "Réception", "R&D", "a=b"}


def home(path, layout):
    folders = ["", "Junk", "Trash", "Drafts", "Sent", "Archive/2020", "Work/Caf&AOk-"]
    for number, folder in enumerate(folders):
        if layout == "maildir++":
            where = path / ("." + folder.replace("/", ".") if folder else "")
        elif layout == "verbatim":
            where = path / (folder or "INBOX")
        else:
            where = path / (folder or "Inbox").replace("/", ".sbd/")
            where.parent.mkdir(parents=True, exist_ok=True)
            by_the_standard_library(mailbox.mbox)(where, [message("ham", number)])
            continue
        for part in "cur", "new", "tmp":
            (where / part).mkdir(parents=True)
        (where / "cur/1.host:2,S").write_bytes(message("ham", number))
        (where / "cur/2.host:2,ST").write_bytes(message("spam", number))
        (where / "tmp/3.host").write_bytes(message("travel", number))
    return path


@pytest.mark.parametrize("layout", ["maildir++", "verbatim", "thunderbird"])
def test_a_home_mailbox_is_read_as_its_owner_means(store, tmp_path, layout):
    import_folders(store, home(tmp_path, layout))
    assert store.categories() == {"ham": 3, "spam": 1}
    import_folders(store, tmp_path, topics=True)
    assert store.categories() == {"ham": 2, "spam": 1, "Work/Café": 1}
    assert store.settings["folder.Work/Café"] == "Work/Café"
    store.configure({"folder.Work/Café": None, "folder.Work": "job", "folder.Sent": "ham"})
    import_folders(store, tmp_path)
    assert store.categories() == {"ham": 3, "spam": 1, "job": 1}


def test_what_a_client_leaves_behind_in_an_mbox_is_not_learned(store, tmp_path):
    moved = message("spam", X_Mozilla_Status="0009")
    internal = message(Subject="DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA", X_IMAP="1 2")
    write = by_the_standard_library(mailbox.mbox)
    write(
        tmp_path / "Inbox", [internal, message("ham", X_Mozilla_Status="0001"), moved, b"no header"]
    )
    write(tmp_path / "Junk", [message("spam", X_Mozilla_Status="0000")])
    assert counts(import_folders(store, tmp_path)) == (3, 0, 0, 2)
    assert store.categories() == {"ham": 2, "spam": 1}


def test_an_mbox_with_bare_cr_is_refused_rather_than_read_as_one_message(store, tmp_path):
    by_the_standard_library(mailbox.mbox)(path := tmp_path / "old", awkward("ham"))
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r"))
    summary = import_folders(store, {"ham": path})
    assert summary.learned == 0 and "convert" in summary.failures[0].reason


def test_naming_a_maildir_does_not_bring_its_junk_and_trash_in(store, tmp_path):
    home(tmp_path, "maildir++")
    import_folders(store, {"ham": tmp_path})
    assert store.categories() == {"ham": 3}
    import_folders(store, {"ham": [tmp_path, tmp_path / ".Sent"], "spam": tmp_path / ".Junk"})
    assert store.categories() == {"ham": 4, "spam": 1}


def test_mail_that_our_own_header_put_in_junk_is_not_learned(store, tmp_path):
    home(tmp_path, "maildir++")
    filed = tmp_path / ".Junk/new/9.host"
    filed.write_bytes(
        b"Return-Path: <>\nX-NBStore: spam; score=1.0; method=auto\n" + message("spam", 9)
    )
    (tmp_path / "new/8.host").write_bytes(b"X-NBStore: unsure; score=0.5\n" + message("spam", 8))
    import_folders(store, tmp_path)
    assert store.categories() == {"ham": 3, "spam": 1}
    filed.rename(tmp_path / ".Junk/cur/9.host:2,S")
    assert import_folders(store, tmp_path).learned == 0


def test_a_wrong_path_stops_the_import_before_anything_is_learned(store, root):
    with pytest.raises(NotFoundError, match="typo"):
        import_folders(store, {"ham": root / "ham", "spam": root / "typo"})
    for wrong in root / "ham", root / "ham/00000.eml":
        with pytest.raises(UsageError, match="CATEGORY=PATH"):
            import_folders(store, wrong)
    assert store.categories() == {}


def test_a_folder_of_mail_is_no_index_whatever_its_name(store, tmp_path):
    write_folders(tmp_path, 2).joinpath("ham").rename(tmp_path / "Subscriptions")
    (tmp_path / "spam").rename(tmp_path / "dovecot-news")
    by_the_standard_library(mailbox.mbox)(tmp_path / "subscriptions", awkward("travel"))
    (tmp_path / "dovecot-news/subscriptions").write_text("Junk\nSent\n")
    import_folders(store, tmp_path)
    assert store.categories() == {"Subscriptions": 2, "dovecot-news": 2, "subscriptions": 3}


def test_spam_that_a_head_start_has_read_is_not_reported_as_known(tmp_path, store):
    user = MaildirUser(tmp_path / "Maildir")
    user.fill("INBOX", "ham", range(2 * FOR_WORKERS))
    user.fill("INBOX", "spam", range(3))
    user.fill("Junk", "spam", range(3, 40))
    with Workers(2) as workers:
        job = Import(Request.of(user.root), workers)
        job.start(is_empty=True)
        list(workers.map(repr, [Task([], None)] * 2))  # these queue behind the reading
        summary = job.run(store)
    assert counts(summary) == (2 * FOR_WORKERS + 37, 0, 0, 3)
