"""Learning and forgetting: the exact change to the ledger and the counts."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from nbstore.clock import now
from nbstore.errors import StoreError
from nbstore.ledger.batch import Batch
from nbstore.ledger.correspondence import Sender
from nbstore.ledger.entry import CORRECTION, WEAK, Entry, Outcome, strength
from nbstore.ledger.precedence import Rule, needs_features, outlives, resolve
from nbstore.storage import entries, senders, withheld
from nbstore.storage import model as models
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
    note_senders(transaction, model, senders.of_corrections(model, batch.entries))
    return changes.outcomes


def note_senders(
    transaction: Transaction, model: Model, news: Iterable[tuple[str, Sender]]
) -> None:
    trust(transaction, model, senders.note(transaction, model, news))


def trust(transaction: Transaction, model: Model, names: Collection[str]) -> None:
    """Take back the weak spam of some addresses or domains, so that no false alarm locks in."""
    if names:
        model = models.load(transaction, model.name)
        withdraw(transaction, model, senders.weak_spam_from(transaction, model, names))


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
            if final.row != old.row:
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
        and (
            new.features
            or new.category != old.category
            or strength(new.origin) > strength(old.origin)
        )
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
    refusals = {
        label: Outcome.LIKE_SPAM if origin == WEAK else Outcome.UNCONFIRMED
        for label, origin in withheld.among(transaction, model, doubtful).items()
    }

    spam = model.roles.spam
    in_junk = [e for e in unknown + moving if (e.category, e.origin) == (spam, WEAK)]
    trusted = senders.trusted(transaction, model, [e.sender for e in in_junk if e.sender])
    refusals |= {(e.id, spam): Outcome.SPARED for e in in_junk if e.sender in trusted}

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
    entries.mark_unreviewed(transaction, model, after.values())
    revived = [id for id, entry in after.items() if id not in before and entry.origin == CORRECTION]
    entries.unmark_forgotten(
        transaction, model, entries.forgotten_among(transaction, model, revived)
    )
    counts.finish()


def _counts_alike(one: Entry | None, other: Entry) -> bool:
    if one is None or one.category != other.category:
        return False
    return (one.origin == WEAK) == (other.origin == WEAK) and one.has_features_of(other)


def withdraw(
    transaction: Transaction, model: Model, ids: Collection[str], origin: str | None = None
) -> dict[str, Entry]:
    """Take documents out as if they had never been learned: all, or those of one origin."""
    found = entries.find(transaction, model, ids)
    known = {id: entry for id, entry in found.items() if origin in (None, entry.origin)}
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
    return [id for id in dict.fromkeys(ids) if id in known]
