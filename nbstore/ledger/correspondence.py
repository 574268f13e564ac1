"""Whose mail is never called spam."""

from collections.abc import Collection
from typing import NamedTuple, Self

from nbstore.clock import SECOND, now
from nbstore.documents.headers import first
from nbstore.documents.message import Message

ALLOWED, WRITTEN_TO = "allowed", "correspondent"
SPARED = "spared: "  # how a verdict's reason starts
_AUTOMATIC_FIELDS = ("x-autoreply", "x-autorespond", "x-auto-reply")


class Written(NamedTuple):
    """A message that the user has sent."""

    own: list[str]
    recipients: list[str]
    time: int  # Unix microseconds

    @classmethod
    def of(cls, message: Message, time: int | None = None) -> Self:
        recipients = [a for name in ("to", "cc", "bcc") for a in message.addresses(name)]
        time = time or min((message.received or 1) * SECOND, now())
        return cls(message.addresses("from"), [] if _is_automatic(message) else recipients, time)


def _is_automatic(message: Message) -> bool:
    """An absence notice or a read receipt goes to whoever wrote, spammers included."""

    def value(name: str) -> str:
        return first(message.fields, name).strip().lower()

    return (
        value("auto-submitted").partition(";")[0] not in ("", "no")
        or value("precedence") in ("auto_reply", "bulk", "junk")
        or value("content-type").startswith("multipart/report")
        or any(name in message.fields for name in _AUTOMATIC_FIELDS)
    )


class Sender(NamedTuple):
    """When the user last did each of these about an address, in Unix microseconds, or 0."""

    sent_from: int = 0
    wrote_to: int = 0
    rescued: int = 0
    junked: int = 0

    def latest(self, other: "Sender") -> "Sender":
        return Sender(*map(max, self, other))


def why_spared(address: str, sender: Sender, allow: Collection[str]) -> str | None:
    if sender.sent_from:
        return None  # spammers like to forge the user's own address
    labels = address.rpartition("@")[2].split(".")
    domains = (".".join(labels[start:]) for start in range(len(labels)))
    if address in allow or any(domain in allow for domain in domains):
        return ALLOWED
    return WRITTEN_TO if sender.wrote_to > sender.junked else None


def is_trusted(address: str, sender: Sender, allow: Collection[str]) -> bool:
    """Whether lying in Junk is no evidence against this sender's mail."""
    is_rescued = sender.rescued > sender.junked and not sender.sent_from
    return is_rescued or why_spared(address, sender, allow) is not None
