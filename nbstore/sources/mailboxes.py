"""The folders of a mailbox on disk."""

import os
import re
import unicodedata
from contextlib import suppress
from itertools import islice

from nbstore.documents.charsets import decode
from nbstore.sources import finding
from nbstore.sources.files import in_stream
from nbstore.sources.folder_names import INBOX
from nbstore.sources.packing import COMPRESSED_NAME

_MBOX_SUFFIX = re.compile(r"\.(mbox|mbx|sbd)\Z", re.IGNORECASE)


def folder_name(entry: str) -> str:
    """A name on disk as text, whether in UTF-8, an older encoding or IMAP's modified UTF-7."""
    raw = os.fsencode(_MBOX_SUFFIX.sub("", COMPRESSED_NAME.sub("", entry)))
    return unicodedata.normalize("NFC", from_utf7(raw) if b"&" in raw else decode(raw))


def from_utf7(raw: bytes) -> str:
    """A name in IMAP's UTF-7, or as it stands if it is not, like a bare `R&D`."""
    from imapclient import imap_utf7

    with suppress(UnicodeError):
        if imap_utf7.encode(name := str(imap_utf7.decode(raw))) == raw:
            return name
    return decode(raw)


def mail_folders(root: str) -> dict[str, str]:
    """The path of each folder in a mailbox on disk, by its name, with `/` between levels."""
    found = {INBOX: root} if finding.is_maildir(root) else {}
    seen = {os.path.realpath(root)}
    stack = [("", root)]
    while stack:
        above, folder = stack.pop()
        own_parts = ("cur", "new", "tmp") if finding.is_maildir(folder) else ()
        for entry in sorted(os.listdir(folder)):
            path = os.path.join(folder, entry)
            hidden = finding.is_housekeeping(path)
            is_own_part = entry in own_parts or (_is_apples(folder) and not entry.endswith(".mbox"))
            if is_own_part or hidden or os.path.realpath(path) in seen:
                continue
            seen.add(os.path.realpath(path))
            name = folder_name(entry)
            name = above + (name[1:].replace(".", "/") if name.startswith(".") else name)
            if _is_mail_folder(path):
                found.setdefault(INBOX if name.upper() == INBOX else name, path)
            if os.path.isdir(path) and os.access(path, os.R_OK | os.X_OK):
                stack.append((name + "/", path))
    return found


def _is_apples(path: str) -> bool:
    """Apple Mail has a folder `NAME.mbox`, with the mail in a file `mbox` or as `.emlx` files."""
    return path.endswith(".mbox") and os.path.isdir(path)


def _is_mail_folder(path: str) -> bool:
    if not os.path.isdir(path):
        return is_mbox_folder(path)
    if finding.is_maildir(path) or _is_apples(path) or not os.access(path, os.R_OK | os.X_OK):
        return True
    return any(name.isdigit() or name == ".mh_sequences" for name in os.listdir(path))


def is_mbox_folder(path: str) -> bool:
    """Whether a file is a mail folder, rather than one message that has an envelope line."""
    name = COMPRESSED_NAME.sub("", os.path.basename(path))
    if not os.path.isfile(path) or name.isdigit() or name.lower().endswith(".eml"):
        return False
    if _MBOX_SUFFIX.search(name):
        return True
    if not finding.starts_mbox(path):
        return False
    with open(path, "rb") as stream:
        return not any(map(str.isdigit, name)) or len(list(islice(in_stream(stream, path), 2))) == 2


def is_mailbox(root: str) -> bool:
    names = (name for name in os.listdir(root) if folder_name(name).upper() == INBOX)
    return finding.is_maildir(root) or any(
        is_mbox_folder(path)
        or finding.is_maildir(path)
        or _is_apples(path)
        or os.path.exists(f"{path}/.mh_sequences")
        for path in (os.path.join(root, name) for name in names)
    )
