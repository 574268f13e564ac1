"""The records in a file of CSV, TSV or JSON Lines, however it was saved."""

import importlib.util
import io
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple, TextIO

import orjson

from nbstore.documents import limits
from nbstore.documents.charsets import encoding_of
from nbstore.errors import DocumentError
from nbstore.sources import packing

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_HEAD_LINES = 100  # within which the header has to be
_SAMPLE_BYTES = 100_000

IsHeader = Callable[[Sequence[str]], bool]


class Record(NamedTuple):
    line: int
    size: int
    cells: Sequence[Any] | str  # in the order of the names, or what is wrong with it


class Records(NamedTuple):
    names: list[str]  # the best guess, if no line is the header that was wanted
    records: Iterator[Record]


@contextmanager
def records_in(path: str, is_header: IsHeader) -> Iterator[Records]:
    with _opened(path) as stream:
        encoding = encoding_of(_sample(stream))
    with _opened(path) as stream, io.TextIOWrapper(stream, encoding, "replace", "") as text:
        lines = _lines(text)
        head = list(islice(lines, _HEAD_LINES))
        start = "".join(head).lstrip()
        if "\0" in start[:100]:
            raise DocumentError("it is not text; save it as CSV in UTF-8")
        if start.startswith("[") and start[1:].lstrip().startswith("{"):
            raise DocumentError("it is one JSON array; write an object on each line: jq -c '.[]'")
        yield (
            _of_json_lines(head, lines)
            if start.startswith("{")
            else _of_csv(head, lines, is_header)
        )


@contextmanager
def _opened(path: str) -> Iterator[BinaryIO]:
    with ExitStack() as stack:
        stream: BinaryIO = stack.enter_context(open(path, "rb"))
        head = stream.read(512)
        stream.seek(0)
        if packing.is_compressed(head):
            stream = stack.enter_context(packing.decompressed(stream, stream.read(512)))
        elif packing.why_unreadable(head):
            raise DocumentError("it is a workbook or an archive; save it as CSV")
        yield stream


def _sample(stream: BinaryIO) -> bytes:
    """The first lines that say anything of the encoding, wherever in the file they are."""
    sample = b""
    while len(sample) < _SAMPLE_BYTES and (block := stream.read(_SAMPLE_BYTES)):
        block += stream.readline(_SAMPLE_BYTES)
        if not block.isascii():
            sample += b"".join(line for line in block.splitlines(True) if not line.isascii())
    return sample


def _lines(text: TextIO) -> Iterator[str]:
    lines = iter(lambda: text.readline(limits.DECODED_BYTES), "")
    for line in chain([next(lines, "").removeprefix("\ufeff")], lines):
        if len(line) == limits.DECODED_BYTES:
            raise DocumentError(f"it has a line of over {limits.DECODED_BYTES:,} characters")
        yield line


def _of_json_lines(head: list[str], rest: Iterator[str]) -> Records:
    objects = (found for found in map(_json_object, head) if isinstance(found, dict))
    names = list(dict.fromkeys(chain.from_iterable(objects)))

    def records() -> Iterator[Record]:
        for number, line in enumerate(chain(head, rest), 1):
            if line.strip():
                found = _json_object(line)
                cells = found if isinstance(found, str) else list(map(found.get, names))
                yield Record(number, len(line), cells)

    return Records(names, records())


def _json_object(line: str) -> dict[str, Any] | str:
    try:
        found = orjson.loads(line)
    except orjson.JSONDecodeError:
        return "it is not valid JSON"
    return found if isinstance(found, dict) else "it is no JSON object"


@cache
def _csv() -> Any:
    """A `csv` module of our own, as its limit on a field's size holds for all who share one."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.field_size_limit(limits.TEXT_CHARACTERS)
    return module


def _of_csv(head: list[str], rest: Iterator[str], is_header: IsHeader) -> Records:
    """The header is the first line that has the wanted names. It also shows the separator."""
    candidates: list[tuple[int, str, list[str]]] = [
        (at, separator, next(_csv().reader([line], delimiter=separator, skipinitialspace=True), []))
        for at, line in enumerate(head)
        for separator in _SEPARATORS
        if len(line) < _SAMPLE_BYTES
    ]
    headers = [each for each in candidates if is_header(each[2])]
    if not headers:
        widest = max(
            candidates[: 5 * len(_SEPARATORS)], key=lambda each: len(each[2]), default=None
        )
        return Records(widest[2] if widest else [], iter(()))
    at, separator, names = max(headers, key=lambda each: (-each[0], len(each[2])))
    lines = chain(head[at + 1 :], rest)
    separator = separator if len(names) > 1 else _NO_SEPARATOR
    return Records(names, _csv_records(lines, at + 2, separator, names))


def _csv_records(
    lines: Iterator[str], number: int, separator: str, names: list[str]
) -> Iterator[Record]:
    taken: list[str] = []  # the lines of the record in hand
    again: deque[str] = deque()

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    def is_whole_row(line: str) -> bool:
        return separator == "\t" and line.count("\t") == len(names) - 1

    while True:
        try:
            for cells in _csv().reader(
                feed(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                if len(taken) > 1 and all(map(is_whole_row, taken)):
                    raise _csv().Error
                if any(cells[len(names) :]):
                    cells = f"it has {len(cells)} fields, and the header {len(names)}"
                if cells != names:  # as where two exports were joined
                    yield Record(number, sum(map(len, taken)), cells)
                number += len(taken)
                taken.clear()
            return
        except _csv().Error:
            # A stray quote must not swallow the lines below it. Most TSV has no quoting at all.
            line, *below = taken
            plain = line.rstrip("\r\n").split("\t") if is_whole_row(line) else None
            yield Record(number, len(line), plain or "it has a stray quote, or a field is too long")
            again.extendleft(reversed(below))
            number += 1
            taken.clear()
