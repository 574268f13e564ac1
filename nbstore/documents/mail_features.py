"""Which parts of a message become features.

Only the fields named here are read, so no filter's verdict and no client's state can leak in.
"""

import re
from collections import Counter
from collections.abc import Callable

from nbstore.documents import limits
from nbstore.documents.mail import Mail
from nbstore.documents.mime import parts

_ADDRESS = re.compile(r"([a-z0-9._+=-]{1,64})@([a-z0-9.-]{1,200}[a-z0-9])")
_URL_HOST = re.compile(r"://(?:[^\s/@]{1,100}@)?(?:www\.)?([\w.-]{1,200}\w)")


def mail_features(mail: Mail, count_words: Callable[[str], Counter[str]]) -> Counter[str]:
    """The features of a message. `count_words` applies the model's word settings to a text."""
    texts: list[str] = []
    links: list[str] = []
    tagged: list[str] = []
    room = limits.TEXT_CHARACTERS
    for part in parts(mail):
        text = part.text
        if text is None or part.filename:
            tagged.append(f"attachment:{part.media_type}")
            stem, dot, extension = part.filename.rpartition(".")
            if dot and extension.isalnum() and len(extension) <= 8:
                tagged.append(f"attachment:.{extension.lower()}")
            tagged += [f"attachment:{word}" for word in count_words(stem or extension)]
        if text and room > 0:
            if part.media_type == "text/html":
                from nbstore.documents import html

                text, targets, has_hidden_text = html.read(text)
                links += targets
                if has_hidden_text:
                    tagged.append("html:hidden")
            texts.append(text[:room])
            room -= len(text)

    body = "\n".join(texts)
    features = count_words(body)
    tagged += [f"url:{host.lower()}" for host in _URL_HOST.findall(" ".join([body, *links]))]
    tagged += [f"subject:{word}" for word in count_words(mail.subject)]
    for name in "from", "to", "cc", "reply-to":
        if name in mail.fields:
            for user, host in _ADDRESS.findall(mail.header(name).lower())[:20]:
                tagged += (f"{name}:{host}", f"{name}:{user}@{host}")
    features.update(tagged)
    return features
