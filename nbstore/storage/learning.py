"""Learning and forgetting: whose label wins, and the exact change to the counts."""

from collections.abc import Collection, Sequence
from enum import Enum, auto

from nbstore.errors import StoreError
from nbstore.storage import ledger, tracking
from nbstore.storage.batch import CORRECTION, IMPORT, Batch, Entry, Outcome, now, same_features
from nbstore.storage.counts import CountWriter
from nbstore.storage.model import Model
from nbstore.storage.transaction import Transaction


class Rule(Enum):
    """How a new label fares against what the ledger has."""

    RANK = auto()  # it wins, unless it is an import and the ledger has a correction
    RELABEL = auto()  # it wins
    MERGE = auto()  # a correction beats an import, then the later label wins
    VOTE = auto()  # as RANK, from the watcher, which has seen the user confirm it


def needs_features(old: Entry | None, new: Entry) -> bool:
    """Whether the ledger lacks this document's features as today's extractor makes them."""
    return old is None or old.extractor < new.extractor


def withheld(
    transaction: Transaction, model: Model, new: Sequence[Entry], rule: Rule = Rule.RANK
) -> dict[str, Outcome]:
    """Why each of these unknown documents must stay out, for those that must."""
    when_forgotten = ledger.forgotten_among(transaction, model, [entry.id for entry in new])
    reasons = _unconfirmed(transaction, model, new) if rule in (Rule.RANK, Rule.RELABEL) else {}
    for entry in new:
        if entry.id in when_forgotten:
            if not outlives(entry, when_forgotten[entry.id]):
                reasons[entry.id] = Outcome.FORGOTTEN
        elif entry.origin == IMPORT and 0 < model.horizon >= entry.received:
            reasons[entry.id] = Outcome.EXPIRED
    return reasons


def _unconfirmed(
    transaction: Transaction, model: Model, new: Sequence[Entry]
) -> dict[str, Outcome]:
    """A folder is no label where the watcher knows better: for mail that it or the provider
    filed, that is unread in the inbox, that is in two folders, or whose move is held."""
    imports = [entry for entry in new if entry.origin == IMPORT]
    return dict.fromkeys(tracking.unconfirmed(transaction, model, imports), Outcome.UNCONFIRMED)


def outlives(entry: Entry, forgotten: int) -> bool:
    """Forgetting is a correction too, so only a later correction brings a document back."""
    return entry.origin == CORRECTION and entry.learned >= forgotten


def wanting_features(transaction: Transaction, model: Model, new: Sequence[Entry]) -> set[str]:
    """The ids of those entries that an import has to parse."""
    known = ledger.find(transaction, model, [entry.id for entry in new], features=False)
    refused = withheld(transaction, model, [entry for entry in new if entry.id not in known])
    return {e.id for e in new if e.id not in refused and needs_features(known.get(e.id), e)}


def resolve(old: Entry, new: Entry, rule: Rule) -> tuple[Entry, Outcome]:
    """What the ledger holds once a known document has come in again."""
    if rule is Rule.MERGE:
        wins = _rank(new) > _rank(old)
    else:
        wins = rule is Rule.RELABEL or new.origin == CORRECTION or old.origin == IMPORT
    if same_features(new, old):
        new = new._replace(features=old.features)  # from here on, equal bags are equal bytes
    if new.features is None or new.features == old.features:
        content = old if new.features is None or old.extractor >= new.extractor else new
    elif new.is_digest:
        content = new if needs_features(old, new) else old
    else:
        content = new if wins else old

    says_more = (
        new.category != old.category
        or (new.origin, old.origin) == (CORRECTION, IMPORT)
        or (content is new and not new.is_digest)
    )
    label = new if wins and (says_more or rule is Rule.MERGE) else old
    final = label._replace(
        received=old.received, extractor=content.extractor, features=content.features
    )
    if final.category != old.category:
        return final, Outcome.MOVED
    if final.category != new.category:
        return final, Outcome.OUTRANKED
    return final, Outcome.KNOWN if final.features == old.features else Outcome.REPLACED


def _rank(entry: Entry) -> tuple[bool, int, str]:
    return entry.origin == CORRECTION, entry.learned, entry.category


