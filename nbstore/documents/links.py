"""Links as their sender wrote them, before a mail provider wrapped them in its own."""

import re
from urllib.parse import unquote

_ENCODED_SCHEME = re.compile(r"%3[aA](?:%2[fF]|//)")
_OF_OTHER_WRAPPERS = ("urldefense", "protection.sophos", "mimecast")
_LINK = re.compile(r"""https?://([^\s/?<>"']{1,200})[^\s<>"']{0,4000}""")
_PROVIDERS = re.compile(
    r"(?:.*\.)?(?:safelinks\.protection\.(?:outlook\.com|office365\.us)|urldefense(?:\.proofpoint)?\.\w+"
    r"|linkprotect\.cudasvc\.com|secure-web\.cisco\.com|trendmicro\.com|clicktime\.symantec\.com"
    r"|fireeye\.com|protection\.sophos\.com|mimecast(?:protect)?\.com|www\.google\.com)(?::\d+)?"
)
_ENCODED = re.compile(r"https?%3a(?:%2f|/){2}[^&]*", re.IGNORECASE)
_PROOFPOINT_2 = re.compile(r"/v2/url\?u=([^&]*)")
_PROOFPOINT_3 = re.compile(r"/v3/__(https?):/+(.*?)__;")
_ONLY_THE_DOMAIN = re.compile(r"[?&](?:d|domain)=([\w.-]+)")
_DEPTH = 4  # a reply wraps a link again


def unwrapped(text: str) -> str:
    for _ in range(_DEPTH):
        if not (_ENCODED_SCHEME.search(text) or any(sign in text for sign in _OF_OTHER_WRAPPERS)):
            break
        text, before = _LINK.sub(_inner, text), text
        if text == before:
            break
    return text


def _inner(link: re.Match[str]) -> str:
    """Anyone can pretend to wrap a link, so only a provider's own host is left out."""
    whole, host = link[0], link[1].lower()
    is_provider = _PROVIDERS.fullmatch(host)
    if is_provider and (found := _PROOFPOINT_2.search(whole)):
        return unquote(found[1].replace("-", "%").replace("_", "/"))
    if is_provider and (found := _PROOFPOINT_3.search(whole)):
        return f"{found[1]}://{found[2]}"
    if found := _ENCODED.search(whole):
        return ("" if is_provider else whole[: found.start()] + " ") + unquote(found[0])
    if is_provider and (found := _ONLY_THE_DOMAIN.search(whole)):
        return f"https://{found[1]}"
    return whole
