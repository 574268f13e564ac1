"""Bytes to text."""

import codecs
from functools import lru_cache
from typing import Any

import chardetng_py
import webencodings

# The web's table of labels leaves these out, or reads them otherwise than mail does.
_NOT_ON_THE_WEB = ("utf-7", "utf-16", "utf-32", "iso-2022-kr", "hz-gb-2312")


def decode(data: bytes) -> str:
    """The text in bytes of unknown encoding."""
    return _detected(data)[0]


def encoding_of(sample: bytes) -> str:
    """Python's name for the encoding of a file, by a sample that begins as the file does."""
    name: str = _detected(sample)[1].codec_info.name
    return name


def _detected(data: bytes) -> tuple[str, Any]:
    label = chardetng_py.detect(data, allow_utf8=True).replace("cp874", "windows-874")
    return webencodings.decode(data, label)  # type: ignore[no-any-return]


def decode_labelled(data: bytes, label: str) -> str:
    """The text of a MIME part or header, by its label unless that fails on most of it."""
    if codec := _codec(label):
        text = codec.decode(data, "replace")[0]
        failed = text.count("\ufffd")
        if not failed or 2 * failed <= len(text) - len(text.encode("ascii", "ignore")):
            return text
    return decode(data)


@lru_cache(maxsize=256)
def _codec(label: str) -> codecs.CodecInfo | None:
    """The codec that mail clients use for a label: `gb2312` means GBK, `latin1` Windows-1252."""
    if label in _NOT_ON_THE_WEB:
        return codecs.lookup(label)
    known = webencodings.lookup(label)
    # ASCII is what a program declares when it has not looked.
    if known is None or "ascii" in label or known.name in ("replacement", "x-user-defined"):
        return None
    codec: codecs.CodecInfo = known.codec_info
    return codec
