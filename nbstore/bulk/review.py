"""Taking back the weak ham that looks like spam.

People read, archive and file spam along with their mail, and spam learned as ham does more harm
than any other wrong label. A first look at a mailbox has no model yet to ask. So it learns all,
and then each message and each folder is judged by the rest.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import chain

from nbstore.batching import batched
from nbstore.classifiers.verdict import Verdict
from nbstore.ledger.entry import WEAK, Entry
from nbstore.settings import Settings
from nbstore.storage import Access, Model

_LEAST_LEARNED = 5  # of spam and of the rest, for a model to judge
_LIKE_SPAM = 0.45  # a message of which the model knows nothing scores a little less
_AT_ONCE = 10_000
# Spam that was learned as ham vouches for its like, so taking some out shows up more.
_ROUNDS, _WORTH_ANOTHER_LOOK = 8, 0.02
_LEAST_IN_FOLDER = 3
JUDGED_BY = {"method": "auto", "min_count": 1}


def can_judge(model: Model) -> bool:
    spam = sum(c.documents for c in model.categories if c.name == model.roles.spam)
    return min(spam, model.documents - spam) >= _LEAST_LEARNED


def looks_like_spam(verdict: Verdict) -> bool:
    return verdict.spam_score > _LIKE_SPAM


def is_mostly_spam(messages: int, spam: int) -> bool:
    return messages >= _LEAST_IN_FOLDER and 2 * spam > messages


Withdrawn = dict[str, tuple[Entry, str]]  # each with its folder; "" is the inbox and the archive


def review(access: Access) -> Withdrawn:
    """Judge all the weak ham that awaits it, unless the model knows too little."""
    result: Withdrawn = {}
    with access.reading() as session:
        waiting = session.unreviewed() if can_judge(session.model) else {}
    if not waiting:
        return result
    folders = defaultdict(list)
    for id, folder in waiting.items():
        folders[folder].append(id)

    def take_back(ids: Collection[str]) -> None:
        with access.writing() as session:
            gone = session.withdraw(ids, origin=WEAK)
            session.withhold({id: [entry.category] for id, entry in gone.items()}, WEAK)
        result.update((id, (e._replace(features=None), waiting[id])) for id, e in gone.items())

    for folder in _spam_folders(access, folders):
        take_back(folders.pop(folder))
    doubtful = list(chain.from_iterable(folders.values()))
    for _ in range(_ROUNDS):
        verdicts = each_alone(access, doubtful)
        if not (spam := [id for id, verdict in verdicts.items() if looks_like_spam(verdict)]):
            break
        take_back(spam)
        doubtful = [id for id, v in verdicts.items() if v.spam_score > _WORTH_ANOTHER_LOOK]
    with access.writing() as session:
        session.mark_reviewed(waiting)
    return result


def _spam_folders(access: Access, folders: Mapping[str, list[str]]) -> Iterator[str]:
    """The worst first. The caller takes each out, since the others look better beside it."""
    suspects = {name: ids for name, ids in folders.items() if name}
    while suspects:
        spam = {name: _spam_among(access, ids) for name, ids in suspects.items()}
        suspects = {n: ids for n, ids in suspects.items() if spam[n] > len(ids) / 5}
        worst = max(suspects, key=lambda name: spam[name] / len(suspects[name]), default=None)
        if worst is None or not is_mostly_spam(len(suspects.pop(worst)), spam[worst]):
            return
        yield worst


def _spam_among(access: Access, ids: list[str]) -> int:
    """How many of these look like spam to the model less all of them."""
    from nbstore.classifiers.held_out import HeldOut

    with access.reading() as session:
        model = session.model
        entries = chain.from_iterable(session.entries(s).values() for s in batched(ids, _AT_ONCE))
        held_out = HeldOut(session, entries, whole=False)
    spam = model.category(model.roles.spam).documents
    if model.documents - spam - len(held_out) < _LEAST_LEARNED:
        return 0  # it is all the good mail there is
    slices = held_out.together(range(len(held_out)), [_settings(model)])
    return sum(looks_like_spam(verdict) for (results,) in slices for verdict, _ in results)


def each_alone(access: Access, ids: Collection[str]) -> dict[str, Verdict]:
    """The verdict on each of these that is learned, by the model less that one."""
    from nbstore.classifiers.held_out import HeldOut

    verdicts: dict[str, Verdict] = {}
    for some in batched(ids, _AT_ONCE):
        with access.reading() as session:
            entries, settings = session.entries(some), _settings(session.model)
            held_out = HeldOut(session, entries.values(), whole=False)
        slices = held_out.each_alone(range(len(entries)), [settings])
        found = (verdict for (results,) in slices for verdict, _ in results)
        verdicts.update(zip(entries, found, strict=True))
    return verdicts


def _settings(model: Model) -> Settings:
    return model.settings.changed(JUDGED_BY)
