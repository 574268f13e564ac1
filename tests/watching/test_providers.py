"""Servers that refuse, throttle, hang up or lack something. Only Dovecot itself is real."""

import re
import subprocess

import pytest

from nbstore import Mail, NBStoreError, Watcher
from nbstore.watching import arrivals, backlog, watcher
from tests.support import message, nbstore, one_line, program
from tests.watching.provider import Provider
from tests.watching.test_imap import user_of
from tests.watching.users import LONG_AGO, label_of, puzzling, running, train, until

pytestmark = pytest.mark.parametrize("kind, backend", [("imap", "sqlite")])


@pytest.fixture
def provider(user):
    proxy = Provider(user.server)
    user.mailbox = f"imaps://{user.name}@127.0.0.1:{proxy.port}"
    yield proxy
    proxy.close()


def test_a_file_that_dovecot_cannot_read_stops_nothing_and_is_read_later(store, user, caplog):
    user.fill("Archive", "ham", range(5))
    user.fill("Junk", "spam", range(2))
    bad = sorted((user.root / ".Archive").glob("[cn]*/*"))[2]
    bad.chmod(0)
    user.catch_up(store)
    assert store.categories() == {"ham": 4, "spam": 2}
    assert "cannot read 1 in 'Archive' for now" in caplog.text
    bad.chmod(0o600)
    user.catch_up(store)
    assert store.categories() == {"ham": 5, "spam": 2}


def test_a_folder_that_is_listed_in_broken_utf7_is_read(store, user, provider):
    user.fill("R&D", "ham", range(2))
    user.fill("Junk", "spam", range(2))
    provider.rewrite = lambda line: line.replace(b"R&-D", b"R&D")
    user.catch_up(store)
    assert store.categories()["spam"] == 2
    assert any(re.match(r'EXAMINE "?R&D', command) for command in provider.commands)


@pytest.mark.parametrize(
    "refusal",
    ["Request is throttled.", "BAD Request is throttled.", "[LIMIT] slow down", "Try again"],
)
def test_a_refused_fetch_is_tried_again(store, user, provider, refusal):
    user.fill("Junk", "spam", range(20))
    provider.refuse = lambda command: "BODY" in command and refusal
    user.catch_up(store)
    asked = sum("BODY" in command for command in provider.commands)
    assert store.categories() == {} and asked == (21 if refusal == "Try again" else 3)
    provider.refuse = lambda _: None
    user.catch_up(store)
    assert store.categories() == {"spam": 20}


def test_a_running_watcher_sorts_what_it_was_refused(store, user, provider, monkeypatch, caplog):
    monkeypatch.setattr(backlog, "_FIRST_RETRY_SECONDS", 0.1)
    train(store)
    with running(user, store):
        provider.refuse = lambda command: "FETCH" in command and "Request is throttled."
        raw = user.deliver(message("spam"))
        until(lambda: "throttled" in caplog.text)
        provider.refuse = lambda _: None
        until(lambda: user.where(raw) == ["Junk"])


def test_a_junk_that_is_refused_at_the_first_start_is_learned_later(store, user, provider, caplog):
    user.fill("INBOX", "ham", range(2))
    user.deliver(message("spam"), "Junk")
    provider.refuse = lambda command: "Junk" in command and "[UNAVAILABLE] not now"
    user.catch_up(store)
    assert "cannot open 'Junk' for now" in caplog.text and "no spam learned yet" in caplog.text
    provider.refuse = lambda _: None
    user.catch_up(store)
    assert store.categories() == {"ham": 2, "spam": 1}


def test_the_first_start_fetches_only_the_newest_that_it_learns_from(
    store, user, provider, monkeypatch
):
    monkeypatch.setattr(arrivals, "MOST_OF_A_FOLDER", 3)
    monkeypatch.setattr(arrivals, "LARGEST_OLD", 5000)
    archive = [user.deliver(puzzling(n), "Archive", "S", LONG_AGO - 9 * n) for n in range(6)]
    user.deliver(puzzling(9) + b"long\n" * 2000, "Archive", "S", LONG_AGO)
    unread = user.fill("INBOX", "ham", range(3), flags="")
    user.fill("Trash", "ham", range(3, 6))
    user.fill("Sent", "ham", range(6, 9))
    user.catch_up(store)
    assert [bool(label_of(store, raw)) for raw in archive] == [True] * 3 + [False] * 3
    assert provider.bodies == 3

    user.move(archive[5], "Archive", "Junk")
    user.flag(unread[0], "INBOX", "R")
    user.catch_up(store)
    assert label_of(store, archive[5]) == ("spam", "correction")
    assert label_of(store, unread[0]) == ("ham", "import")


