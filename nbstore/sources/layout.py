"""What each folder of a home mailbox stands for. `import` and `watch` both go by this."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from nbstore.roles import HAM, SPAM, Roles
from nbstore.sources import folder_names
from nbstore.sources.folder_names import parents_of, role_of


class Purpose(Enum):
    INBOX = auto()
    JUNK = auto()
    ARCHIVE = auto()
    MAPPED = auto()  # a setting gives it a category
    PERSONAL = auto()  # nothing says what it is for
    SENT = auto()
    LEFT_OUT = auto()


class Meaning(NamedTuple):
    purpose: Purpose
    category: str | None = None


_BY_ROLE = {
    folder_names.INBOX: Purpose.INBOX,
    folder_names.JUNK: Purpose.JUNK,
    folder_names.ARCHIVE: Purpose.ARCHIVE,
    folder_names.SENT: Purpose.SENT,
    None: Purpose.PERSONAL,
}
_YAHOOS_JUNK = "Bulk"


class Layout:
    """`mapping` has the `folder.NAME` settings, and `marked` the roles that a server has given."""

    def __init__(
        self,
        names: Iterable[str],
        mapping: Mapping[str, str],
        roles: Roles,
        marked: Mapping[str, str] | None = None,
    ) -> None:
        self.names, self.mapping, self.roles = sorted(names), mapping, roles
        self.marked = dict(marked or {})
        if folder_names.JUNK not in map(self.role, self.names):
            self.marked.setdefault(_YAHOOS_JUNK, folder_names.JUNK)
        self._meanings: dict[str, Meaning] = {}

    def role(self, folder: str) -> str | None:
        names = [folder, *parents_of(folder)]
        return next(filter(None, map(self.marked.get, names)), None) or role_of(folder)

    def __getitem__(self, folder: str) -> Meaning:
        if folder not in self._meanings:
            self._meanings[folder] = self._meaning(folder)
        return self._meanings[folder]

    def _meaning(self, folder: str) -> Meaning:
        role = self.role(folder)
        purpose = _BY_ROLE.get(role, Purpose.LEFT_OUT)
        setting = self._setting_for(folder)
        if setting is None:
            usual = self.roles.spam if purpose is Purpose.JUNK else self.roles.ham
            return Meaning(purpose, None if purpose in (Purpose.SENT, Purpose.LEFT_OUT) else usual)
        category = self.mapping[setting]
        if not category:
            return Meaning(Purpose.LEFT_OUT)
        if purpose is Purpose.INBOX:
            return Meaning(purpose, category)
        return Meaning(Purpose.JUNK if category == self.roles.spam else Purpose.MAPPED, category)

    def _setting_for(self, folder: str) -> str | None:
        """A setting covers its folder's subfolders, except those with a role of their own."""
        role = self.role(folder)
        parents = [parent for parent in parents_of(folder) if self.role(parent) == role]
        return next((name for name in (folder, *parents, role) if name in self.mapping), None)

    def unused_settings(self) -> list[str]:
        """The folders that a setting names and the mailbox lacks."""
        used = {
            name
            for folder in self.names
            for name in (self._setting_for(folder), *parents_of(folder))
        }
        # These say which category is ham or spam, whatever the folders are called.
        of_roles = (HAM, SPAM, "inbox", "junk")
        return [
            name for name in self.mapping if name not in used and name.casefold() not in of_roles
        ]
