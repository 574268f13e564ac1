"""Learning and forgetting: the exact change to the ledger and the counts."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from nbstore.clock import now
from nbstore.errors import StoreError
from nbstore.ledger.batch import Batch
from nbstore.ledger.entry import CORRECTION, Entry, Outcome
from nbstore.ledger.precedence import Rule, needs_features, outlives, resolve
from nbstore.storage import entries, withheld
from nbstore.storage.counts import CountWriter
from nbstore.storage.model import Model
from nbstore.storage.transaction import Transaction


class Plan(NamedTuple):
    outcomes: list[Outcome]  # of each entry of a batch
    before: dict[str, Entry]  # what the ledger has for them
    after: dict[str, Entry]  # those that change


def learn(transaction: Transaction, model: Model, batch: Batch, rule: Rule) -> list[Outcome]:
    if batch.settings not in (None, model.settings.features):
        raise StoreError("the model's feature settings changed meanwhile; learn these again")
    changes = plan(transaction, model, batch, rule)
    if changes.after:
        _write(transaction, model, batch, changes)
    return changes.outcomes


def plan(transaction: Transaction, model: Model, batch: Batch, rule: Rule) -> Plan:
    before = _known(transaction, model, batch.entries)
    refusals = _refusals(transaction, model, batch.entries, before, rule)
    after: dict[str, Entry] = {}
    outcomes = []
    for new in batch.entries:
        if refusal := refusals.get((new.id, new.category)):
            outcome = refusal
        elif old := after.get(new.id) or before.get(new.id):
            final, outcome = resolve(old, new, rule)
            if final._replace(is_digest=old.is_digest) != old:
                after[new.id] = final
        elif new.features is None:
            outcome = Outcome.UNREAD
        else:
            after[new.id], outcome = new, Outcome.LEARNED
        outcomes.append(outcome)
    return Plan(outcomes, before, after)


def wanting_features(transaction: Transaction, model: Model, new: Sequence[Entry]) -> set[str]:
    known = entries.find(transaction, model, [entry.id for entry in new], features=False)
    refusals = _refusals(transaction, model, new, known, Rule.USUAL)
    return {
        entry.id
        for entry in new
        if (entry.id, entry.category) not in refusals and needs_features(known.get(entry.id), entry)
    }


def _known(transaction: Transaction, model: Model, batch: list[Entry]) -> dict[str, Entry]:
    """What the ledger has for these entries, with features wherever a change may need them."""
    known = entries.find(transaction, model, [entry.id for entry in batch], features=False)
    changing = [
        new.id
        for new in batch
        if (old := known.get(new.id))
        and (new.features or (new.category, new.origin) != (old.category, old.origin))
    ]
    return known | entries.find(transaction, model, changing)


def _refusals(
    transaction: Transaction,
    model: Model,
    batch: Sequence[Entry],
    known: dict[str, Entry],
    rule: Rule,
) -> dict[tuple[str, str], Outcome]:
    """Why a label must stay out, for each id and category that must."""
    # A correction made now needs no permission, whatever the clock of the host that forgot it.
    asking = [entry for entry in batch if entry.origin != CORRECTION or rule is Rule.MERGE]
    unknown = [entry for entry in asking if entry.id not in known]
    moving = [entry for entry in asking if known.get(entry.id, entry).category != entry.category]
    doubtful = {Rule.USUAL: unknown + moving, Rule.RELABEL: unknown, Rule.MERGE: []}[rule]
    refusals = dict.fromkeys(withheld.among(transaction, model, doubtful), Outcome.UNCONFIRMED)

    forgotten = entries.forgotten_among(transaction, model, [entry.id for entry in unknown])
    for entry in unknown:
        if entry.id in forgotten:
            if not outlives(entry, forgotten[entry.id]):
                refusals[entry.id, entry.category] = Outcome.FORGOTTEN
        elif entry.origin != CORRECTION and model.horizon and entry.received <= model.horizon:
            refusals[entry.id, entry.category] = Outcome.EXPIRED
    return refusals


def _write(transaction: Transaction, model: Model, batch: Batch, changes: Plan) -> None:
    _, before, after = changes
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
        counts.remove(entry)
    for entry in to_add.values():
        counts.add(entry)

    entries.put(transaction, model, [(e, counts.category_id(e.category)) for e in after.values()])
    revived = [id for id, entry in after.items() if id not in before and entry.origin == CORRECTION]
    entries.unmark_forgotten(
        transaction, model, entries.forgotten_among(transaction, model, revived)
    )
    counts.finish()


def _counts_alike(one: Entry | None, other: Entry) -> bool:
    return one is not None and one.category == other.category and one.has_features_of(other)


def withdraw(transaction: Transaction, model: Model, ids: Collection[str]) -> dict[str, Entry]:
    """Take documents out as if they had never been learned. Returns those that were known."""
    known = entries.find(transaction, model, ids)
    if known:
        counts = CountWriter(transaction, model)
        for entry in known.values():
            counts.remove(entry)
        counts.finish()
        entries.delete(transaction, model, known)
    return known


def forget(transaction: Transaction, model: Model, ids: Collection[str]) -> list[str]:
    """Take documents out, and keep them out of later imports. Returns the ids that were known."""
    known = withdraw(transaction, model, ids)
    rows = ((entry.id, entry.received, max(now(), entry.learned + 1)) for entry in known.values())
    entries.mark_forgotten(transaction, model, rows)
    return list(known)
