"""Which parts of a message become features.

Only the fields named here are read, so no filter's verdict and no client's state can leak in.
Received is not among them, because delivery adds to it.

"Errors +N%" is what removing a rule costs on the training halves of the SpamAssassin and TREC
corpora: the geometric mean of 1−AUC and of spam missed at 0.1% to 1% false alarms, over random,
time-ordered and 200-message splits.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby, islice
from string import ascii_lowercase, digits
from typing import NamedTuple

from nbstore.documents import html, limits, text_parts
from nbstore.documents.addresses import mailboxes, mailboxes_in
from nbstore.documents.feature_settings import FeatureSettings
from nbstore.documents.headers import first, with_words_decoded
from nbstore.documents.links import unwrapped
from nbstore.documents.message import Message
from nbstore.documents.mime import HTML, parts
from nbstore.documents.words import words

_URL_HOST = re.compile(r"://(?:[^\s/@]{1,100}@)?(?:www\.)?([\w.-]{1,200}\w)")
_BETWEEN_DELIMITERS = re.compile(r'[^"<>()@,]+')
_PLAIN = re.compile("[^a-z0-9-]")
_KINDS = bytes.maketrans((digits + ascii_lowercase).encode(), b"9" * 10 + b"a" * 26)
_ADDRESSES_PER_FIELD = 20
_LONGEST_REMEMBERED = 200
_OPENING_WORDS = 4
_HIDDEN_CHARACTERS = 500
_RECIPIENTS = ("0", "1", "2-3", "4-7", "8+")
_EXCLAMATIONS = [f"exclamations:{n}" for n in ("none", "rare", "some", "many", "very many")]
_BODY_MARKS = [(mark, f"mark:{mark}") for mark in ("!", "!!", "$", "%", "?", "|", '"')]
_SUBJECT_MARKS = [(mark, f"subject:{mark}") for mark in "!$%?,"]
_ORDERED_FIELDS = frozenset(
    {"from", "to", "cc", "reply-to", "sender", "subject", "date", "message-id", "in-reply-to"}
    | {"references", "mime-version", "content-type", "content-transfer-encoding", "organization"}
    | {"content-disposition", "x-mailer", "user-agent", "x-mimeole", "thread-index", "list-id"}
    | {"list-unsubscribe", "errors-to"}
)

CountWords = Callable[[str], Counter[str]]


class _Body(NamedTuple):
    text: str  # what a reader sees
    links: list[str]
    tagged: list[str]  # the features that are not its words


def message_features(message: Message, settings: FeatureSettings) -> Counter[str]:
    count_words = settings.count_words
    text, links, tagged = _read_parts(message, count_words)
    linked = " ".join([text, unwrapped(" ".join(links))])
    tagged += _links(linked) + _correspondents(message, linked) + _habits(message, text)
    # Subject words apart from body words: errors +9%.
    tagged += [f"subject:{word}" for word in count_words(message.subject)]
    bag = settings.count_text(text)
    # The opening words once more, as a greeting says more than its words elsewhere: errors +6%.
    tagged += [f"start:{word}" for word in islice(bag, _OPENING_WORDS)]
    # Exclamation marks for the number of words: errors +3%.
    density = text.count("!") * 300 // (bag.total() + 30)
    tagged.append(_EXCLAMATIONS[min(density.bit_length(), 4)])
    bag.update(tagged)
    return bag


def _read_parts(message: Message, count_words: CountWords) -> _Body:
    texts: list[str] = []
    links: list[str] = []
    tagged: list[str] = []
    room = limits.TEXT_CHARACTERS
    for part in parts(message.data, message.fields, message.body_start):
        text = part.text
        # The type of each part: errors +8%.
        tagged.append(f"mime:{part.media_type}")
        # Its charset: errors +5%.
        if part.charset:
            tagged.append(f"charset:{_PLAIN.sub('', part.charset)}")
        if text is None or part.filename:
            tagged.append(f"attachment:{part.media_type}")
            stem, dot, extension = part.filename.rpartition(".")
            if dot and extension.isalnum() and len(extension) <= 8:
                tagged.append(f"attachment:.{extension.lower()}")
            tagged += [f"attachment:{word}" for word in count_words(stem or extension)]
        if text and room > 0:
            if part.media_type in HTML:
                text, targets, hidden = html.read(text)
                links += targets
                if hidden:
                    tagged.append("html:hidden")
                if hidden and not text.strip():  # it is all there is, but it still votes apart
                    tagged += [
                        f"hidden:{word}" for word in count_words(hidden[:_HIDDEN_CHARACTERS])
                    ]
            texts.append(text[:room])
            room -= len(text)
    return _Body(unwrapped(text_parts.without_armour("\n".join(texts))), links, tagged)


def _links(text: str) -> list[str]:
    tagged: list[str] = []
    for host in map(str.lower, _URL_HOST.findall(text) if "/" in text else ()):
        # Hosts are for users to query (errors +0%); their endings cover new hosts: errors +2%.
        tagged += (f"url:{host}", "url:(number)" if host[-1].isdigit() else f"url:{_suffix(host)}")
    return tagged


def _correspondents(message: Message, text: str) -> list[str]:
    tagged: list[str] = []
    for name in filter(message.fields.__contains__, ("from", "to", "cc", "reply-to")):
        value = first(message.fields, name).strip()
        read = _remembered_field if len(value) <= _LONGEST_REMEMBERED else _address_field
        own, domain = read(name, value)
        tagged += own
        # Whether the Message-ID was made in the sender's domain: errors +5%.
        if domain and (message_id := first(message.fields, "message-id").lower()):
            tagged.append("message-id:sender's" if domain in message_id else "message-id:other")
        elif domain:
            tagged.append("message-id:none")
        # Whether the text names or links to the sender's domain: errors +4%.
        if domain:
            tagged.append(
                "from-domain:in the text" if domain in text.lower() else "from-domain:absent"
            )
    return tagged


def _address_field(name: str, value: str) -> tuple[list[str], str]:
    """The features of one field, and the sender's domain if it is From and has one."""
    tagged: list[str] = []
    found, domain = mailboxes(value)[:_ADDRESSES_PER_FIELD], ""
    addresses = [each.address.rpartition("@")[::2] for each in found]
    # Addresses and their hosts: errors +29%.
    for user, host in addresses:
        tagged += (f"{name}:{host}", f"{name}:{user}@{host}")
    if name == "to":
        # How many recipients: errors +4%.
        tagged.append(f"recipients:{_RECIPIENTS[min(len(addresses).bit_length(), 4)]}")
    if name in ("from", "to"):
        # Quotes and brackets around the sender, as in "x"x<x@x>: errors +5%. The recipients: +4%.
        tagged.append(f"{name}-form:{_BETWEEN_DELIMITERS.sub('x', value)[:12]}")
    if name == "from" and addresses:
        user, host = addresses[0]
        domain = ".".join(host.split(".")[-2:])
        # The sender's host, its parent domain and its ending: errors +11%.
        tagged.append(f"from:{_suffix(host)}")
        if domain != host:
            tagged.append(f"from:{domain}")
        # Where the name before the @ has digits and dots, as in a.a9: errors +2%.
        runs = groupby(user.encode("ascii", "replace").translate(_KINDS))
        tagged.append(f"from-user:{bytes(kind for kind, _ in runs).decode()}")
        # Whether the display name fits the address: errors +8%.
        tagged.append(f"from-name:{_fit(with_words_decoded(found[0].name), found[0].address)}")
    return tagged, domain


