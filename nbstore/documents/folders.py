"""Which folder holds which category."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from nbstore.documents import files, finding, mbox
from nbstore.documents.charsets import decode_labelled
from nbstore.documents.files import Item, Skipped
from nbstore.errors import NotFoundError, UsageError
from nbstore.names import UNSURE

INBOX, JUNK, ARCHIVE, NO_VOTE = "INBOX", "Junk", "Archive", "no vote"
_USUAL_NAMES = {
    JUNK: "junk|spam|junk e-mail|junk email|junk mail|junk-e-mail|bulk mail|courrier indésirable"
    "|indésirables|correo no deseado|posta indesiderata|ongewenste e-mail|спам|垃圾邮件|迷惑メール",
    ARCHIVE: "archive|archives|archiv|archivo|archivio|archief",
    NO_VOTE: "trash|bin|deleted|deleted items|deleted messages|drafts|draft|templates|outbox|unsure"
    "|unsent messages|sent|sent items|sent mail|sent-mail|sent messages|all mail"
    "|papierkorb|gelöschte elemente|gesendet|gesendete elemente|gesendete objekte|entwürfe"
    "|corbeille|éléments supprimés|envoyés|éléments envoyés|brouillons|papelera|enviados"
    "|borradores|cestino|posta inviata|bozze|prullenbak|verzonden|concepten"
    "|корзина|отправленные|черновики|已删除|已发送|草稿箱|ゴミ箱|送信済み|下書き",
}
_ROLES = {name: role for role, names in _USUAL_NAMES.items() for name in names.split("|")}
_MBOX_SUFFIX = re.compile(r"\.(mbox|mbx|sbd)\Z", re.IGNORECASE)


class Labelled(NamedTuple):
    """A path whose documents belong to one category, less what is in `leave_out`."""

    category: str
    path: str
    leave_out: frozenset[finding.Identity] = frozenset()
    in_mailbox: bool = False  # part of a live mailbox, where a filter may have filed the mail
    is_inbox: bool = False

    def items(self) -> Iterator[Item | Skipped]:
        return finding.find(self.path, self.leave_out)


def role_of(folder: str) -> str | None:
    """What a mail folder such as `Archive/2020` is for, going by its name."""
    names = folder.casefold().split("/")
    if names == ["inbox"]:
        return INBOX
    if names[0] in ("[gmail]", "[google mail]") and names[1:]:
        return _ROLES.get(names[1], NO_VOTE)  # the rest of these are views of other folders
    return _ROLES.get(names[1] if names[0] == "inbox" else names[0])


def category_of(folder: str, mapping: Mapping[str, str], role: str | None = None) -> str | None:
    """The category of a mail folder, or None if it is left out.

    The stored mapping decides. Otherwise the inbox and archives are ham, Junk is spam, and any
    other folder is the category of its own name.
    """
    role = role or role_of(folder)
    for name in folder, role or folder:
        if name in mapping:
            return mapping[name] or None
    if role == ARCHIVE:
        return category_of(INBOX, mapping)
    if role in (INBOX, JUNK):
        usual = "ham" if role == INBOX else "spam"
        return mapping.get(usual, usual) or None
    return None if role == NO_VOTE else folder


def folder_name(name: str) -> str:
    """A name on disk as text, whether in UTF-8, an older encoding or IMAP's modified UTF-7."""
    text = decode_labelled(os.fsencode(name), "latin1")
    return unicodedata.normalize("NFC", re.sub(r"&([A-Za-z0-9+,]{3,}|)-", _from_utf7, text))


def _from_utf7(run: re.Match[str]) -> str:
    try:
        return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7") if run[1] else "&"
    except UnicodeDecodeError:
        return run[0]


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
            hidden = finding.is_housekeeping(entry) and not finding.is_maildir(path)
            if entry in own_parts or hidden or os.path.realpath(path) in seen:
                continue
            seen.add(os.path.realpath(path))
            name = folder_name(_MBOX_SUFFIX.sub("", entry))
            name = above + (name[1:].replace(".", "/") if name.startswith(".") else name)
            if _is_mail_folder(path):
                found.setdefault(INBOX if name.upper() == INBOX else name, path)
            if os.path.isdir(path) and os.access(path, os.R_OK | os.X_OK):
                stack.append((name + "/", path))
    return found


