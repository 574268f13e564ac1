"""The recipes of docs/delivery.md for Dovecot, Exim and the milter, each with the real program."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from nbstore import Store
from scripts.servers import postfix
from scripts.servers.dovecot import Dovecot
from scripts.servers.postgres import Postgres
from scripts.servers.spamd import Served
from tests.spamd.test_delivery import recipe, run, verdict_on
from tests.spamd.test_service import HAM, SPAM, train
from tests.support import message, missing, program
from tests.watching.users import until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="these servers change their user")

SOCKET = "/run/nbstore/spamd.sock"
FORGED = b"X-NBStore: ham; forged\n"
EXIM = """
primary_hostname = example.org
spool_directory = {folder}/spool
log_file_path = {folder}/spool/%slog
keep_environment =
acl_smtp_rcpt = accept
acl_smtp_data = data
{main}
begin acl
data:
{acl}
accept
begin routers
everybody:
  driver = accept
  transport = maildir
begin transports
maildir:
  driver = appendfile
  maildir_format
  directory = {folder}/home/Maildir
  user = nobody
"""
USERS_OWN_RULE = (
    'require ["fileinto", "mailbox"]; if exists "List-Id" { fileinto :create "Lists"; }'
)


@pytest.fixture
def folder():
    """Unlike pytest's, this folder is open to the users that mail servers run as."""
    with tempfile.TemporaryDirectory(prefix="nbstore-") as name:
        os.chmod(name, 0o755)
        os.mkdir(f"{name}/home")
        os.chown(f"{name}/home", 65534, 65534)
        yield Path(name)


@pytest.fixture
def mail_store(folder):
    with Store(folder / "store.db") as store:
        yield train(store)


def serving(folder, *arguments):
    place = "--socket", folder / "s", "--socket-mode", 666
    return Served(folder / "log", "--db", folder / "store.db", *place, *arguments)


def delivered(maildir):
    return [path.read_bytes() for path in maildir.glob("new/*")]


def as_the_system_service():
    return recipe("StateDirectory=").partition("--socket-mode 660 \\")[2].splitlines()[1].split()


@pytest.fixture
def sieved(folder, mail_store):
    """Dovecot with both recipes, and a login in the local domain."""
    sievec, spamc = program("sievec"), program("spamc")
    paths = {"/etc/dovecot/nbstore": folder, SOCKET: folder / "s", "/usr/bin/spamc": spamc}
    settings = recipe("sieve_plugins", paths) + recipe("imapsieve_mailbox1_name", paths)
    (folder / "spamc").write_text(recipe("#!/bin/sh", paths))
    (folder / "spamc").chmod(0o755)
    scripts = {"stamp": 'filter "spamc"', "junk": "fileinto :create"}
    scripts |= {"junked": '"-L", "spam"', "rescued": '"-L", "ham"'}
    with Dovecot(settings) as dovecot:
        for name, mark in scripts.items():
            (folder / f"{name}.sieve").write_text(recipe(mark))
            run(sievec, "-c", dovecot.folder / "dovecot.conf", folder / f"{name}.sieve")
        yield dovecot, dovecot.new_user("pat@example.org")


def by_lda(dovecot, user, raw):
    run(
        "/usr/lib/dovecot/dovecot-lda", "-c", dovecot.folder / "dovecot.conf", "-d", user, stdin=raw
    )


def test_sieve_files_spam_unless_the_users_own_rule_does(folder, sieved):
    inbox, from_a_list = sieved[0].maildir(sieved[1]), b"List-Id: <a.example>\n" + SPAM
    (inbox.parent / ".dovecot.sieve").write_text(USERS_OWN_RULE)
    with serving(folder, *as_the_system_service()):
        for raw in FORGED + SPAM, HAM, from_a_list:
            by_lda(*sieved, raw)
    assert [verdict_on(raw, SPAM) for raw in delivered(inbox / ".Junk")] == ["spam"]
    assert [verdict_on(raw, HAM) for raw in delivered(inbox)] == ["ham"]
    assert [verdict_on(raw, from_a_list) for raw in delivered(inbox / ".Lists")] == ["spam"]
    by_lda(*sieved, SPAM)
    assert SPAM in delivered(inbox)


