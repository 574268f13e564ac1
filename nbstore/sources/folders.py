"""What an import reads: labelled folders, and home mailboxes."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from glob import glob
from typing import NamedTuple, Self

from nbstore.errors import DocumentError, NotFoundError, UsageError
from nbstore.ledger.entry import CORRECTION, IMPORT, Labelled
from nbstore.names import UNSURE, checked
from nbstore.roles import Roles
from nbstore.settings import Settings
from nbstore.sources import finding
from nbstore.sources.files import head_of
from nbstore.sources.home import MailFolder
from nbstore.sources.items import Found, Item, LabelledSource, Skipped, shown
from nbstore.sources.layout import Layout, Meaning, Purpose
from nbstore.sources.mailboxes import folder_name, is_mailbox, is_mbox_folder, mail_folders
from nbstore.sources.packing import why_unreadable
from nbstore.sources.rows import Columns, Row, Table, is_table
from nbstore.sources.takeout import Takeout, is_takeout

Path = str | os.PathLike[str]
Folders = Path | Mapping[str, Path | Iterable[Path]]


class Folder(NamedTuple):
    """A path whose documents belong to one category, less what is in `leave_out`."""

    category: str | None
    path: str
    origin: str = IMPORT
    leave_out: frozenset[finding.Identity] = frozenset()

    def items(self) -> Iterator[Item]:
        if self.category is None:
            return iter([Skipped(self.path, "in no category")])
        return finding.find(self.path, self.leave_out)

    def label(self, found: Found) -> Labelled:
        assert self.category is not None
        return found.labelled(self.category, self.origin)


class Typed(NamedTuple):
    """A text from the command line, with the category that it is to be learned as."""

    text: str
    category: str
    path: str = "--text"

    def items(self) -> Iterator[Item]:
        text = self.text.encode(errors="replace").decode()
        yield Row(self.path, len(text), text, None, None, ())

    def label(self, found: Found) -> Labelled:
        return Labelled(found.document, self.category, CORRECTION)


class Plan(NamedTuple):
    sources: tuple[LabelledSource, ...]  # where two have the same document, the first keeps it
    mailboxes: list[Layout]


class Request(NamedTuple):
    """What an import is asked to read. Each child of a root is a category, and `named` has pairs
    of a category and a path."""

    roots: list[str]
    named: list[tuple[str, str]]
    origin: str = IMPORT
    tables: tuple[Table, ...] = ()
    texts: tuple[Typed, ...] = ()

    @classmethod
    def of(cls, folders: Folders) -> Self:
        def table(path: str) -> Table | None:
            return Table(path, Columns()) if is_table(path, Columns()) else None

        if not isinstance(folders, Mapping):
            return cls([os.fspath(folders)], []).with_tables(table)
        named = []
        for category, paths in folders.items():
            each = [paths] if isinstance(paths, str | os.PathLike) else paths
            named += [(category, os.fspath(path)) for path in each]
        return cls([], named).with_tables(table)

    def with_tables(
        self,
        table_at: Callable[[str], Table | None],
        queried: Iterable[Table] = (),
        of_queried: str | None = None,
    ) -> Self:
        """The same, with those of its paths that are tables read as rows.

        `of_queried` is the category of the queried rows, unless each has its own.
        """
        roots, named = [], []
        tables: list[tuple[str | None, Table]] = [(of_queried, table) for table in queried]
        for category, path in [*((None, root) for root in self.roots), *self.named]:
            finding.require(path)
            if table := table_at(path):
                tables.append((category, table))
            elif category is None:
                roots.append(path)
            else:
                named.append((category, path))
        labelled = tuple(
            table._replace(category=category, origin=self.origin, is_labelled=category is None)
            for category, table in tables
        )
        return self._replace(roots=roots, named=named, tables=labelled)

    def plan(self, settings: Settings, roles: Roles) -> Plan:
        for path in self.roots + [path for _, path in self.named]:
            finding.require(path)
        takeouts = {root: file for root in self.roots if (file := _takeout_at(root))}
        exports = [Takeout(file, settings.folders, roles) for file in takeouts.values()]
        survey = _Survey(settings.folders, roles)
        try:
            found = survey.everything(
                [r for r in self.roots if r not in takeouts], self.named, self.origin
            )
        except OSError as error:
            where = shown(error.filename)
            raise NotFoundError(f"cannot read {where}: {error.strerror}; check the path") from None

        # What has a label of its own is no part of a folder that holds it or links to it.
        places = filter(os.path.exists, [*self.roots, *(folder.path for folder in found)])
        taken = frozenset(map(finding.identity, places))
        for table in self.tables:
            table.names()
        categories = [
            each.category for each in (*found, *self.tables, *self.texts) if each.category
        ]
        if not (categories or exports or self.tables):
            why = next(
                filter(
                    None, (why_unreadable(head_of(f.path)) for f in found if os.path.isfile(f.path))
                ),
                None,
            )
            cure = f"there is {why}" if why else "name one as CATEGORY=PATH"
            raise UsageError(f"found no category's folder to import; {cure}")
        for category in categories:
            checked("category", category)
        sources = (folder._replace(leave_out=taken) for folder in sorted(found, key=_precedence))
        return Plan(
            (*sources, *exports, *self.tables, *self.texts),
            survey.mailboxes + [each.layout for each in exports],
        )


def _takeout_at(root: str) -> str | None:
    """Takeout's mbox, named itself or by the folder that holds it and its settings."""
    inside = glob("*.mbox", root_dir=root) if os.path.isdir(root) else []
    has_all_mail = len(inside) == 1 and (" " in inside[0] or len(os.listdir(root)) == 1)
    path = os.path.join(root, inside[0]) if has_all_mail else root
    return path if is_takeout(path) else None


