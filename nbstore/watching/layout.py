"""Which of a mailbox's folders are followed, what each stands for, and where a category goes."""

import re
from collections.abc import Iterable, Mapping

from nbstore.sources.folder_names import INBOX, JUNK, category_of, role_of
from nbstore.storage import Model

_NO_TEXT = re.compile("[\0\ud800-\udfff]")  # IMAP's UTF-7 can spell these, and SQL cannot


class Layout:
    """The mapping that `import` uses, but for one thing: the watcher makes no categories up.

    A folder is *mapped* if it is the inbox, Junk or an archive, if a setting names it, or if the
    model has a category of its name. Any other holds what the user keeps, as an archive does.
    """

    def __init__(self, model: Model, names: Iterable[str], marked: Mapping[str, str]) -> None:
        self._mapping, self._marked = model.settings.folders, dict(marked)
        self._roles = model.roles
        self._known = {category.name for category in model.categories}
        self._names = {name for name in names if not _NO_TEXT.search(name)}
        self._categories: dict[str, str | None] = {}
        self.followed = [
            name for name in sorted(self._names) if name == INBOX or self._shared(name)
        ]

    def _shared(self, folder: str) -> str | None:
        return category_of(folder, self._mapping, self._roles, self._marked.get(folder))

    def role(self, folder: str) -> str | None:
        return self._marked.get(folder) or role_of(folder)

    def is_mapped(self, folder: str) -> bool:
        return bool(self.role(folder)) or folder in self._mapping or folder in self._known

    def category(self, folder: str) -> str | None:
        if folder not in self._categories:
            self._categories[folder] = self._shared(folder if self.is_mapped(folder) else INBOX)
        return self._categories[folder]

    def is_urgent(self, folder: str) -> bool:
        """Whether what happens here can be a correction, or bear on where new mail goes."""
        return folder == INBOX or self.category(folder) != self.category(INBOX)

    def folder_for(self, category: str) -> str | None:
        """Where new mail of a category goes. The folder may not exist yet."""
        candidates = [
            name
            for name in {INBOX, JUNK, category, *self._names, *self._mapping}
            if self.is_mapped(name) and self._shared(name) == category
            if name in self._names or _can_be_created(name)
        ]

        def rank(name: str) -> tuple[object, ...]:
            # Renaming `spam` leaves a setting of that name, which is not the choice of a folder.
            named = name in self._mapping and name != "spam"
            preferred = (
                name == INBOX,
                named,
                name in self._names,
                name in self._marked,
                name == JUNK,
            )
            return *(not good for good in preferred), len(name), name

        return min(candidates, key=rank, default=None)


def _can_be_created(name: str) -> bool:
    """A category's name is the user's text, and must not lead out of the mailbox."""
    levels = name.split("/")
    plain = all(level and level == level.strip() and level[0] not in ".~#" for level in levels)
    return plain and name.isprintable() and name.upper() != INBOX and not set(name) & set("%*\\")