def _is_mail_folder(path: str) -> bool:
    if not os.path.isdir(path):
        return _is_mbox(path)
    if finding.is_maildir(path) or not os.access(path, os.R_OK | os.X_OK):
        return True
    return any(name.isdigit() or name == ".mh_sequences" for name in os.listdir(path))


def _is_mbox(path: str) -> bool:
    """Whether a file is a mail folder, rather than one message that has an envelope line."""
    name = os.path.basename(path)
    if not os.path.isfile(path) or name.isdigit() or name.lower().endswith(".eml"):
        return False
    if _MBOX_SUFFIX.search(name) or not os.access(path, os.R_OK):
        return bool(_MBOX_SUFFIX.search(name))
    with open(path, "rb") as stream:
        head = stream.read(mbox.LOOKAHEAD)
        if not mbox.is_mbox(head):
            return False
        messages = zip(range(2), mbox.split(stream, head), strict=False)
        return not any(map(str.isdigit, name)) or len(list(messages)) == 2


def _is_mailbox(root: str) -> bool:
    inboxes = (os.path.join(root, name) for name in os.listdir(root) if name.upper() == INBOX)
    return finding.is_maildir(root) or any(
        _is_mbox(path) or finding.is_maildir(path) or os.path.exists(f"{path}/.mh_sequences")
        for path in inboxes
    )


def labelled(
    roots: Iterable[str], named: Iterable[tuple[str, str]], mapping: Mapping[str, str]
) -> tuple[list[Labelled], list[Skipped]]:
    """What an import reads, sorted by category, and what it leaves out.

    Each child of a root is a category; `named` has pairs of a category and a path.
    """
    roots, named = list(roots), list(named)
    for path in roots + [path for _, path in named]:
        finding.require(path)
    try:
        found = [entry for root in roots for entry in _children(root, mapping)]
        spoken_for = {os.path.realpath(path) for _, path in named}
        found = [entry for entry in found if os.path.realpath(entry.path) not in spoken_for]
        found += [Labelled(category, path) for category, path in named]
        special = [entry for entry in found if not entry.in_mailbox]
        found += [inner for entry in special for inner in _special_folders(entry, mapping, found)]
    except OSError as error:
        where = files.shown(error.filename)
        raise NotFoundError(f"cannot read {where}: {error.strerror}; check the path") from None

    # What has a label of its own is no part of a folder that holds it or links to it.
    places = filter(os.path.exists, [*roots, *(entry.path for entry in found)])
    taken = frozenset(map(finding.identity, places))
    sources = [entry._replace(leave_out=taken) for entry in sorted(found) if entry.category]
    if not sources:
        raise UsageError("found no category's folder to import; name one as CATEGORY=PATH")
    left_out = [Skipped(entry.path, "in no category") for entry in found if not entry.category]
    return sources, left_out


def _children(root: str, mapping: Mapping[str, str]) -> Iterator[Labelled]:
    """The folders of a root. One that is left out has the category ""."""
    if not os.path.isdir(root):
        raise UsageError(f"{files.shown(root)} is no folder; give its category as CATEGORY=PATH")
    if _is_mailbox(root):
        for name, path in mail_folders(root).items():
            yield Labelled(category_of(name, mapping) or "", path, frozenset(), True, name == INBOX)
        return
    for entry in sorted(os.listdir(root)):
        path = os.path.join(root, entry)
        name = folder_name(_MBOX_SUFFIX.sub("", entry))
        usable = not finding.is_housekeeping(entry) and name.casefold() != UNSURE
        if usable and (os.path.isdir(path) or _is_mbox(path)):
            yield Labelled(mapping.get(name, name), path)
        else:
            yield Labelled("", path)


def _special_folders(
    outer: Labelled, mapping: Mapping[str, str], others: list[Labelled]
) -> Iterator[Labelled]:
    """Junk, Trash and the like inside a Maildir are not what its own label means."""
    if outer.category and finding.is_maildir(outer.path):
        taken = {os.path.realpath(other.path) for other in others}
        for name, path in mail_folders(outer.path).items():
            special = role_of(name) in (JUNK, NO_VOTE) and os.path.realpath(path) not in taken
            if special and category_of(name, mapping) != outer.category:
                yield Labelled("", path)
