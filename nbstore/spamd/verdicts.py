"""A verdict in SpamAssassin's terms: points, symbols, a report and X-Spam fields."""

import re
from collections.abc import Sequence

from nbstore import stamp
from nbstore.classifiers.verdict import Clue, Verdict
from nbstore.names import UNSURE
from nbstore.spamd import protocol
from nbstore.spamd.protocol import THRESHOLD, Request

_STEP = 0.1  # points are sent with one decimal
_NOT_IN_SYMBOL = re.compile("[^A-Z0-9]+")
# Our own status is one line, so a message's first line survives even if it starts with a space.
_SPAM_FIELDS = re.compile(
    rb"^X-Spam-Status: \w+, score=\S+ required=\S+ tests=NBSTORE_\w+\r?\n|"
    + stamp.field_pattern(b"x-spam-(?:flag|level|status)").pattern,
    re.MULTILINE,
)
# Where spamc cuts the body off its own copy, to put it below the reply to HEADERS.
_BEFORE_SPAMC_BODY = re.compile(rb"\n\n|\r\n\r\n")


def points(verdict: Verdict | None) -> float:
    """Above the threshold for sure spam alone, as Exim compares the numbers itself.

    Unsure mail has from 0 up to the threshold, and a sure verdict of any other category less.
    """
    if verdict is None:
        return 0.0
    if verdict.category is None:
        return (THRESHOLD - _STEP) * verdict.spam_score
    size = max(_STEP, THRESHOLD * verdict.score)
    return THRESHOLD + size if verdict.is_spam else -size


def symbol(verdict: Verdict | None) -> str:
    name = (verdict and verdict.category) or UNSURE
    return "NBSTORE_" + _NOT_IN_SYMBOL.sub("_", name.upper())


def summary(verdict: Verdict | None) -> str:
    """The value of our header."""
    return stamp.header_for(verdict).partition(b" ")[2].decode()


def cleared(message: bytes, *, spam_headers: bool) -> bytes:
    """The message without the fields that a reply writes anew."""
    message = stamp.unstamped(message)
    return stamp.without(_SPAM_FIELDS, message) if spam_headers else message


def reply_to(
    request: Request,
    message: bytes,
    verdict: Verdict | None,
    clues: Sequence[Clue],
    *,
    spam_headers: bool,
) -> bytes:
    """The reply to any verb that asks for a verdict. `message` is the request's, `cleared`."""
    score = points(verdict)
    field = protocol.spam_field(score)
    match request.verb:
        case "CHECK":
            return protocol.reply(field)
        case "PROCESS" | "HEADERS":
            if spam_headers:
                message = _with_spam_fields(message, verdict)
            body = stamp.stamped(message, stamp.header_for(verdict))
            if request.verb == "HEADERS":
                body = body[: len(body) - _kept_by_spamc(request.message)]
            return protocol.reply(field, body=body)
        case "SYMBOLS":
            body = symbol(verdict).encode()
        case "REPORT_IFSPAM" if score < THRESHOLD:
            body = b""
        case _:
            body = _report(verdict, clues)
    # Exim speaks 1.2, and would take a Content-length for the start of the report.
    return (
        protocol.reply(field, body=body)
        if request.version >= (1, 3)
        else protocol.reply(field) + body
    )


def _kept_by_spamc(original: bytes) -> int:
    blank = _BEFORE_SPAMC_BODY.search(original)
    if blank and original.find(b"\0", blank.end()) >= 0:
        raise protocol.Refusal("spamc would blank this body from its first NUL on; drop --headers")
    return len(original) - blank.end() if blank else 0


def _with_spam_fields(message: bytes, verdict: Verdict | None) -> bytes:
    score = points(verdict)
    is_spam = score > THRESHOLD
    status = (
        f"X-Spam-Status: {'Yes' if is_spam else 'No'}, score={score:.1f}"
        f" required={THRESHOLD:.1f} tests={symbol(verdict)}"
    )
    message = stamp.stamped(message, status.encode())
    if is_spam:  # spamass-milter takes a flag of any value for spam
        message = stamp.stamped(message, b"X-Spam-Level: " + b"*" * int(round(score, 1)))
        message = stamp.stamped(message, b"X-Spam-Flag: YES")
    return message


def _report(verdict: Verdict | None, clues: Sequence[Clue]) -> bytes:
    """Short lines of printable ASCII, since Exim puts them into a header or an SMTP reply."""
    lines = [summary(verdict)]
    if verdict and verdict.reason:
        lines.append(ascii(verdict.reason)[1:-1])
    lines += [f"{clue.influence:+7.2f} {ascii(clue.feature)[1:-1][:70]}" for clue in clues]
    return "".join(f"{line}\n" for line in lines).encode()
