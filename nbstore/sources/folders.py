"""Labelled folders: which path holds which category."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Self
from urllib.parse import unquote

from nbstore.clock import SECOND, now
from nbstore.documents.kinds import is_empty
from nbstore.documents.message import Message
from nbstore.errors import NotFoundError, UsageError
from nbstore.ledger.entry import IMPORT, Labelled, Outcome
from nbstore.names import UNSURE, checked
from nbstore.roles import Roles
from nbstore.settings import Settings
from nbstore.sources import files, finding
from nbstore.sources.folder_names import INBOX, JUNK, NO_VOTE, category_of, role_of
from nbstore.sources.items import Found, Item, LabelledSource, Skipped, shown
from nbstore.sources.mailboxes import folder_name, is_mailbox, is_mbox_folder, mail_folders

Path = str | os.PathLike[str]
Folders = Path | Mapping[str, Path | Iterable[Path]]


class Folder(NamedTuple):
    """A path whose documents belong to one category, less what is in `leave_out`."""

    category: str
    path: str
    origin: str = IMPORT
    in_mailbox: str | None = None  # its name in a live mailbox, where a filter may file mail
    leave_out: frozenset[finding.Identity] = frozenset()

    def items(self) -> Iterator[Item]:
        return finding.find(self.path, self.leave_out)

    def label(self, found: Found) -> Labelled | Skipped:
        path, document, modified = found
        if is_empty(document):
            return Skipped(path, "empty")
        if (
            self.in_mailbox
            and isinstance(document, Message)
            and self._is_unconfirmed(path, document)
        ):
            return Skipped(path, Outcome.UNCONFIRMED.value)
        received = document.received or (modified and min(modified, now() // SECOND)) or None
        source = None if path == files.STANDARD_INPUT else shown(path)
        return Labelled(document, self.category, self.origin, source, received=received)

    def _is_unconfirmed(self, path: str, message: Message) -> bool:
        """Whether it lies where our verdict put it, and nobody has looked at it."""
        is_waiting = self.in_mailbox == INBOX and finding.is_maildir(self.path)
        agrees = is_waiting or unquote(message.stamp) == self.category
        return agrees and not files.was_read(path, message)


class Plan(NamedTuple):
    sources: tuple[LabelledSource, ...]  # sorted by category
    left_out: list[Skipped]


class Request(NamedTuple):
    """What an import is asked to read. Each child of a root is a category, and `named` has pairs
    of a category and a path."""

    roots: list[str]
    named: list[tuple[str, str]]
    origin: str = IMPORT

    @classmethod
    def of(cls, folders: Folders) -> Self:
        if not isinstance(folders, Mapping):
            return cls([os.fspath(folders)], [])
        named = []
        for category, paths in folders.items():
            each = [paths] if isinstance(paths, str | os.PathLike) else paths
            named += [(category, os.fspath(path)) for path in each]
        return cls([], named)

    def plan(self, settings: Settings, roles: Roles) -> Plan:
        for path in self.roots + [path for _, path in self.named]:
            finding.require(path)
        try:
            found = self._folders(settings.folders, roles)
        except OSError as error:
            where = shown(error.filename)
            raise NotFoundError(f"cannot read {where}: {error.strerror}; check the path") from None

        # What has a label of its own is no part of a folder that holds it or links to it.
        places = filter(os.path.exists, [*self.roots, *(folder.path for folder in found)])
        taken = frozenset(map(finding.identity, places))
        found.sort(key=lambda folder: (folder.category, folder.path))
        sources = tuple(folder._replace(leave_out=taken) for folder in found if folder.category)
        if not sources:
            raise UsageError("found no category's folder to import; name one as CATEGORY=PATH")
        for source in sources:
            checked("category", source.category)
        return Plan(sources, [Skipped(f.path, "in no category") for f in found if not f.category])

    def _folders(self, mapping: Mapping[str, str], roles: Roles) -> list[Folder]:
        """One that is left out has the category ""."""
        spoken_for = {os.path.realpath(path) for _, path in self.named}
        children = (child for root in self.roots for child in _children(root, mapping, roles))
        found = [child for child in children if os.path.realpath(child.path) not in spoken_for]
        found += [Folder(category, path, self.origin) for category, path in self.named]
        taken = {os.path.realpath(folder.path) for folder in found}
        inner = (path for outer in found for path in _special_folders(outer, mapping, roles))
        return found + [Folder("", path) for path in inner if os.path.realpath(path) not in taken]


def _children(root: str, mapping: Mapping[str, str], roles: Roles) -> Iterator[Folder]:
    if not os.path.isdir(root):
        raise UsageError(f"{shown(root)} is no folder; give its category as CATEGORY=PATH")
    if is_mailbox(root):
        for name, path in mail_folders(root).items():
            yield Folder(category_of(name, mapping, roles) or "", path, in_mailbox=name)
        return
    for entry in sorted(os.listdir(root)):
        path, name = os.path.join(root, entry), folder_name(entry)
        usable = not (entry.startswith(".") or finding.is_housekeeping(path))
        if usable and name.casefold() != UNSURE and (os.path.isdir(path) or is_mbox_folder(path)):
            yield Folder(mapping.get(name, name), path)
        else:
            yield Folder("", path)


def _special_folders(outer: Folder, mapping: Mapping[str, str], roles: Roles) -> Iterator[str]:
    """Junk, Trash and the like inside a Maildir are not what its own label means."""
    if outer.category and not outer.in_mailbox and finding.is_maildir(outer.path):
        for name, path in mail_folders(outer.path).items():
            is_special = role_of(name) in (JUNK, NO_VOTE)
            if is_special and category_of(name, mapping, roles) != outer.category:
                yield path
