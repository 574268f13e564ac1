"""The long-running filter: it sorts new mail, and learns from the user's moves."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from datetime import datetime, timedelta
from typing import Self

from nbstore.bulk.advice import advice_on_model
from nbstore.classifiers.judge import Judge
from nbstore.clock import SECOND, now
from nbstore.errors import NotFoundError, StoreError, StoreUnavailableError, UsageError
from nbstore.sources.layout import Layout
from nbstore.spool import Spool
from nbstore.storage import Store, access_to
from nbstore.watching import requests
from nbstore.watching.backlog import Backlog
from nbstore.watching.describing import described
from nbstore.watching.identifying import Identifier
from nbstore.watching.imap.login import Login, Secret
from nbstore.watching.imap.mailbox import IMAP
from nbstore.watching.journal import Action, Decision
from nbstore.watching.letters import Letter
from nbstore.watching.mailbox import Mailbox, MailboxError, MailboxUnavailableError
from nbstore.watching.maildir import Maildir
from nbstore.watching.observing import Observer
from nbstore.watching.records import Records
from nbstore.watching.rounds import Round
from nbstore.watching.sorter import Sorter
from nbstore.watching.steps import Policy
from nbstore.watching.teaching import Teacher

log = logging.getLogger("nbstore.watch")
POLL_SECONDS, AGENDA_SECONDS, SETTLING_SECONDS = 30.0, 2.0, 2.0
_FIRST_RETRY, _LAST_RETRY, _REFUSED_RETRY, _RECOVERED = 0.25, 60.0, 900.0, 10.0


class _StoppedError(Exception):
    pass


class Watcher:
    """Watches a Maildir, `imaps://USER@HOST`, or `imap://USER@HOST` with STARTTLS.

    `password` is a string, or a function that is asked at each connection; with `oauth` it is an
    XOAUTH2 token. Read mail is learned once it has been kept for `kept_after`. More than
    `max_moves` corrections within a minute are held. Each decision goes to the journal, to the
    logger `nbstore.watch` and to `on_decision`. A `dry_run` changes neither mail nor store.
    """

    def __init__(
        self,
        store: Store,
        mailbox: str | os.PathLike[str],
        *,
        password: Secret | None = None,
        oauth: bool = False,
        ca_file: str | None = None,
        kept_after: timedelta = timedelta(days=1),
        max_moves: int = 50,
        dry_run: bool = False,
        on_decision: Callable[[Decision], object] | None = None,
    ) -> None:
        if max_moves < 1 or kept_after < timedelta():
            raise UsageError("max_moves must be at least 1, and kept_after cannot be negative")
        where = os.fspath(mailbox)
        self._mailbox: Mailbox
        if "://" in where:
            self._mailbox = IMAP(Login(where, password, oauth, ca_file))
        else:
            self._mailbox = Maildir(where)
        self.store, self.name = store, self._mailbox.name
        self._kept_after, self._max_moves = kept_after // timedelta(microseconds=1), max_moves
        self._dry_run, self._on_decision = dry_run, on_decision
        self._judge, self._records = Judge(access_to(store)), Records(store, self.name)
        self._teacher = Teacher(access_to(store), dry_run=dry_run)
        self._backlog, self._refused = Backlog(), set[str]()
        self._spool = Spool[Letter]()
        self._held: ExitStack | None = None
        self._stopping = self._in_doubt = False
        self._moves_held = 0

    def __enter__(self) -> Self:
        """Take the mailbox, which no second watcher can then have. Running does so too."""
        if self._held is None:
            with ExitStack() as stack:
                if self._dry_run:
                    self._records = Records(self.store, self.name).rehearsal()
                    stack.enter_context(self._records.store)
                else:
                    self._records = Records(self.store, self.name)
                    stack.callback(os.close, self._mailbox.lock())
                    self._records.claim()
                    stack.callback(self._release)
                stack.callback(self._mailbox.disconnect)
                stack.callback(self._spool.close)
                self._held, self._backlog, self._in_doubt = stack.pop_all(), Backlog(), False
        return self

    def __exit__(self, *_: object) -> None:
        held, self._held = self._held, None
        if held:
            held.close()

    def _release(self) -> None:
        with suppress(StoreError, NotFoundError):  # the lease then runs out by itself
            self._records.release()

    @contextmanager
    def _taken(self) -> Iterator[None]:
        with self if self._held is None else nullcontext(), suppress(_StoppedError):
            try:
                yield
            except NotFoundError:
                raise self._records.lost() from None

    def stop(self) -> None:
        """Have `run` return soon. Any thread or signal handler may call this."""
        self._stopping = True

    def run_once(self) -> None:
        """Catch up with the mailbox, and return."""
        with self._taken():
            self._catch_up()

    def run(self) -> None:
        """Keep going until `stop`, riding out a mail server or a store that is away."""
        with self._taken():
            delay, has_worked = _FIRST_RETRY, False
            while True:
                working_since = math.inf
                try:
                    self._mailbox.listen()
                    self._round(polling=True, settling=SETTLING_SECONDS)
                    has_worked, working_since = True, time.monotonic()
                    log.info("%s: watching%s", self.name, " (dry run)" * self._dry_run)
                    self._follow()
                except (MailboxError, StoreUnavailableError) as error:
                    passing = isinstance(error, MailboxUnavailableError | StoreUnavailableError)
                    if not passing and not has_worked:
                        raise
                    if time.monotonic() > working_since + _RECOVERED:
                        delay = _FIRST_RETRY
                    # Servers lock an account that keeps trying a wrong password.
                    limit = _LAST_RETRY if passing else _REFUSED_RETRY
                    log.warning("%s (next attempt in %.3g s)", error, delay)
                    self._mailbox.disconnect()
                    self._sleep(delay)
                    delay = min(delay * (2 if passing else 8), limit)

    def undo(self, since: datetime, folder: str | None = None) -> int:
        """Put what was moved since then back in the inbox, and take back what was learned.

        With `folder`, only what was moved to it or learned from it. Returns how many messages
        went back.
        """
        if self._dry_run:
            raise UsageError("a dry run changes nothing; undo with a watcher that is not one")
        asked = requests.undo(self.store, since, self.name, folder)
        self.carry_out_requests()
        return requests.undone(self.store, asked)

    def carry_out_requests(self) -> None:
        """Do what the user has asked of the journal, and neither sort nor learn anything else."""
        with self._taken():
            self._catch_up(requests_only=True)

    def _catch_up(self, *, requests_only: bool = False) -> None:
        is_busy = True
        while is_busy:
            is_busy = self._round(polling=True, settling=0, requests_only=requests_only)
            is_busy = is_busy or self._has_work(None if requests_only else now())

    def _follow(self) -> None:
        next_poll, polling, is_busy = time.monotonic() + POLL_SECONDS, False, True
        next_check = 0.0

        def enough() -> bool:
            nonlocal next_check
            if self._stopping or time.monotonic() > next_poll:
                return True
            if time.monotonic() < next_check:
                return False
            next_check = time.monotonic() + AGENDA_SECONDS
            # A request from `nbstore journal` and a correction that has settled announce nothing.
            if self._backlog.is_due or self._has_work(now()):
                next_check = 0
            return not next_check

        while True:
            if not is_busy:
                polling = self._mailbox.wait(enough)
            if polling := polling or self._backlog.has_more or time.monotonic() > next_poll:
                next_poll = time.monotonic() + POLL_SECONDS
            is_busy, polling = self._round(polling=polling, settling=SETTLING_SECONDS), False

    def _has_work(self, until: int | None) -> bool:
        with self._records.reading() as tracker:
            return bool(tracker.work(until).ids)

    def _round(self, *, polling: bool, settling: float, requests_only: bool = False) -> bool:
        """Observe, read, decide. True if there is more to read, or a move whose outcome to see."""
        if self._in_doubt:
            self._records.reload()
            self._backlog.has_more = True
        self._in_doubt = True  # until the round ends, `state` may be ahead of the store
        self._check_stop()
        round = self._begin(polling=polling)
        policy = Policy(self._kept_after, self._max_moves, int(settling * SECOND))
        observer = Observer(round, self._refused)
        sorter = Sorter(round, self._judge, self._teacher, self._report, dry_run=self._dry_run)
        try:
            to_read = self._backlog.take(self._records, observer.run(polling=polling))
            self._backlog.note_failed(Identifier(round, observer.departed).run(to_read))
            has_moved = sorter.run(policy, requests_only=requests_only)
        finally:
            self._spool.close()
        if polling and not self._backlog.has_more and not requests_only:
            self._review(round)
        self._records.renew()
        self._in_doubt = False
        if polling or self._moves_held < 0:
            self._warn_of_held()
        return has_moved or self._backlog.has_more

    def _begin(self, *, polling: bool) -> Round:
        folders, state = self._mailbox.folders(polling=polling), self._records.state
        state.roles |= {name: role for name, role in folders.items() if role}
        model = (self._judge if self._dry_run else self._records).access.model()
        layout = Layout(folders, model.settings.folders, model.roles, state.roles)
        if not state.is_surveyed:
            log.info("%s: first start, reading the mail that is there", self.name)
        features = model.settings.features
        return Round(self._mailbox, self._records, layout, features, self._spool, self._check_stop)

    def _review(self, round: Round) -> None:
        for folder in self._teacher.review(round):
            log.warning("%s: %r mostly holds spam, so it is not learned as ham", self.name, folder)
        if seeded := +self._teacher.seeded:
            counts = ", ".join(f"{count} as {name!r}" for name, count in sorted(seeded.items()))
            log.info("%s: %s %s", self.name, "would learn" if self._dry_run else "learned", counts)
            self._teacher.seeded.clear()
            for advice in [] if self._dry_run else advice_on_model(self._judge.access.model()):
                log.warning("%s: %s", self.name, advice)

    def _warn_of_held(self) -> None:
        with self._records.reading() as tracker:
            held = len(tracker.held())
        if held > max(self._moves_held, 0):
            log.warning(
                "%s: learning is paused for %d messages that were moved all at once; "
                "run `nbstore journal accept` if you meant it, or `nbstore journal discard`",
                self.name,
                held,
            )
        self._moves_held = held

    def _report(self, line: Decision) -> None:
        if line.action == Action.HOLD:
            self._moves_held = -1
        log.info("%s: %s", self.name, described(line, self._dry_run))
        if self._on_decision:
            self._on_decision(line)

    def _check_stop(self) -> None:
        if self._stopping:
            raise _StoppedError

    def _sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self._check_stop()
            time.sleep(0.05)
