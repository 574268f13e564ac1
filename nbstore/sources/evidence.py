"""What a mailbox teaches: the one table of evidence, for `import` and for `watch`.

Stronger evidence replaces weaker, and the later of equals wins. Whatever is not in the table
teaches nothing and takes nothing back: mail that is unread in the inbox, deleted, or moved from
Junk to a folder of unknown purpose, a folder that is renamed, a backup that is restored.
"""

from enum import IntFlag, StrEnum
from typing import NamedTuple

from nbstore.ledger.entry import CORRECTION, IMPORT, WEAK
from nbstore.roles import HAM, SPAM, Roles
from nbstore.sources.layout import Meaning, Purpose


class Flag(IntFlag):
    """The state that a mail client keeps of a message. The watcher stores these numbers."""

    READ = 1
    VALUED = 2  # answered or flagged
    DELETED = 4
    JUNK = 8
    NOT_JUNK = 16


KEYWORDS = {
    "$junk": Flag.JUNK,
    "junk": Flag.JUNK,
    "$notjunk": Flag.NOT_JUNK,
    "nonjunk": Flag.NOT_JUNK,
}


class Evidence(StrEnum):
    JUNKED = "moved to Junk"
    RESCUED = "rescued from Junk"
    REFILED = "moved to a mapped folder"
    MARKED_JUNK = "marked as junk"
    MARKED_NOT_JUNK = "marked as not junk"
    VALUED = "answered or flagged"
    LABELLED = "in a mapped folder"
    KEPT = "read and kept"
    ARCHIVED = "archived"
    FILED = "filed in a folder"
    IN_JUNK = "left in Junk"


_FOLDERS = "its folder's"
_TABLE = {
    Evidence.JUNKED: (CORRECTION, SPAM),
    Evidence.RESCUED: (CORRECTION, _FOLDERS),
    Evidence.REFILED: (CORRECTION, _FOLDERS),
    Evidence.MARKED_JUNK: (CORRECTION, SPAM),
    Evidence.MARKED_NOT_JUNK: (CORRECTION, HAM),
    Evidence.VALUED: (IMPORT, _FOLDERS),
    Evidence.LABELLED: (IMPORT, _FOLDERS),
    # These three teach nothing where the message may be spam that was swept along with the rest.
    Evidence.KEPT: (WEAK, _FOLDERS),
    Evidence.ARCHIVED: (WEAK, _FOLDERS),
    Evidence.FILED: (WEAK, _FOLDERS),
    # This one teaches nothing where the sender is spared, or was rescued.
    Evidence.IN_JUNK: (WEAK, SPAM),
}


class Lesson(NamedTuple):
    category: str
    origin: str
    may_be_spam: bool


def lesson(evidence: Evidence, folder: Meaning, roles: Roles) -> Lesson:
    origin, teaches = _TABLE[evidence]
    category = {HAM: roles.ham, SPAM: roles.spam, _FOLDERS: folder.category or roles.ham}[teaches]
    return Lesson(category, origin, may_be_spam=origin == WEAK and teaches != SPAM)


def origin_of(evidence: Evidence) -> str:
    return _TABLE[evidence][0]


def of_a_look(folder: Purpose, flags: int, *, is_ours: bool) -> Evidence | None:
    """What it means that a message lies in a folder. `is_ours` if our verdict put it there."""
    if flags & Flag.DELETED or folder in (Purpose.SENT, Purpose.LEFT_OUT):
        return None
    if folder is Purpose.JUNK:
        return None if is_ours else Evidence.IN_JUNK
    if flags & Flag.VALUED:
        return Evidence.VALUED
    if not flags & Flag.READ and (is_ours or folder is Purpose.INBOX):
        return None
    return {
        Purpose.INBOX: Evidence.KEPT,
        Purpose.ARCHIVE: Evidence.ARCHIVED,
        Purpose.PERSONAL: Evidence.FILED,
        Purpose.MAPPED: Evidence.LABELLED,
    }[folder]


def of_a_move(source: Purpose, target: Purpose) -> Evidence | None:
    """What it means that the user moves a message to a folder of another category.

    A move from Junk counts only if the target is known to hold good mail.
    """
    if target is Purpose.JUNK:
        return Evidence.JUNKED
    if source is Purpose.JUNK:
        return Evidence.RESCUED
    return Evidence.REFILED if target in (Purpose.MAPPED, Purpose.INBOX) else None


def of_new_flags(before: int, after: int) -> Evidence | None:
    """Programs set the junk keywords too, but on mail that nobody has read yet."""
    added = after & ~before & (Flag.JUNK | Flag.NOT_JUNK) if before & Flag.READ else 0
    return {Flag.JUNK: Evidence.MARKED_JUNK, Flag.NOT_JUNK: Evidence.MARKED_NOT_JUNK}.get(
        Flag(added)
    )
