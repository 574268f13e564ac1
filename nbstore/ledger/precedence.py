"""Whose label wins when a document that is known, or was forgotten, comes in again."""

from enum import Enum, auto

from nbstore.ledger.entry import CORRECTION, Entry, Outcome, strength


class Rule(Enum):
    USUAL = auto()  # the stronger origin wins, and of equals the one that comes in
    RELABEL = auto()  # the one that comes in wins
    MERGE = auto()  # the stronger origin wins, and of equals the one that was given later


def needs_features(old: Entry | None, new: Entry) -> bool:
    """Whether the ledger lacks this document's features as today's extractor makes them."""
    return old is None or old.extractor < new.extractor


def outlives(entry: Entry, forgotten: int) -> bool:
    """Forgetting is a correction too, so only a later correction brings a document back."""
    return entry.origin == CORRECTION and entry.learned >= forgotten


def is_anothers_id(old: Entry, new: Entry) -> bool:
    """Every export starts at id 1. A row's source is its table's name, a colon and its line."""
    if not new.is_row or new.is_digest or new.has_features_of(old):
        return False
    return (old.source or "").rpartition(":")[0] != (new.source or "").rpartition(":")[0]


def resolve(old: Entry, new: Entry, rule: Rule) -> tuple[Entry, Outcome]:
    """What the ledger holds once a known document has come in again."""
    if rule is Rule.USUAL and is_anothers_id(old, new):
        return old, Outcome.TAKEN
    if new.has_features_of(old):
        new = new._replace(features=old.features)  # from here on, equal bags are equal bytes
    wins = _wins(old, new, rule)
    content = new if _replaces_content(old, new, wins) else old
    says_more = (
        new.category != old.category
        or strength(new.origin) > strength(old.origin)
        or (content is new and not new.is_digest)
    )
    label = new if wins and (says_more or rule is Rule.MERGE) else old
    final = label._replace(
        received=old.received, extractor=content.extractor, features=content.features
    )
    if final.category != old.category:
        return final, Outcome.MOVED
    if final.category != new.category:
        is_outranked = strength(old.origin) > strength(new.origin)
        return (
            final,
            Outcome.DISPUTED
            if new.review_with is not None and not is_outranked
            else Outcome.OUTRANKED,
        )
    return final, Outcome.KNOWN if final.features == old.features else Outcome.REPLACED


def _wins(old: Entry, new: Entry, rule: Rule) -> bool:
    if new.review_with is not None and rule is not Rule.RELABEL:
        return False
    if rule is Rule.MERGE:
        # The category settles a tie, so that merging gives the same either way round.
        theirs, ours = ((strength(each.origin), each.learned, each.category) for each in (new, old))
        return theirs > ours
    return rule is Rule.RELABEL or strength(new.origin) >= strength(old.origin)


def _replaces_content(old: Entry, new: Entry, wins: bool) -> bool:
    if new.features is None:
        return False
    is_same_document = new.is_digest or new.features == old.features
    return needs_features(old, new) if is_same_document else wins