def test_imapsieve_teaches_the_users_own_model(folder, mail_store, sieved):
    dovecot, user = sieved
    stamp = b"X-NBStore: spam; score=1.0\n"

    def move(source, target):
        imap.select_folder(source)
        imap.move(imap.search(), target)
        return own.categories()

    def upload(raw, target):
        imap.append(target, raw)
        return own.categories()

    with Store(folder / "store.db", "pat") as own, dovecot.client(user) as imap:
        imap.create_folder("Deleted Messages")
        with serving(folder, *as_the_system_service()):
            by_lda(*sieved, SPAM)
            assert move("Junk", "Deleted Messages") == {}
            by_lda(*sieved, SPAM)
            assert move("Junk", "INBOX") == {"ham": 1}
            assert move("INBOX", "Junk") == {"spam": 1}
            assert upload(message("spam", 1), "Junk") == {"spam": 2}
            assert upload(stamp + message("spam", 2), "Junk") == {"spam": 2}
            assert upload(message("ham", 1), "INBOX") == {"spam": 2}
            assert upload(stamp + message("ham", 2), "INBOX") == {"ham": 1, "spam": 2}
        assert move("INBOX", "Junk") == {"ham": 1, "spam": 2}
    assert mail_store.models() == {"default": 80, "pat": 3}


def test_exim_stamps_mail_and_refuses_only_sure_spam(folder, mail_store):
    exim, config = program("exim4"), folder / "exim.conf"
    if b"Content_Scanning" not in run(exim, "-bV"):
        missing("an Exim that scans content, such as exim4-daemon-heavy")
    (folder / "spool").mkdir()
    shutil.chown(folder / "spool", "Debian-exim", "Debian-exim")
    main = recipe("spamd_address", {SOCKET: folder / "s"})

    def send(raw, *marks):
        """The delivered message's X-NBStore lines, or None if it was refused."""
        acl = "".join(map(recipe, marks))
        config.write_text(EXIM.format(folder=folder, main=main, acl=acl))
        envelope = b"HELO a\nMAIL FROM:<a@example.org>\nRCPT TO:<b@example.org>\nDATA\n"
        dialogue = (envelope + raw + b".\nQUIT\n").replace(b"\n", b"\r\n")
        if b"550 This message" in run(exim, "-C", config, "-bs", "-odq", stdin=dialogue):
            return None
        run(exim, "-C", config, "-qf")
        (mail,) = delivered(folder / "home/Maildir")
        shutil.rmtree(folder / "home/Maildir")
        assert mail.endswith(raw.partition(b"\n\n")[2])
        return [line.partition(b";")[0] for line in mail.splitlines() if b"NBStore" in line]

    both = "add_header", "deny spam"
    with serving(folder):
        assert send(FORGED + SPAM, "add_header") == [b"X-NBStore: spam"]
        assert send(SPAM, *both) is None
        assert send(HAM, *both) == [b"X-NBStore: ham"]
        mail_store.delete_category("ham")
        assert send(SPAM, *both) == [b"X-NBStore: unsure"]
    assert send(FORGED + SPAM, *both) == []


@pytest.mark.parametrize("refusing", [False, True])
def test_postfix_flags_or_refuses_sure_spam_by_the_recipients_model(folder, mail_store, refusing):
    options = recipe("OPTIONS=", {SOCKET: folder / "s"}).split('"')[1].split()
    milter = program("spamass-milter"), "-p", folder / "m", *["-r", -1] * refusing, *options
    settings = recipe("smtpd_milters", {"/spamass/spamass.sock": folder / "m"})
    with Store(folder / "store.db", "pat") as own:
        own.configure(base="default", allow="spam.example")
    if not postfix.installation():
        missing("Postfix")
    with (
        serving(folder, "--spam-headers", *as_the_system_service()),
        subprocess.Popen(map(str, milter), umask=0) as process,
        postfix.Postfix(settings) as server,
    ):
        try:
            until((folder / "m").exists)
            spam, ham, spared = map(server.deliver, (SPAM, HAM, SPAM), ("lee", "lee", "pat"))
        finally:
            process.kill()
    assert spam is None if refusing else b"\nX-Spam-Flag: YES\n" in spam
    for mail, sent in (ham, HAM), (spared, SPAM):
        assert b"X-Spam-Status: No," in mail and b"X-Spam-Flag" not in mail
        assert mail.endswith(sent.partition(b"\n\n")[2])


def test_the_health_probe_fails_while_the_database_is_down(postgres, folder):
    probe = "sh", "-c", recipe("Subject: probe", {SOCKET: folder / "s"})
    with Postgres(fsync=False) as server, Store(url := server.new_database()) as store:
        train(store)
        with Served(folder / "log", "--db", url, "--socket", folder / "s"):
            run(*probe)
            server.stop()
            run(*probe, code=74)