def is_personal(source: LabelledSource) -> bool:
    return isinstance(source, MailFolder) and source.meaning.purpose is Purpose.PERSONAL


def _precedence(source: LabelledSource) -> tuple[bool, str, str]:
    """Sent comes first, as it spares senders. A folder of unknown purpose comes last."""
    return is_personal(source), source.category or "", source.path


class _Survey:
    def __init__(self, mapping: Mapping[str, str], roles: Roles) -> None:
        self._mapping, self._roles = mapping, roles
        self.mailboxes: list[Layout] = []

    def everything(
        self, roots: list[str], named: list[tuple[str, str]], origin: str
    ) -> list[Folder | MailFolder]:
        spoken_for = {os.path.realpath(path) for _, path in named}
        children = (child for root in roots for child in self._children(root))
        found = [child for child in children if os.path.realpath(child.path) not in spoken_for]
        found += [Folder(checked("category", c), path, origin) for c, path in named]
        taken = {os.path.realpath(folder.path) for folder in found}
        inner = [path for f in found if isinstance(f, Folder) for path in self._special_folders(f)]
        left_out = Meaning(Purpose.LEFT_OUT)
        inner = [path for path in inner if os.path.realpath(path) not in taken]
        return found + [MailFolder("", path, left_out, self._roles) for path in inner]

    def _children(self, root: str) -> Iterator[Folder | MailFolder]:
        if os.path.isfile(root) and (why := why_unreadable(head_of(root))):
            raise DocumentError(f"{shown(root)} is {why}")
        if not os.path.isdir(root):
            raise UsageError(
                f"{shown(root)} is no folder or table; give its category as CATEGORY=PATH, "
                "or its --text-column"
            )
        if is_mailbox(root):
            paths = mail_folders(root)
            self.mailboxes.append(layout := Layout(paths, self._mapping, self._roles))
            yield from (MailFolder(n, path, layout[n], self._roles) for n, path in paths.items())
            return
        for entry in sorted(os.listdir(root)):
            path, name = os.path.join(root, entry), folder_name(entry)
            is_hidden = entry.startswith(".") or finding.is_housekeeping(path)
            holds_documents = not is_hidden and (os.path.isdir(path) or is_mbox_folder(path))
            category = self._mapping.get(name, name) if holds_documents else ""
            yield Folder(None if category.casefold() in ("", UNSURE) else category, path)

    def _special_folders(self, outer: Folder) -> Iterator[str]:
        """Junk, Trash and the like inside a Maildir are not what its own label means."""
        if outer.category and finding.is_maildir(outer.path):
            paths = mail_folders(outer.path)
            layout = Layout(paths, self._mapping, self._roles)
            for name, path in paths.items():
                purpose, category = layout[name]
                is_special = purpose in (Purpose.JUNK, Purpose.SENT, Purpose.LEFT_OUT)
                if is_special and category != outer.category:
                    yield path
