"""Making a folder in a Maildir, and the files in which Dovecot and mbsync describe one."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from nbstore.sources.folder_names import INBOX
from nbstore.watching.mailbox import RefusedError

_OF_MBSYNC = (".mbsyncstate", ".uidvalidity", ".isyncuidmap.db")  # the surest first
_TABBED_SUBSCRIPTIONS = b"V\t2\n"


def keywords(folder: str) -> dict[str, str]:
    """The letter that stands for each keyword in this folder's file names."""
    with suppress(OSError), open(f"{folder}/dovecot-keywords", encoding="latin-1") as file:
        lines = re.findall(r"^(1?\d|2[0-5]) (.+)", file.read(), re.MULTILINE | re.ASCII)
        return {word: chr(ord("a") + int(number)) for number, word in lines}
    return {}


def require_synced(inbox: str, target: str | None) -> None:
    """mbsync would expunge the server's copy of mail that goes to a folder the server lacks."""
    mark = next((name for name in _OF_MBSYNC if os.path.exists(f"{inbox}/{name}")), None)
    if mark and not (target and os.path.exists(f"{target}/{mark}")):
        raise RefusedError("mbsync does not sync that folder; create it on the server, and sync")


def create(root: str, paths: Mapping[str, str], folder: str) -> str:
    """Make a folder in the style of those at `paths`, and return its path."""
    from imapclient import imap_utf7

    others = [os.path.basename(path) for name, path in paths.items() if name != INBOX]
    is_dotted = paths[INBOX] == root and (not others or any(n.startswith(".") for n in others))
    if is_dotted and "." in folder:
        raise RefusedError("a Maildir folder's name has no dot; map another folder to it")
    encoded: str = imap_utf7.encode(folder).decode()
    levels = ["." + encoded.replace("/", ".")] if is_dotted else folder.split("/")
    if any(level in ("cur", "new", "tmp") for level in levels):
        raise RefusedError("Maildir keeps that name for itself; map another folder to it")
    path, like = root, os.stat(paths[INBOX])
    for level in levels:
        _make_folder(path := os.path.join(path, level), like)
    for part in "tmp", "new", "cur":
        _make_folder(os.path.join(path, part), like)
    if is_dotted:
        _subscribe(root, encoded, like)
    return path


def _make_folder(path: str, like: os.stat_result) -> None:
    with suppress(FileExistsError):
        os.mkdir(path, 0o700)
        _imitate(path, like.st_mode, like)


def _imitate(path: str, mode: int, like: os.stat_result) -> None:
    os.chmod(path, mode)
    if os.geteuid() == 0:
        os.chown(path, like.st_uid, like.st_gid)


def _subscribe(root: str, folder: str, like: os.stat_result) -> None:
    """Many clients hide a folder that is not in Dovecot's `subscriptions`."""
    path = os.path.join(root, "subscriptions")
    is_new = not os.path.exists(path)
    with open(path, "a+b") as file:
        file.seek(0)
        known = file.read()
        line = folder.encode().replace(
            b"/", b"\t" if known.startswith(_TABBED_SUBSCRIPTIONS) else b"."
        )
        if line not in known.splitlines():
            file.write((b"" if known[-1:] in b"\n" else b"\n") + line + b"\n")
    if is_new:
        _imitate(path, like.st_mode & 0o666, like)
