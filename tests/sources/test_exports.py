"""Mailboxes as programs save them."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from importlib import import_module

import pytest

from nbstore import Classifier, Mail, Store, classify_paths, import_folders
from nbstore.documents import limits
from nbstore.sources import packing
from tests.support import SHARED, execute, features_of, message, nbstore, one_line, views
from tests.watching.users import MaildirUser, label_of

COMPRESSORS = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": import_module(packing.ZSTD)}
ENVELOPE = b"From a@example.org Mon Jun  1 10:00:00 2020\n"
each_compressor = pytest.mark.parametrize("suffix", COMPRESSORS)


@pytest.fixture
def backend():
    return "sqlite"


def mbox(*messages, envelope=ENVELOPE):
    return b"".join(envelope + raw + b"\n" for raw in messages)


def emlx(raw, flags=1):
    plist = (
        b'<?xml version="1.0"?>\n<plist><dict><key>flags</key><integer>%d</integer></dict></plist>'
    )
    return b"%-10d\n%b%b" % (len(raw), raw, plist % flags)


def write(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def assert_has_learned(store, **expected):
    with Store(":memory:") as fresh:
        fresh.learn_many((Mail(raw), c) for c, mails in expected.items() for raw in mails)
        assert views(store) == views(fresh)


@each_compressor
@pytest.mark.parametrize("how", ["import", "watch"])
def test_a_compressed_maildir(store, tmp_path, suffix, how):
    user, compress = MaildirUser(tmp_path / "Maildir"), COMPRESSORS[suffix].compress
    user.deliver(compress(message("ham")), flags="S")
    user.deliver(compress(message("spam")), "Junk")
    user.deliver(compress(message("spam", 1))[:-30], "Junk")
    import_folders(store, user.root) if how == "import" else user.catch_up(store)
    assert_has_learned(store, ham=[message("ham")], spam=[message("spam")])


@each_compressor
def test_compressed_mboxes_and_messages_under_any_name(store, db, tmp_path, suffix):
    ham, compress = [message("ham", n) for n in range(6)], COMPRESSORS[suffix].compress
    files = {f"ham.mbox.{suffix}": mbox(*ham[:3]), "ham/more": mbox(*ham[3:5]), "ham/1": ham[5]}
    root = write(tmp_path / "mail", {name: compress(data) for name, data in files.items()})
    import_folders(store, root)
    nbstore("learn", "spam", "--db", db, stdin=compress(message("spam")))
    assert_has_learned(store, ham=ham, spam=[message("spam")])
    assert len(list(classify_paths(Classifier(store), root))) == 6


@pytest.mark.parametrize("start", [b"", ENVELOPE + b"Subject: a\n\n"])
def test_the_size_limit_holds_after_unpacking(store, tmp_path, monkeypatch, start):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 10_000)
    endless = gzip.compress(start + b"a " * 2_000_000) + b"never reached, and no gzip"
    (failure,) = import_folders(store, {"ham": write(tmp_path, {"bomb.gz": endless})}).failures
    assert "the limit" in failure.reason


def test_an_archive_that_is_cut_short_says_so(store, tmp_path):
    cut = gzip.compress(mbox(*(message("ham", n) for n in range(9))))[:-20]
    (failure,) = import_folders(store, {"ham": write(tmp_path, {"list.gz": cut})}).failures
    assert "cut short" in failure.reason


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_thunderbirds_bare_from_lines(store, tmp_path, newline):
    ham = [message("ham", n, body="From \nhere on\n") for n in range(5)]
    (tmp_path / "Inbox").write_bytes(mbox(*ham, envelope=b"From \n").replace(b"\n", newline))
    import_folders(store, tmp_path)
    assert_has_learned(store, ham=ham)


def test_apple_mails_own_folders_and_its_export(store, tmp_path):
    data, ham = "INBOX.mbox/7F3A/Data/1", [message("ham", n) for n in range(5)]
    files = {
        f"{data}/Messages/1.emlx": emlx(ham[0]),
        f"{data}/Messages/2.partial.emlx": emlx(ham[1], flags=16),
        f"{data}/Messages/3.emlx": emlx(ham[2], flags=0),
        f"{data}/Messages/4.emlx": emlx(ham[3], flags=3),
        f"{data}/Attachments/2/notes.txt": b"no mail",
        "INBOX.mbox/Info.plist": b"<plist/>",
        "INBOX.mbox/Work.mbox/mbox": mbox(ham[4]),
        "Junk.mbox/mbox": mbox(message("spam")),
        "Junk.mbox/table_of_contents": b"an index",
        "Deleted Messages.mbox/mbox": mbox(message("spam", 1)),
    }
    import_folders(store, write(tmp_path, files))
    assert_has_learned(store, ham=[ham[0], ham[1], ham[4]], spam=[message("spam")])


@pytest.mark.parametrize("named", ["All mail.mbox", ""])
def test_takeouts_labels_are_folders(store, tmp_path, named):
    expected = {
        "Inbox,Opened,Category Updates": ("ham", "weak"),
        "Inbox,Unread": None,
        "Inbox,Starred,Unread": ("ham", "import"),
        "Archived": ("ham", "weak"),
        'Opened,"Trips, long"': ("ham", "weak"),
        "=?UTF-8?Q?Posteingang,Ge=C3=B6ffnet?=": ("ham", "weak"),
        "Spam,Unread": ("spam", "weak"),
        "Trash,Spam": None,
        "Sent": None,
        "Drafts": None,
        "Chat": None,
    }
    mail = {
        labels: message("ham", n, X_Gmail_Labels=labels, To=f"{n}@example.net")
        for n, labels in enumerate(expected)
    }
    root = write(tmp_path / "Mail", {"All mail.mbox": mbox(*mail.values())}) / named
    import_folders(store, root)
    assert {labels: label_of(store, raw) for labels, raw in mail.items()} == expected
    assert store.sql("SELECT 1 FROM nbstore_senders WHERE address = '8@example.net'")
    import_folders(store, root, topics=True)
    assert store.categories() == {"Trips, long": 1, "ham": 4, "spam": 1}


def archive(kind):
    file = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(file, "w") as packed:
            packed.writestr("1.eml", message())
    else:
        with tarfile.open(fileobj=file, mode="w:gz") as packed:
            packed.addfile(tarfile.TarInfo("1.eml"))
    return file.getvalue()


@pytest.mark.parametrize(
    "name, data, cure",
    [
        ("mail.zip", archive("zip"), "a zip archive; unpack it"),
        ("mail.tgz", archive("tar"), "a tar archive; unpack it"),
        ("mail.pst", b"!BDN" + bytes(2_000_000), "readpst"),
        ("1.msg", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "msgconvert"),
    ],
    ids=["zip", "tar", "pst", "msg"],
)
def test_what_cannot_be_read_is_named_with_its_cure(db, store, tmp_path, name, data, cure):
    store.learn("word", "ham")
    path = write(tmp_path / "ham", {name: data}) / name
    for command in (
        ["import", path],
        ["import", tmp_path],
        ["learn", "ham", path],
        ["classify", path],
    ):
        done = nbstore(*command, "--db", db, code=None)
        assert done.returncode in (65, 66) and cure in one_line(done)


def as_an_older_extractor_read_it(store, db, id, source, category, origin="import", received=0):
    store.learn(["garbled", "lunch", "notes"], category, id=id)
    execute(
        db,
        f"UPDATE nbstore_documents SET extractor = 1, source = '{source}', origin = '{origin}',"
        f" received = {received} WHERE id = '{id}'",
    )


def test_a_file_that_now_has_another_id_replaces_what_it_gave_before(store, db, tmp_path):
    ham = [message("ham", n) for n in range(5)]
    files = {
        "ham/cur/1:2,RS": gzip.compress(ham[0]),
        "ham/2.emlx": emlx(ham[1]),
        "ham/Box": mbox(*ham[2:4], envelope=b"From \n"),
        "ham/notes.txt": b"lunch notes caf\xe9",
        "ham/7": ham[4],
    }
    root, first_in_box = write(tmp_path / "mail", files), 1591178400
    as_an_older_extractor_read_it(store, db, "t1:0", root / "ham/cur/1:2,S", "ham")
    as_an_older_extractor_read_it(store, db, "t1:1", root / "ham/2.emlx", "spam", "correction")
    as_an_older_extractor_read_it(store, db, "m1:2", root / "ham/Box", "ham", received=first_in_box)
    as_an_older_extractor_read_it(store, db, "t1:3", root / "ham/notes.txt", "ham")
    as_an_older_extractor_read_it(store, db, "m1:4", root / "ham/7", "earlier mail of that name")
    summary = import_folders(store, root)
    assert (summary.learned, summary.replaced) == (2, 4)
    assert store.categories() == {"earlier mail of that name": 1, "ham": 5, "spam": 1}
    assert label_of(store, ham[1]) == ("spam", "correction")
    assert import_folders(store, root).replaced == 0 and store.check().ok


@pytest.mark.skipif(not (SHARED / "hard-inputs").exists(), reason="the shared inputs are absent")
def test_the_shared_hard_inputs(tmp_path):
    folder = SHARED / "hard-inputs"
    for row in (folder / "README.md").read_text().splitlines():
        cells = [cell.split("`")[1::2] for cell in row.split("|")[1:-1]]
        if cells and cells[0] and not cells[0][0].endswith(("/", "mbox", "gz", "wrapped.eml")):
            for path in (path for name in cells[0] for path in folder.glob(name)):
                with Store(":memory:") as store:
                    import_folders(store, {"a": path})
                    found = {feature for feature, _ in views(store)[0]}
                for wanted in cells[1]:
                    assert wanted in found or any(
                        f.startswith(wanted) for f in found if wanted == "subject:"
                    ), path
                assert not found & set(cells[2]), path
    for name, expected in {
        "compressed-maildir": {"ham": 4, "spam": 4},
        "takeout.mbox": {"ham": 1, "spam": 1},
        "apple-export": {"ham": 1, "spam": 1},
    }.items():
        with Store(":memory:") as store:
            import_folders(store, folder / name)
            assert store.categories() == expected
    for name, count in ("list.mbox.gz", 4), ("thunderbird.mbox", 5):
        with Store(":memory:") as store:
            assert import_folders(store, {"a": folder / name}).learned == count
    wrapped, original = (
        Mail((folder / f"sa-{n}.eml").read_bytes()) for n in ("wrapped", "original")
    )
    assert (wrapped.id, features_of(wrapped)) == (original.id, features_of(original))
