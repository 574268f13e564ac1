"""What a category, a model or a document may be called."""

import os
import re
from collections.abc import Collection

from nbstore.errors import UsageError

UNSURE = "unsure"
NAME_CHARACTERS = 250


def may_hold_password(path: str) -> bool:
    """Whether a path that does not exist may be a mistyped URL, which is not to be shown."""
    return re.search(r":[^/]*@|\bpassword=|\Aimaps?:", path) is not None and not os.path.exists(
        path
    )


def checked(kind: str, name: object) -> str:
    """The name, if SQL text can hold it. `kind` says what it names."""
    if not isinstance(name, str) or not name:
        raise UsageError(f"a {kind} must be a str that is not empty, not {name!r:.50}")
    if len(name) > NAME_CHARACTERS:
        raise UsageError(f"a {kind} may have {NAME_CHARACTERS} characters at most; shorten it")
    if "\0" in name or name.encode(errors="ignore").decode() != name:
        raise UsageError(f"the {kind} {name!r} has a NUL or is not valid Unicode; choose another")
    if kind == "category" and name.casefold() == UNSURE:
        raise UsageError(f"{name!r} is the verdict in doubt, so no category's name; choose another")
    return name


def is_unexpected(category: str, known: Collection[str]) -> bool:
    """Whether a category may be a slip: it is new, and the model already has two."""
    return len(known) >= 2 and category not in known
