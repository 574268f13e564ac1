"""A model's stored settings."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any, NamedTuple

from nbstore.documents.feature_settings import FeatureSettings
from nbstore.errors import UsageError
from nbstore.methods import METHODS, MINIMUM, THRESHOLD, cutoff_key
from nbstore.names import checked

BASE = "base"


class _Kind(NamedTuple):
    wanted: str
    parse: Callable[[Any], Any]
    allows: Callable[[Any], bool] = lambda _: True


def _whole(value: Any) -> int:
    return int(str(value))


def _yes_or_no(value: Any) -> bool:
    answers = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    return answers[str(value).lower()]


def _word_list(value: Any) -> list[str]:
    text = value if isinstance(value, str) else " ".join(value)
    return sorted(set(text.encode().decode().replace(",", " ").replace("\0", " ").split()))


def _senders(value: Any) -> list[str]:
    """Addresses and domains, however people write "anyone at": @example.org, *.example.org."""
    return sorted(
        {re.sub(r"\A\*?[@.]", "", word.lower().strip("<>;")) for word in _word_list(value)}
    )


def _are_senders(names: list[str]) -> bool:
    return all(re.fullmatch(r"([^@]+@)?[\w-]+(\.[\w-]+)+", name) for name in names)


def _one_of(choices: Collection[str]) -> _Kind:
    return _Kind("one of " + ", ".join(choices), str, choices.__contains__)


_SMOOTHING = _Kind("a number from 1e-10 to 1e6", float, lambda x: 1e-10 <= x <= 1e6)
_LENGTH = _Kind("a whole number from 1 to 200", _whole, lambda n: 1 <= n <= 200)
_KINDS = {
    "method": _one_of(METHODS),
    "alpha": _SMOOTHING,
    "prior": _one_of(["learned", "uniform"]),
    "min_count": _Kind("a whole number from 1 to 1000000000", _whole, lambda n: 1 <= n <= 10**9),
    "strength": _SMOOTHING,
    "assumed": _Kind("a number between 0 and 1", float, lambda x: 1e-10 <= x < 1),
    "allow": _Kind("a list of addresses and domains", _senders, _are_senders),
    BASE: _Kind("a model's name", lambda name: name and checked("model", name)),
    "min_length": _LENGTH,
    "max_length": _LENGTH,
    "digits": _Kind("true or false", _yes_or_no),
    "phrases": _Kind("true or false", _yes_or_no),
    "stop_words": _Kind("a list of words", _word_list),
    "lemmatize": _Kind("a language code such as en", str, lambda code: len(code) <= 3),
}
_THRESHOLD = _Kind("a number of at least 1", float, lambda x: 1 <= x < math.inf)
_MINIMUM = _Kind("a number from 0 to 1", float, lambda x: 0 <= x <= 1)
_CATEGORY = _Kind("a category, or nothing", lambda name: name and checked("category", name))

SCORING_DEFAULTS: dict[str, Any] = {
    "alpha": 1.0,
    "prior": "learned",
    "min_count": 1,
    "strength": 1.0,
    "assumed": 0.5,
}
FEATURE_DEFAULTS: dict[str, Any] = {**asdict(FeatureSettings()), "stop_words": []}
DEFAULTS: dict[str, Any] = {
    "method": "auto",
    **SCORING_DEFAULTS,
    "allow": [],
    BASE: "",
    **FEATURE_DEFAULTS,
}


def _kind_of(key: str) -> _Kind:
    if key in _KINDS:
        return _KINDS[key]
    family, _, rest = key.partition(".")
    method, _, category = rest.partition(".")
    if family == "folder" and rest:
        checked("folder", rest)
        return _CATEGORY
    if method in METHODS and key == cutoff_key(method, category and checked("category", category)):
        return _THRESHOLD if family == THRESHOLD else _MINIMUM
    raise UsageError(
        f"there is no setting {key!r}; use {', '.join(_KINDS)}, threshold.METHOD[.CATEGORY], "
        "minimum.METHOD[.CATEGORY] or folder.FOLDER"
    )


class Settings:
    """Flat keys such as `alpha`, `threshold.weighted.spam` and `folder.Junk`. Never changes."""

    def __init__(self, stored: Mapping[str, Any] | None = None) -> None:
        self.stored = dict(stored or {})
        self.values = DEFAULTS | self.stored

    def __getitem__(self, key: str) -> Any:
        return self.values[key]

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with these values, given as such or as text. None restores a default."""
        stored = dict(self.stored)
        for key, given in changes.items():
            kind = _kind_of(key)
            stored.pop(key, None)
            if given is None:
                continue
            try:
                value = kind.parse(given)
                if not kind.allows(value):
                    raise ValueError
            except (TypeError, ValueError, KeyError):
                raise UsageError(f"{key} must be {kind.wanted}, not {given!r:.50}") from None
            stored[key] = value
        settings = Settings(stored)
        if settings["min_length"] > settings["max_length"]:
            raise UsageError("min_length is above max_length; set both")
        if changes.get("lemmatize"):
            settings.features.count_words("x" * settings["min_length"])  # fail now, not mid-import
        return settings

    def over(self, base: "Settings") -> "Settings":
        """These settings, with what a base adds to them. Its folders are another mailbox's."""
        inherited = {k: v for k, v in base.stored.items() if not k.startswith("folder.")}
        return Settings(inherited | self.stored | {"allow": sorted(self.allow | base.allow)})

    @cached_property
    def features(self) -> FeatureSettings:
        values = {key: self[key] for key in FEATURE_DEFAULTS}
        values["stop_words"] = tuple(values["stop_words"])
        return FeatureSettings(**values)

    @cached_property
    def folders(self) -> dict[str, str]:
        """The category of each folder that has one set; "" leaves a folder out."""
        keys = (key for key in self.stored if key.startswith("folder."))
        return {key.removeprefix("folder."): self[key] for key in keys}

    @cached_property
    def allow(self) -> frozenset[str]:
        return frozenset(self["allow"])

    def unmatched_cutoffs(self, categories: Collection[str]) -> list[str]:
        """The cut-offs that name none of these categories."""
        keys = (key for key in self.stored if key.startswith((f"{THRESHOLD}.", f"{MINIMUM}.")))
        return [
            key for key in keys if key.count(".") > 1 and key.split(".", 2)[2] not in categories
        ]

    def features_unlike(self, other: "Settings") -> str:
        """The feature settings in which the two differ, as a list in words, or ""."""
        return ", ".join(key for key in FEATURE_DEFAULTS if self[key] != other[key])

    def cutoff(self, method: str, category: str) -> float | None:
        cutoff: float | None = self.stored.get(cutoff_key(method, category))
        return self.stored.get(cutoff_key(method)) if cutoff is None else cutoff

    def following(self, old: str, new: str | None) -> "Settings":
        """A copy in which what named the category `old` names `new`, or is gone if that is None."""
        changes: dict[str, Any] = {}
        for method in METHODS:
            changes[cutoff_key(method, old)] = None
            if new is not None and cutoff_key(method, new) not in self.stored:
                changes[cutoff_key(method, new)] = self.stored.get(cutoff_key(method, old))
        # The folder of the old name keeps its mail, and the next import must not undo the change.
        for folder, category in ({old: old} | self.folders).items():
            if category == old:
                changes[f"folder.{folder}"] = None if new == folder else new
        return self.changed(changes)
