"""Bytes to text: plain files, and mail that names its charset, rightly or not."""

import codecs
import re
from contextlib import suppress
from functools import lru_cache

# Western text has accents one or two at a time. It takes a longer run to refute a Western label.
_NOT_WESTERN = re.compile(rb"[\x81-\xff]{3}"), re.compile(rb"[\xa1-\xfe]{8}")
_WIDE = re.compile(rb"\A\xff\xfe|\A\xfe\xff|\0")
_SAMPLE_BYTES = 400
_SEVEN_BIT = ("iso2022", "hz", "utf-7", "utf-16", "utf-32")
# A short Windows-1252 text is valid in every other Latin code page too, and would be mistaken.
_LIKELY = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"),
    *("gb18030", "big5", "cp932", "euc-jp", "iso-2022-jp", "cp949"),
)
_OTHER_ALPHABETS = ("cp1251", "koi8-r", "cp1253", "cp1255", "cp1256", "cp874")


def decode(data: bytes) -> str | None:
    """The text in bytes of unknown encoding, or None when they are not text."""
    encoding = _detected(data)
    return data.decode(encoding, "replace") if encoding else None


def load_detector() -> None:
    """Its tables take 36 MB, which processes share if they are forked afterwards."""
    decode(b"any text")


def _detected(data: bytes) -> str | None:
    import chardet

    others = _OTHER_ALPHABETS if not data.isascii() and _NOT_WESTERN[0].search(data) else ()
    return chardet.detect(data, include_encodings=_LIKELY + others)["encoding"]


def decode_labelled(data: bytes, label: str) -> str:
    """The text of a MIME part or header. Its charset is believed unless the bytes refute it."""
    codec = _codec(label)
    if data.isascii() and not (codec and codec.name.startswith(_SEVEN_BIT)):
        return data.decode(
            "iso2022_jp_2" if 0x1B in data and b"\x1b$" in data else "ascii", "replace"
        )
    if codec and codec.name.startswith(("utf-16", "utf-32")) and not _WIDE.search(data):
        codec = None
    if not (codec and codec.name.startswith(_SEVEN_BIT)):
        # A message's NULs have become 0x80, which must not make UTF-8 pass for something else.
        with suppress(UnicodeError):
            text = data.decode("utf-8", "surrogateescape" if b"\x80" in data else "strict")
            text = text.replace("\udc80", " ")
            if not text.isascii() and text.encode():
                return text
    if codec is None or codec.name == "cp1252":
        # Like a mail client, take Western text for granted, but not against the evidence.
        is_foreign = _NOT_WESTERN[codec is not None].search(data)
        codec = None if is_foreign else codecs.lookup("cp1252")
    if codec is not None:
        text = codec.decode(data, "replace")[0]
        if text.count("\ufffd") * 2 <= len(text) - len(text.encode("ascii", "ignore")):
            return text
    # The lines beyond ASCII are all the evidence there is, and detection's time goes by size.
    sample = b"\n".join(line for line in data[:200_000].split(b"\n") if not line.isascii())
    sample = sample[: sample.find(b"\n", _SAMPLE_BYTES) + 1] or sample or data
    return data.decode(_detected(sample) or "utf-8", "replace")


@lru_cache(maxsize=256)
def _codec(label: str) -> codecs.CodecInfo | None:
    """The codec that mail clients use for a label: `gb2312` means GBK, `latin1` Windows-1252."""
    if label in ("", "us-ascii"):
        return None
    if label in ("utf-7", "utf-16", "utf-32", "iso-2022-kr", "hz-gb-2312"):
        return codecs.lookup(label)  # the web's table leaves these out or reads them otherwise

    import webencodings

    label = label.removeprefix("3d")  # what is left of `charset=3D...` in quoted-printable
    known = webencodings.lookup(label) or webencodings.lookup(f"windows-{label.removeprefix('cp')}")
    if known is None or known.name in ("replacement", "x-user-defined"):
        return None
    codec: codecs.CodecInfo = known.codec_info
    return codec
