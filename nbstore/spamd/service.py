"""Carrying out a request: a verdict or a correction, its reply, and its line for the log."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from nbstore.classifiers.classifier import Classifier
from nbstore.classifiers.verdict import Clue, Verdict
from nbstore.documents.headers import first
from nbstore.documents.kinds import Mail, as_document, is_empty, read
from nbstore.documents.message import Message
from nbstore.errors import DocumentError, NotFoundError
from nbstore.roles import HAM, SPAM
from nbstore.spamd import protocol, verdicts
from nbstore.spamd.models import Models
from nbstore.spamd.protocol import Refusal, Request
from nbstore.storage import access_to

# Verdicts and corrections queue apart, and together fit into the store's pool of connections.
_AT_ONCE = 4
_CLUES = 10
_NO_MODEL = Verdict(None, None, {}, "none", "this user has no model, and there is no shared one")
_SAMPLE = b"From: a@example.org\nSubject: a sample\nContent-Type: text/html\n\n<p>a sample</p>\n"


class Answer(NamedTuple):
    reply: bytes
    log: str = ""


class _Finding(NamedTuple):
    verdict: Verdict | None
    clues: list[Clue]
    message_id: str = ""


class Service:
    """Safe to share between threads. At most `max_tells` corrections wait for the store."""

    def __init__(
        self, models: Models, *, max_tells: int, spam_headers: bool = False, learns: bool = True
    ) -> None:
        self._models, self._spam_headers, self._learns = models, spam_headers, learns
        self._patience = access_to(models.store).timeout
        self._readers = threading.Semaphore(_AT_ONCE)
        self._writers = threading.Semaphore(_AT_ONCE)
        self._tells = threading.Semaphore(max_tells)

    def warm_up(self) -> None:
        """Import and compile now what the first message would have to wait for."""
        self.answer(Request("CHECK", (1, 5), {}, _SAMPLE))

    def answer(self, request: Request) -> Answer:
        if request.verb == "PING":
            return Answer(protocol.PONG)
        if request.verb == "SKIP":
            return Answer(b"")
        name = self._models.name_for(request.fields.get("user"))
        return self._tell(request, name) if request.verb == "TELL" else self._judge(request, name)

    def _judge(self, request: Request, name: str) -> Answer:
        message = verdicts.cleared(request.message, spam_headers=self._spam_headers)
        explains = request.verb.startswith("REPORT")
        try:
            with _place(self._readers, self._patience):
                name, found = self._models.ask(name, lambda by: _find(by, message, explains))
        except NotFoundError:
            if not self._models.per_user:
                raise
            found = _Finding(_NO_MODEL, [])
        reply = verdicts.reply_to(
            request, message, found.verdict, found.clues, spam_headers=self._spam_headers
        )
        outcome = verdicts.summary(found.verdict)
        return Answer(reply, _line(request, outcome, name, found.message_id))

    def _tell(self, request: Request, name: str) -> Answer:
        if not self._learns:
            raise Refusal("this server does not learn; start it without --no-tell", os.EX_NOPERM)
        sets, removes = (_is_local(request.fields.get(key, "")) for key in ("set", "remove"))
        category = request.fields.get("message-class", "").lower()
        if sets and removes:
            raise Refusal("it cannot both learn and forget; send Set or Remove")
        if sets and category not in (HAM, SPAM):
            raise Refusal("it does not say what to learn; send Message-class: ham or spam")
        if not (sets or removes):
            return Answer(protocol.reply(), "TELL: nothing local to do")
        mail = Mail(request.message)
        if sets and ((document := read(request.message)) is None or is_empty(document)):
            raise Refusal("there is nothing to learn; send mail or text", os.EX_DATAERR)

        with _place(self._tells, 0), _place(self._writers, self._patience):
            if sets:
                self._models.learn(name, mail, category)
                reply, outcome = protocol.reply("DidSet: local"), f"learned as {category}"
            elif self._models.forget(name, mail):
                reply, outcome = protocol.reply("DidRemove: local"), "forgotten"
            else:
                reply, outcome = protocol.reply(), "not known"
        return Answer(reply, _line(request, f"{outcome}; id={mail.id}", name, _message_id(mail)))


def _find(classifier: Classifier, message: bytes, explains: bool) -> _Finding:
    try:
        mail = Mail(message)
        if not explains:
            return _Finding(classifier.classify(mail), [], _message_id(mail))
        explanation = classifier.explain(mail, _CLUES)
        return _Finding(explanation.verdict, explanation.features, _message_id(mail))
    except DocumentError:
        return _Finding(None, [])


@contextmanager
def _place(places: threading.Semaphore, patience: float) -> Iterator[None]:
    if not places.acquire(timeout=patience):
        raise Refusal("too many requests are waiting for the store; try again", os.EX_TEMPFAIL)
    try:
        yield
    finally:
        places.release()


def _is_local(targets: str) -> bool:
    return "local" in targets.lower().replace(",", " ").split()


def _message_id(mail: Mail) -> str:
    document = as_document(mail)
    fields = document.fields if isinstance(document, Message) else {}
    return first(fields, "message-id").strip()[:200]


def _line(request: Request, outcome: str, model: str, message_id: str) -> str:
    # What a client or a sender chose is quoted, so that it cannot pass for another field.
    return (
        f"{request.verb}: {outcome}; model={model!r}; bytes={len(request.message)}; "
        f"message-id={message_id!r}"
    )
