"""Which of a mailbox's folders are followed, and to which of them a category's new mail goes."""

import re

from nbstore.roles import SPAM
from nbstore.sources.folder_names import INBOX, JUNK
from nbstore.sources.layout import Layout, Purpose

_NO_TEXT = re.compile("[\0\ud800-\udfff]")  # IMAP's UTF-7 can spell these, and SQL cannot


def followed(layout: Layout) -> list[str]:
    """The urgent ones first."""
    names = [name for name in layout.names if not _NO_TEXT.search(name)]
    names = [
        name for name in names if name == INBOX or layout[name].purpose is not Purpose.LEFT_OUT
    ]
    return sorted(names, key=lambda name: not is_urgent(layout, name))


def is_urgent(layout: Layout, folder: str) -> bool:
    """Whether what happens here can be a correction, or bear on where new mail goes."""
    return folder == INBOX or layout[folder].category != layout[INBOX].category


def folder_for(layout: Layout, category: str) -> str | None:
    """Where new mail of a category goes: Junk, or a mapped folder. It may not exist yet."""
    if category == layout.roles.ham:
        return INBOX
    candidates = [
        name
        for name in {INBOX, JUNK, *followed(layout), *layout.mapping}
        if layout[name].category == category and (name in layout.names or _can_be_created(name))
    ]

    def rank(name: str) -> tuple[object, ...]:
        # Renaming `spam` leaves a setting of that name, which is not the choice of a folder.
        is_chosen = name in layout.mapping and name != SPAM
        preferred = (
            name == INBOX,
            is_chosen,
            name in layout.names,
            name in layout.marked,
            name == JUNK,
        )
        return *(not good for good in preferred), len(name), name

    return min(candidates, key=rank, default=None)


def _can_be_created(name: str) -> bool:
    """A folder's name in a setting is the user's text, and must not lead out of the mailbox."""
    levels = name.split("/")
    plain = all(level and level == level.strip() and level[0] not in ".~#" for level in levels)
    return plain and name.isprintable() and name.upper() != INBOX and not set(name) & set("%*\\")
