"""The recipes of docs/delivery.md for Dovecot, Exim and the milter, each with the real program."""

import imaplib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from nbstore import Store
from scripts.benchmarks.serve import Served
from scripts.servers.postgres import free_port
from tests.filtering.test_delivery import recipe, run, verdict_on
from tests.filtering.test_spamd_service import HAM, SPAM, train
from tests.support import program

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="these servers change their user")

SOCKET = "/run/nbstore/spamd.sock"
FORGED = b"X-NBStore: ham; forged\n"
DOVECOT = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/dovecot.log
protocols = imap
listen = 127.0.0.1
ssl = no
mail_location = maildir:~/Maildir
postmaster_address = postmaster@example.org
passdb {{
  driver = static
  args = password=secret
}}
userdb {{
  driver = static
  args = uid=65534 gid=65534 home={folder}/home
}}
service imap-login {{
  inet_listener imap {{
    port = {port}
  }}
}}
"""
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


@contextmanager
def running(*command):
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for_port(port, process):
    deadline = time.monotonic() + 60
    while True:
        assert process.poll() is None and time.monotonic() < deadline
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)


def delivered(folder, name=""):
    return [path.read_bytes() for path in (folder / "home/Maildir" / name).glob("new/*")]


def test_sieve_files_spam_and_imapsieve_learns_from_moves(folder):
    paths = {
        "/etc/dovecot/nbstore": folder,
        SOCKET: folder / "s",
        "/usr/bin/spamc": program("spamc"),
    }
    port, config = free_port(), folder / "dovecot.conf"
    recipes = recipe("sieve_plugins", paths) + recipe("imapsieve_mailbox1_name", paths)
    config.write_text(DOVECOT.format(folder=folder, port=port) + recipes)
    (folder / "spamc").write_text(recipe("#!/bin/sh", paths))
    (folder / "spamc").chmod(0o755)
    for name, mark in ("deliver.sieve", 'filter "spamc"'), ("moved.sieve", "pipe :copy"):
        (folder / name).write_text(recipe(mark))
        run(program("sievec"), "-c", config, folder / name)

    def deliver(raw):
        run("/usr/lib/dovecot/dovecot-lda", "-c", config, "-d", "alice", stdin=raw)

    def move(source, target):
        imap.select(source)
        assert imap.uid("MOVE", "1:*", target)[0] == "OK"
        return own.categories()

    with (
        Store(folder / "store.db", "alice") as own,
        running(program("dovecot"), "-F", "-c", config) as dovecot,
    ):
        train(own)
        wait_for_port(port, dovecot)
        with imaplib.IMAP4("127.0.0.1", port, timeout=60) as imap:
            imap.login("alice", "secret")
            imap.create("Trash")
            with serving(folder, "--per-user"):
                deliver(FORGED + SPAM)
                deliver(HAM)
                assert [verdict_on(raw, SPAM) for raw in delivered(folder, ".Junk")] == ["spam"]
                assert [verdict_on(raw, HAM) for raw in delivered(folder)] == ["ham"]
                assert own.categories() == {"ham": 40, "spam": 40}
                assert move("Junk", "INBOX") == {"ham": 41, "spam": 40}
                assert move("INBOX", "Junk") == {"ham": 40, "spam": 42}
                assert move("Junk", "Trash") == {"ham": 40, "spam": 42}
            deliver(SPAM)
            assert delivered(folder) == [SPAM]
            assert move("INBOX", "Junk") == {"ham": 40, "spam": 42}


def test_exim_stamps_mail_and_refuses_only_sure_spam(folder, mail_store):
    exim, config = program("exim4"), folder / "exim.conf"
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
        (mail,) = delivered(folder)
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
    with serving(folder, "--spam-headers"), running(*milter) as process:
        spam, ham = (run(*client, stdin=raw).decode().split() for raw in (SPAM, HAM))
        process.kill()  # it is slow to notice SIGTERM
    assert spam[:2] + spam[-2:] == ["YES", "Yes,", "false", str(refusing).lower()]
    assert ham[:2] + ham[-2:] == ["nil", "No,", "false", "false"]
