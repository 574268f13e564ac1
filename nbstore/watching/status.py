"""Whether the filter is working: what it has done lately, and what the user should put right."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from nbstore.bulk.advice import advice_on_model, advice_on_settings
from nbstore.bulk.review import is_mostly_spam
from nbstore.clock import DAY, SECOND, now
from nbstore.ledger.correspondence import SPARED
from nbstore.ledger.entry import CORRECTION
from nbstore.sources.evidence import Evidence
from nbstore.sources.layout import Layout
from nbstore.storage import Model, Store, access_to
from nbstore.watching import journal, tracking
from nbstore.watching.corrections import is_wastebasket
from nbstore.watching.filing import folder_for
from nbstore.watching.journal import UNSURE, Action, Decision, State
from nbstore.watching.records import is_running
from nbstore.watching.tracking import Tracker
from nbstore.watching.watched import MailboxState

_MANY = 10_000


@dataclass
class MailboxStatus:
    mailbox: str
    last_ran: int  # Unix seconds
    running: bool
    held: int
    unread: int  # by the watcher, up to ten thousand


@dataclass
class Status:
    """Counts of messages since a time in Unix seconds, but for `held`, which is as of now."""

    model: str
    since: int
    categories: dict[str, int]
    junked: int = 0
    rescued: int = 0
    missed: int = 0
    unsure: int = 0
    spared: int = 0
    filed: int = 0
    held: int = 0
    mailboxes: list[MailboxStatus] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)


def status_of(store: Store, since: datetime) -> Status:
    with access_to(store).reading() as session:
        model, states = session.model, tracking.all_mailboxes(session)
        lines = journal.since(session, int(since.timestamp()))
        categories = {category.name: category.documents for category in model.categories}
        kinds = Counter(
            kind for kind, _ in {(_kind(line, model), line.id) for line in lines} if kind
        )
        status = Status(model.name, int(since.timestamp()), categories, **kinds)  # type: ignore[arg-type]
        for name, state in sorted(states.items()):
            tracker = Tracker(session, state.number)
            held, unread = len(tracker.held()), len(tracker.awaited(limit=_MANY))
            last_ran = state.heartbeat // SECOND
            status.mailboxes.append(MailboxStatus(name, last_ran, is_running(state), held, unread))
            status.held += held

    layouts = [_layout(model, state) for state in states.values()]
    is_for_mail = states or not categories or not set(model.roles).isdisjoint(categories)
    status.advice += advice_on_model(model) if is_for_mail else []
    status.advice += advice_on_settings(model, layouts) + _advice_on_topics(model, layouts)
    status.advice += _advice_on_moves(lines)
    for mailbox in status.mailboxes:
        status.advice += _advice_on_mailbox(mailbox, states[mailbox.mailbox])
    return status


def advice_on_stored_settings(store: Store) -> list[str]:
    """The settings that match no category, or no folder of a mailbox that has been watched."""
    with access_to(store).reading() as session:
        model, states = session.model, tracking.all_mailboxes(session)
    return advice_on_settings(model, [_layout(model, state) for state in states.values()])


def _kind(line: Decision, model: Model) -> str | None:
    is_spam = line.category == model.roles.spam
    if line.action == Action.MOVE and line.state in (State.DONE, State.UNDONE):
        return "junked" if is_spam else "filed"
    if line.action == Action.LEAVE and line.reason.startswith((UNSURE, SPARED)):
        return "unsure" if line.reason.startswith(UNSURE) else "spared"
    if line.origin == CORRECTION and line.state == State.DONE and line.reason != Evidence.REFILED:
        return "missed" if is_spam else "rescued"
    return None


def _layout(model: Model, state: MailboxState) -> Layout:
    # A folder that a setting leaves out is not on record, and is no slip.
    left_out = [name for name, category in model.settings.folders.items() if not category]
    return Layout({*state.folders, *left_out}, model.settings.folders, model.roles, state.roles)


def _advice_on_topics(model: Model, layouts: list[Layout]) -> list[str]:
    return [
        f"the category {name} has no folder; file it with `nbstore config folder.NAME={name}`, "
        f"or make it good mail with `nbstore category merge {name} {model.roles.ham}`"
        for name in model.category_names.values()
        if layouts and not any(folder_for(layout, name) for layout in layouts)
    ]


def _advice_on_moves(lines: list[Decision]) -> list[str]:
    latest = {line.id: line for line in lines if line.action == Action.MOVE}
    failing = {line.id for line in lines if line.state == State.FAILED}
    targets = Counter(
        line.target for id, line in latest.items() if id in failing and line.state == State.PLANNED
    )
    return [
        f"{n} could not be moved to {target}; see the watcher's log"
        for target, n in targets.items()
    ]


def _advice_on_mailbox(mailbox: MailboxStatus, state: MailboxState) -> list[str]:
    name, advice = mailbox.mailbox, []
    if now() > state.heartbeat + DAY:
        advice.append(f"{name} has not been watched for over a day; start `nbstore watch`")
    if mailbox.held:
        advice.append(
            f"{mailbox.held} corrections in {name} are held; "
            "run `nbstore journal accept` or `discard`"
        )
    if mailbox.unread:
        advice.append(
            f"{mailbox.unread} messages in {name} have yet to be read; "
            "if that lasts, see the watcher's log"
        )
    for folder, known in sorted(state.folders.items()):
        if known.is_awaited:
            advice.append(f"{folder} could not be opened yet; see the watcher's log")
        elif is_mostly_spam(known.good + known.spam, known.spam) or is_wastebasket(known, now()):
            advice.append(
                f"{folder} holds spam, so it teaches nothing; say what it is for with "
                f"`nbstore config folder.{folder}=spam`, `=ham`, or `=` for Trash"
            )
    return advice
