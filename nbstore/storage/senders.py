"""What is known of senders, and the weak spam that it takes back."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import select

from nbstore.ledger.correspondence import Sender, Written, is_trusted
from nbstore.ledger.entry import CORRECTION, WEAK, Entry
from nbstore.ledger.sums import as_json
from nbstore.schema import senders
from nbstore.storage import entries, reports, rows
from nbstore.storage.dialects import Dialect, in_model
from nbstore.storage.model import Model
from nbstore.storage.transaction import Transaction

_COLUMNS = senders.c[("address", *Sender._fields)]


def _among(dialect: Dialect) -> Any:
    return select(dialect.matching(*_COLUMNS))


def _every(_: Dialect) -> Any:
    return select(*_COLUMNS).where(in_model(senders)).order_by(senders.c.address)


def find(transaction: Transaction, model: Model, addresses: Collection[str]) -> dict[str, Sender]:
    if not addresses:
        return {}
    found = transaction.rows(_among, model=model.id, keys=as_json(list(set(addresses))))
    return {address: Sender(*times) for address, *times in found}


def every(transaction: Transaction, model: Model) -> dict[str, Sender]:
    return {address: Sender(*times) for address, *times in transaction.run(_every, model=model.id)}


def put(transaction: Transaction, model: Model, known: Mapping[str, Sender]) -> None:
    rows.put(transaction, senders, model.id, ((address, *s) for address, s in known.items()))


def trusted(transaction: Transaction, model: Model, addresses: Collection[str]) -> set[str]:
    known, allow = find(transaction, model, addresses), model.with_base().settings.allow
    return {each for each in addresses if is_trusted(each, known.get(each, Sender()), allow)}


def note(transaction: Transaction, model: Model, news: Iterable[tuple[str, Sender]]) -> set[str]:
    """Add to what is known of some addresses, and return those that are trusted from now on."""
    news = list(news)
    before = find(transaction, model, [address for address, _ in news])
    after = dict(before)
    for address, sender in news:
        # Junking a stranger's mail ends no protection, so it is not worth a row.
        if address in after or sender._replace(junked=0) != Sender():
            after[address] = sender.latest(after.get(address, Sender()))
    put(transaction, model, {a: sender for a, sender in after.items() if sender != before.get(a)})
    was_trusted = {a for a, sender in before.items() if is_trusted(a, sender, ())}
    return {a for a, sender in after.items() if is_trusted(a, sender, ())} - was_trusted


def of_letters(letters: Iterable[Written]) -> Iterable[tuple[str, Sender]]:
    for letter in letters:
        yield from ((address, Sender(sent_from=letter.time)) for address in letter.own)
        yield from ((address, Sender(wrote_to=letter.time)) for address in letter.recipients)


def of_corrections(model: Model, batch: Iterable[Entry]) -> Iterable[tuple[str, Sender]]:
    spam = model.roles.spam
    for entry in batch:
        if entry.sender and entry.origin == CORRECTION:
            time = entry.learned
            yield (
                entry.sender,
                Sender(junked=time) if entry.category == spam else Sender(rescued=time),
            )


def weak_spam_from(transaction: Transaction, model: Model, names: Collection[str]) -> list[str]:
    """The ids of the weak spam from these addresses or domains."""
    spam = model.roles.spam
    if not names or spam not in model.category_names.values():
        return []
    counts = reports.documents_with(transaction, [model], [f"from:{name}" for name in names])
    features = [feature for feature, documents in counts.items() if spam in documents]
    return [entry.id for entry in entries.holding(transaction, model, features, spam, WEAK)]
