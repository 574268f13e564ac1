"""The recipes of docs/delivery.md for Dovecot, Exim and the milter, each with the real program."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from nbstore import Store
from scripts.servers.dovecot import Dovecot
from scripts.servers.spamd import Served
from tests.spamd.test_delivery import recipe, run, verdict_on
from tests.spamd.test_service import HAM, SPAM, train
from tests.support import missing, program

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
MILTER_CLIENT = """
local c = mt.connect("unix:" .. socket, 600, 0.1)
mt.macro(c, SMFIC_CONNECT, "j", "example.org", "_", "localhost")
mt.conninfo(c, "localhost", "127.0.0.1")
mt.helo(c, "localhost")
mt.mailfrom(c, "<sender@example.org>")
mt.rcptto(c, "<reader@example.org>")
local header, body = io.read("*a"):match("(.-\\n)\\n(.*)")
for name, value in header:gmatch("(.-): (.-)\\n") do mt.header(c, name, value) end
mt.eoh(c)
mt.bodystring(c, body)
mt.eom(c)
print(mt.getheader(c, "X-Spam-Flag", 0), mt.getheader(c, "X-Spam-Status", 0))
print(mt.eom_check(c, MT_BODYCHANGE), mt.getreply(c) == SMFIR_REPLYCODE)
"""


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


def test_sieve_files_spam_and_imapsieve_learns_from_moves(folder):
    sievec, spamc = program("sievec"), program("spamc")
    paths = {"/etc/dovecot/nbstore": folder, SOCKET: folder / "s", "/usr/bin/spamc": spamc}
    settings = recipe("sieve_plugins", paths) + recipe("imapsieve_mailbox1_name", paths)
    (folder / "spamc").write_text(recipe("#!/bin/sh", paths))
    (folder / "spamc").chmod(0o755)

    def deliver(raw):
        run("/usr/lib/dovecot/dovecot-lda", "-c", config, "-d", user, stdin=raw)

    def move(source, target):
        imap.select_folder(source)
        imap.move(imap.search(), target)
        return own.categories()

    with Dovecot(settings) as dovecot:
        config, user = dovecot.folder / "dovecot.conf", dovecot.new_user()
        inbox = dovecot.maildir(user)
        for name, mark in ("deliver.sieve", 'filter "spamc"'), ("moved.sieve", "pipe :copy"):
            (folder / name).write_text(recipe(mark))
            run(sievec, "-c", config, folder / name)
        with Store(folder / "store.db", user) as own, dovecot.client(user) as imap:
            train(own)
            imap.create_folder("Trash")
            with serving(folder, "--per-user"):
                deliver(FORGED + SPAM)
                deliver(HAM)
                assert [verdict_on(raw, SPAM) for raw in delivered(inbox / ".Junk")] == ["spam"]
                assert [verdict_on(raw, HAM) for raw in delivered(inbox)] == ["ham"]
                assert own.categories() == {"ham": 40, "spam": 40}
                assert move("Junk", "INBOX") == {"ham": 41, "spam": 40}
                assert move("INBOX", "Junk") == {"ham": 40, "spam": 42}
                assert move("Junk", "Trash") == {"ham": 40, "spam": 42}
            deliver(SPAM)
            assert delivered(inbox) == [SPAM]
            assert move("INBOX", "Junk") == {"ham": 40, "spam": 42}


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
def test_spamass_milter_flags_or_refuses_sure_spam(folder, mail_store, refusing):
    options = recipe("OPTIONS=", {SOCKET: folder / "s"}).split('"')[1].split()
    (folder / "client.lua").write_text(MILTER_CLIENT)
    client = program("miltertest"), "-D", f"socket={folder}/m", "-s", folder / "client.lua"
    milter = program("spamass-milter"), "-p", folder / "m", *["-r", -1] * refusing, *options
    with serving(folder, "--spam-headers"), subprocess.Popen(map(str, milter)) as process:
        try:
            spam, ham = (run(*client, stdin=raw).decode().split() for raw in (SPAM, HAM))
        finally:
            process.kill()
    assert spam[:2] + spam[-2:] == ["YES", "Yes,", "false", str(refusing).lower()]
    assert ham[:2] + ham[-2:] == ["nil", "No,", "false", "false"]
