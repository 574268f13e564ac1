"""The real spamc and procmail, and the recipes of docs/delivery.md."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from nbstore import Store
from nbstore.storage import access_to
from scripts.servers.spamd import Served
from tests.spamd.test_service import HAM, SPAM, train
from tests.support import ROOT, message, program

ENVELOPE = b"From sender@example.org  Mon Jun  1 10:00:00 2020\n"
LARGE = SPAM + b"cheap pills\n" * 50_000
UNSURE = b"zebra quartz\n\nviolin\n\n"
NBSTORE = str(Path(sys.executable).with_name("nbstore"))


def recipe(mark, paths=()):
    """The only block in the docs that has this text, with some paths replaced."""
    blocks = re.findall(r"(?ms)^```\w*\n(.*?)^```", (ROOT / "docs/delivery.md").read_text())
    (block,) = (block for block in blocks if mark in block)
    for old, new in dict(paths).items():
        block = block.replace(old, str(new))
    return block


def run(*command, stdin=b"", code=0, **more):
    done = subprocess.run(
        list(map(str, command)), input=stdin, capture_output=True, timeout=120, **more
    )
    assert done.returncode == code, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


def verdict_on(stamped, original):
    line, _, rest = stamped.partition(b"\n")
    assert rest == original
    return re.match(rb"X-NBStore: (\w+);", line)[1].decode()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with Store(folder / "store.db") as store:
        train(store)
    arguments = "--db", folder / "store.db", "--socket", folder / "s", "--max-size", 1_000_000
    with Served(folder / "log", *arguments) as served:
        yield served


@pytest.fixture
def spamc(server):
    return lambda raw, *flags, **more: run(
        program("spamc"), "-U", server.address, *flags, stdin=raw, **more
    )


def test_spamc_understands_every_reply(spamc):
    assert spamc(b"", "-K").startswith(b"SPAMD/1.5 0")
    assert re.fullmatch(rb"\d+\.\d/5\.0\n", spamc(SPAM, "-c", code=1))
    assert re.fullmatch(rb"-\d\.\d/5\.0\n", spamc(HAM, "-c"))
    assert re.fullmatch(rb"[0-4]\.\d/5\.0\n", spamc(UNSURE, "-c"))
    assert spamc(SPAM, "-y") == b"NBSTORE_SPAM"
    assert b"\nham; score=" in spamc(HAM, "-R")
    assert b"\nspam; score=" in spamc(SPAM, "-r")
    assert spamc(HAM, "-r") == b""
    assert verdict_on(spamc(SPAM, "-E", code=1), SPAM) == "spam"


def test_spamc_teaches_and_unteaches(spamc):
    raw = message("spam", 200)
    assert b"successfully" in spamc(raw, "-L", "spam")
    assert b"successfully" in spamc(raw, "-L", "forget")
    assert b"already" in spamc(raw, "-L", "forget")


@pytest.mark.parametrize("flags", [(), ("--headers",)])
@pytest.mark.parametrize(
    "raw",
    [
        HAM,
        HAM.replace(b"\n", b"\r\n"),
        HAM.rstrip() + b"\xff\r",
        b"To: a\n\r\nmixed line ends\n\nbody\n",
        b"\nno header\n\nbody\n",
    ],
    ids=["LF", "CRLF", "no last line end", "mixed", "no header"],
)
def test_spamc_returns_the_message_to_the_byte(spamc, raw, flags):
    assert verdict_on(spamc(raw, "-x", *flags), raw)


def test_a_body_with_nul_survives_spamcs_way_of_joining_it_to_new_headers(spamc):
    raw = HAM + b"before\0after\n"
    assert verdict_on(spamc(raw), raw) == "ham"
    assert spamc(raw, "--headers") == raw


def test_large_mail_needs_the_size_flag_and_larger_mail_passes_unchanged(spamc):
    assert spamc(LARGE) == LARGE
    assert verdict_on(spamc(LARGE, "-s", 50_000_000), LARGE) == "spam"
    assert spamc(LARGE * 2, "-s", 50_000_000) == LARGE * 2
    spamc(LARGE * 2, "-s", 50_000_000, "-x", code=os.EX_IOERR)


@pytest.fixture
def deliver(tmp_path):
    """Runs procmail, and returns the folder and the bytes of what it delivered."""

    def procmail(rules, raw, default="Maildir/", code=0):
        (tmp_path / "Maildir").mkdir(exist_ok=True)
        (tmp_path / "rc").write_text(rules)
        settings = f"HOME={tmp_path}", f"DEFAULT={tmp_path}/{default}", "SHELL=/bin/sh"
        run(program("procmail"), "-m", *settings, "rc", stdin=raw, code=code, cwd=tmp_path)
        for path in tmp_path.glob("Maildir/**/new/*"):
            data = path.read_bytes()
            path.unlink()
            return path.parent.parent.name, data
        return None

    program("spamc")
    return procmail


def through(socket):
    return recipe("\n| spamc", {"$HOME/.local/share/nbstore/spamd.sock": socket})


def test_procmail_files_sure_spam_alone(deliver, server):
    rules = through(server.address)
    for raw, expected in (SPAM, "spam"), (LARGE, "spam"), (HAM, "ham"), (UNSURE, "unsure"):
        folder, delivered = deliver(rules, ENVELOPE + raw)
        assert verdict_on(delivered.rstrip(), raw.rstrip()) == expected
        assert folder == (".Junk" if expected == "spam" else "Maildir")
    assert deliver(rules, b"X-NBStore: spam; forged\n" + HAM)[0] == "Maildir"


def test_in_an_mbox_the_header_is_below_the_from_line(deliver, server, tmp_path):
    deliver(through(server.address), ENVELOPE + HAM, default="mbox")
    assert (tmp_path / "mbox").read_bytes().startswith(ENVELOPE + b"X-NBStore: ham;")


def test_procmail_delivers_unchanged_when_the_server_or_its_store_is_gone(deliver, tmp_path):
    with Store(tmp_path / "store.db") as store:
        train(store)
        with Served(
            tmp_path / "log", "--db", access_to(store).database.name, "--socket", tmp_path / "s"
        ):
            store.delete_model("default")
            assert deliver(through(tmp_path / "s"), SPAM + b"\n") == ("Maildir", SPAM + b"\n")
    assert deliver(through(tmp_path / "s"), SPAM + b"\n") == ("Maildir", SPAM + b"\n")


def test_procmail_needs_the_w_flag_to_survive_a_filter_that_fails(deliver):
    assert deliver(":0fw\n| cat >/dev/null; exit 1\n", HAM + b"\n")[1] == HAM + b"\n"
    assert not deliver(":0f\n| cat >/dev/null; exit 1\n", HAM)[1].strip()
    assert not deliver(":0fw\n| cat >/dev/null\n", HAM)[1].strip()


def test_procmail_with_filter_stamps_or_else_defers(deliver, tmp_path):
    rules = recipe("nbstore filter", {"$HOME/.local/bin/nbstore": NBSTORE})
    assert deliver(rules, SPAM, code=os.EX_TEMPFAIL) is None
    (tmp_path / ".local/share/nbstore").mkdir(parents=True)
    with Store(tmp_path / ".local/share/nbstore/store.db") as store:
        train(store)
    assert verdict_on(deliver(rules, SPAM + b"\n")[1], SPAM + b"\n") == "spam"


@pytest.mark.parametrize("mark", ["default.target", "multi-user.target"])
def test_systemd_finds_no_fault_in_the_units(tmp_path, mark):
    unit = tmp_path / "nbstore.service"
    paths = {"%h/.local/bin/nbstore": NBSTORE, "/usr/local/bin/nbstore": NBSTORE}
    unit.write_text(recipe(mark, paths))
    command = program("systemd-analyze"), "verify", unit
    assert b"nbstore" not in run("sh", "-c", '"$@" 2>&1', "sh", *command)
