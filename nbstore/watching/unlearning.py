"""Taking back what lines of the journal have taught."""

from collections.abc import Sequence

from nbstore.clock import SECOND
from nbstore.documents.kinds import Features
from nbstore.ledger.batch import Batch
from nbstore.ledger.entry import CORRECTION, Entry, Labelled
from nbstore.ledger.precedence import Rule
from nbstore.storage import Session
from nbstore.watching import journal
from nbstore.watching.journal import Action, Decision, State
from nbstore.watching.tracking import Request, Tracker


def standing(session: Session, lines: Sequence[Decision]) -> list[Decision]:
    """Those of the lines that have taught something, where nothing else has overruled it since."""
    lessons = [line for line in lines if (line.action, line.state) == (Action.LEARN, State.DONE)]
    learned = session.entries([line.id for line in lessons], features=False)
    labels: dict[str, object] = {
        id: (entry.category, entry.origin) for id, entry in learned.items()
    }
    found = []
    for line in reversed(lessons):
        if labels.get(line.id) == (line.category, line.origin):
            labels[line.id] = line.former_category, line.former_origin
            found.append(line)
    return found[::-1]


def take_back(tracker: Tracker, lines: Sequence[Decision]) -> None:
    """Give each document the label that it had before these standing lines, if it had any."""
    session = tracker.session
    earliest = {line.id: line for line in reversed(lines)}
    withdrawn = session.withdraw(earliest)
    batch = Batch(None)
    for id, entry in withdrawn.items():
        line = earliest[id]
        if line.former_category and line.former_origin:
            document = Features(entry.bag(), entry.extractor, id, entry.received)
            former = Labelled(document, line.former_category, line.former_origin, entry.source)
            batch.add(former, document.bag)
        if entry.origin == CORRECTION:
            _clear_sender(session, entry, since=line.time * SECOND - SECOND)
    session.learn(batch, Rule.MERGE)
    session.withhold({line.id: [line.category or ""] for line in lines})
    journal.set_states(session, ((line.number, State.UNDONE) for line in lines))
    tracker.ask((id, Request.IGNORE) for id in earliest)


def _clear_sender(session: Session, entry: Entry, since: int) -> None:
    """A correction has also ended a sender's protection, or begun to trust them."""
    addresses = [f.removeprefix("from:") for f in entry.bag() if f.startswith("from:")]
    mark = "junked" if entry.category == session.model.roles.spam else "rescued"
    known = session.senders(addresses).items()
    session.put_senders({a: s._replace(**{mark: 0}) for a, s in known if getattr(s, mark) >= since})
