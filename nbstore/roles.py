"""Which of a model's categories is spam, and which is ham. Nothing else decides this."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

HAM, SPAM = "ham", "spam"


class Roles(NamedTuple):
    """The model's names for the two, whether or not it has learned any such document yet."""

    ham: str = HAM
    spam: str = SPAM


def roles_of(categories: Collection[str], folders: Mapping[str, str]) -> Roles:
    """`folders` has the `folder.NAME` settings, among which a renamed category leaves its trace."""
    spelled = {name.casefold(): name for name in sorted(categories)}
    mapped = {folder.casefold(): category for folder, category in folders.items()}

    ham = mapped.get("inbox") or mapped.get(HAM) or spelled.get(HAM)
    candidates = spelled.get(SPAM), spelled.get("junk"), mapped.get("junk"), mapped.get(SPAM)
    spam = next((name for name in candidates if name and name != ham), SPAM)
    if not ham:
        # Beside spam, a single category that is no folder's topic is the good mail.
        others = set(categories) - {spam}
        is_pair = spam in categories and len(others) == 1 and others.isdisjoint(folders.values())
        ham = others.pop() if is_pair else HAM
    return Roles(ham, spam)