def _fit(name: str, address: str) -> str:
    """How the sender's display name goes with their address."""
    within = mailboxes_in(name.replace('"', " ").strip("() ")) if "@" in name else []
    if any(each.address != address for each in within):
        return "another address"
    if not (parts_of_name := words(name)):
        return "none"
    return "fits" if any(word in address for word in parts_of_name if len(word) > 2) else "differs"


_remembered_field = lru_cache(maxsize=2048)(_address_field)


def _habits(message: Message, text: str) -> list[str]:
    """How the message was written, whatever it is about."""
    fields, subject = message.fields, message.subject
    # Punctuation in the body: errors +8%.
    tagged = [feature for mark, feature in _BODY_MARKS if mark in text]
    # Punctuation in the subject: errors +2%.
    tagged += [feature for mark, feature in _SUBJECT_MARKS if mark in subject]
    # Which signs of a reply come together, as a faked one has only some: errors +6%.
    signs = {
        "subject": subject[:3].lower() == "re:",
        "header": "in-reply-to" in fields or "references" in fields,
        "quote": "\n>" in text,
    }
    tagged.append(f"reply:{' '.join(filter(signs.get, signs)) or 'no'}")
    # The order of the fields, which tells the sending program: errors +5%.
    tagged.append(f"fields:{' '.join(filter(_ORDERED_FIELDS.__contains__, fields))}")
    # The program that claims to have sent it: errors +4%.
    if mailer := first(fields, "x-mailer") or first(fields, "user-agent"):
        tagged.append(f"mailer:{' '.join(words(mailer[:300])[:8])[:80]}")
    return tagged


def _suffix(host: str) -> str:
    return "." + host.rpartition(".")[2]