def test_the_first_start_sorts_new_mail_early_and_resumes(store, user, provider, monkeypatch):
    monkeypatch.setattr(backlog, "SLICE", 4)
    train(store)
    user.fill("Archive", "ham", range(20))
    new = user.deliver(message("spam"))
    cut_off = user.watcher(store, on_decision=lambda _: cut_off.stop())
    cut_off.run_once()
    assert user.where(new) == ["Junk"] and store.categories()["ham"] < 45
    user.catch_up(store)
    assert store.categories() == {"ham": 60, "spam": 40}
    assert provider.bodies == 22  # the one that was moved is read again where it lands


def test_without_move_no_other_message_is_expunged(store, user):
    train(store)
    with user_of("imap_capability = IMAP4rev1 UIDPLUS") as someone:
        deleted = someone.deliver(message("ham"), flags="T")
        someone.catch_up(store)
        spam = someone.deliver(message("spam"))
        someone.catch_up(store)
        assert someone.contents() == {"INBOX": [deleted], "Junk": [spam]}
    assert store.categories() == {"ham": 40, "spam": 40}


def test_a_server_that_wants_an_id_gets_one(store, user, provider):
    user.fill("Junk", "spam", [1])

    def unsafe_login(command):
        has_id = any(earlier.startswith("ID (") for earlier in provider.commands)
        return command.startswith("EXAMINE") and not has_id and "Unsafe Login"

    provider.refuse = unsafe_login
    user.catch_up(store)
    assert store.categories() == {"spam": 1}


def test_a_line_before_idles_go_ahead_is_no_error(store, user, provider, monkeypatch, caplog):
    monkeypatch.setattr(watcher, "POLL_SECONDS", 3600)
    provider.rewrite = lambda line: b"* 0 RECENT\r\n" + line if line == b"+ idling" else line
    train(store)
    with running(user, store):
        until(lambda: "IDLE" in provider.commands)
        raw = user.deliver(message("spam"))
        until(lambda: user.where(raw) == ["Junk"])
    assert "next attempt" not in caplog.text


@pytest.mark.parametrize(
    "typo",
    [
        "imaps:/me:hunter2@host",
        "imaps:me:hunter2@host",
        "me:hunter2@host",
        "imaps//me:hunter2@host",
        "imaps://me%3Ahunter2@host",
        "imaps:/me:hun/hunter2@host",
    ],
)
def test_a_mistyped_url_shows_no_password(db, kind, typo):
    for command in "watch", "import":
        assert "hunter2" not in one_line(nbstore(command, typo, "--db", db, code=None))


def test_a_wrong_private_ca_is_named(store, user, tmp_path):
    other = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=other"
    command = [program("openssl"), *other.split(), "-keyout", "key", "-out", "other.pem"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    with pytest.raises(NBStoreError, match=r"other\.pem must have the CA that signed it"):
        Watcher(store, user.mailbox, password="x", ca_file=str(tmp_path / "other.pem")).run_once()


MBSYNC = """
IMAPStore server
Host 127.0.0.1
Port {port}
User {user}
Pass {password}
SSLType None
AuthMechs PLAIN

MaildirStore local
Path {root}/
Inbox {root}/INBOX
SubFolders Verbatim

Channel all
Far :server:
Near :local:
Patterns *
Create Near
Expunge Both
SyncState {state}
"""


@pytest.mark.parametrize("state", ["*", "state/"])
def test_with_mbsync_no_move_costs_the_servers_copy(store, user, tmp_path, later, caplog, state):
    root, server = tmp_path / "local", user.server
    root.mkdir()
    values = {"port": server.starttls_port, "user": user.name, "password": server.password}
    place = state if state == "*" else f"{tmp_path}/{state}"
    (tmp_path / "rc").write_text(MBSYNC.format(**values, root=root, state=place))

    def sync_and_watch():
        for step in range(2):
            subprocess.run([program("mbsync"), "-qq", "-c", tmp_path / "rc", "all"], check=True)
            if step == 0:
                Watcher(store, root).run_once()

    train(store)
    sync_and_watch()
    raw = user.deliver(message("spam"))
    sync_and_watch()
    assert user.where(raw) == ["INBOX"] and "create it on the server" in caplog.text

    user.create("Junk")
    later(1)
    sync_and_watch()
    contents = user.contents()
    assert (contents["INBOX"], [Mail(m).id for m in contents["Junk"]]) == ([], [Mail(raw).id])
    user.move(contents["Junk"][0], "Junk", "INBOX")
    sync_and_watch()
    assert label_of(store, raw) == ("ham", "correction")