def learn(
    transaction: Transaction, model: Model, batch: Batch, rule: Rule = Rule.RANK
) -> list[Outcome]:
    """Apply a batch to the ledger and the counts, and say what became of each entry."""
    if batch.settings not in (None, model.settings.features):
        raise StoreError("the model's feature settings changed meanwhile; learn these again")
    outcomes, before, after = plan(transaction, model, batch, rule)
    if after:
        _write(transaction, model, batch, before, after)
    return outcomes


def plan(
    transaction: Transaction, model: Model, batch: Batch, rule: Rule
) -> tuple[list[Outcome], dict[str, Entry], dict[str, Entry]]:
    """Each entry's outcome, the ledger's entries as they are, and those that would change."""
    before = _known(transaction, model, batch.entries)
    unknown = [entry for entry in batch.entries if entry.id not in before]
    # A correction made now needs no permission, whatever the clock of the host that forgot it.
    asking = unknown if rule is Rule.MERGE else [e for e in unknown if e.origin == IMPORT]
    refused = withheld(transaction, model, asking, rule)
    if rule is Rule.RANK:
        moving = [e for e in batch.entries if before.get(e.id, e).category != e.category]
        refused |= _unconfirmed(transaction, model, moving)

    after: dict[str, Entry] = {}
    outcomes = []
    for new in batch.entries:
        if new.id in refused and new.id in before:
            outcome = refused[new.id]
        elif old := after.get(new.id) or before.get(new.id):
            final, outcome = resolve(old, new, rule)
            if final[:-1] != old[:-1]:
                after[new.id] = final
        elif new.id in refused:
            outcome = refused[new.id]
        elif new.features is None:
            outcome = Outcome.UNREAD
        else:
            after[new.id], outcome = new, Outcome.LEARNED
        outcomes.append(outcome)
    return outcomes, before, after


def _known(transaction: Transaction, model: Model, entries: list[Entry]) -> dict[str, Entry]:
    """What the ledger has for these entries, with features wherever a change may need them."""
    known = ledger.find(transaction, model, [entry.id for entry in entries], features=False)
    changing = [
        new.id
        for new in entries
        if (old := known.get(new.id))
        and (new.features or new.category != old.category or new.origin == CORRECTION)
    ]
    return known | ledger.find(transaction, model, changing)


def _write(
    transaction: Transaction,
    model: Model,
    batch: Batch,
    before: dict[str, Entry],
    after: dict[str, Entry],
) -> None:
    counts = CountWriter(transaction, model)
    to_add = {id: final for id, final in after.items() if not _counts_alike(before.get(id), final)}
    counts.add_summed(batch.close())
    for id in to_add.keys() & before.keys():
        counts.remove(before[id])
    # The batch came summed. Take out what the ledger did not take as it was, add what it lacked.
    for entry in batch.entries:
        if entry.features is not None:
            if _counts_alike(to_add.get(entry.id), entry):
                del to_add[entry.id]
            else:
                counts.remove(entry)
    for entry in batch.discarded:
        if entry.features is not None:
            counts.remove(entry)
    for entry in to_add.values():
        counts.add(entry)

    rows = [(entry, counts.category_id(entry.category)) for entry in after.values()]
    ledger.put(transaction, model, rows)
    revived = [id for id, entry in after.items() if id not in before and entry.origin == CORRECTION]
    ledger.unmark_forgotten(transaction, model, ledger.forgotten_among(transaction, model, revived))
    counts.finish()


def _counts_alike(one: Entry | None, other: Entry) -> bool:
    return one is not None and one.category == other.category and same_features(one, other)


def withdraw(transaction: Transaction, model: Model, ids: Collection[str]) -> dict[str, Entry]:
    """Take documents out as if they had never been learned. Returns those that were known."""
    known = ledger.find(transaction, model, ids)
    if known:
        counts = CountWriter(transaction, model)
        for entry in known.values():
            counts.remove(entry)
        counts.finish()
        ledger.delete(transaction, model, known)
    return known


def forget(transaction: Transaction, model: Model, ids: Collection[str]) -> list[str]:
    """Take documents out, and keep them out of later imports. Returns the ids that were known."""
    known = withdraw(transaction, model, ids)
    rows = ((entry.id, entry.received, max(now(), entry.learned + 1)) for entry in known.values())
    ledger.mark_forgotten(transaction, model, rows)
    return list(known)
