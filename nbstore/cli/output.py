"""Printing. Whatever users' text holds, it stays text: no escape codes and no formulas."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNPRINTABLE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)?")
_MEASURED_ROWS = 1000
Result = TypeVar("Result")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(line: str = "") -> None:
    sys.stdout.buffer.write(printable(line).encode(sys.stdout.encoding, "backslashreplace") + b"\n")


def complain(message: str) -> None:
    print(f"nbstore: {printable(message)}", file=sys.stderr)


def broken_installation(error: ImportError) -> str:
    return f"the installation is broken ({error}); install nbstore again"


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, bytes | memoryview):
        return value.hex()
    if hasattr(value, "as_integer_ratio"):  # Postgres sums are Decimal
        return int(value) if value.is_finite() and value == int(value) else float(value)
    return str(value)


def json_text(value: Any) -> bytes:
    import orjson

    data = orjson.dumps(value, default=_plain)
    if data.isascii() and b"\x7f" not in data:
        return data
    return _UNPRINTABLE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", data.decode()).encode()


def say_json(value: Any) -> None:
    sys.stdout.buffer.write(json_text(value) + b"\n")


def say_each(
    results: Iterable[tuple[str, Result]],
    show: Callable[[Result], None],
    *,
    as_json: bool,
    by_name: bool,
) -> None:
    """The result for one model, or with `by_name` those for several, each under its name."""
    if as_json:
        named = dict(results)
        say_json(named if by_name else next(iter(named.values())))
        return
    for name, result in results:
        if by_name:
            say(f"model {name}:")
        show(result)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.6g}"
    return printable(value if isinstance(value, str) else str(_plain_or_int(value)))


def _plain_or_int(value: Any) -> Any:
    return value if isinstance(value, int | float | str | None) else _plain(value)


def say_table(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns, with numbers on the right. A long table streams."""
    from rich.cells import cell_len

    rows = iter(rows)
    first = list(islice(rows, _MEASURED_ROWS))
    columns = list(zip(names, *first, strict=True))
    widths = [max(cell_len(_cell(value)) for value in column) for column in columns]
    is_text = [any(isinstance(value, str) for value in column[1:]) for column in columns]
    for row in chain([names], first, rows):
        cells = []
        for text, width, left in zip(map(_cell, row), widths, is_text, strict=True):
            padding = " " * (width - cell_len(text))
            cells.append(text + padding if left else padding + text)
        say("  ".join(cells).rstrip())


def say_csv(rows: Iterable[Sequence[Any]], *, has_numbers_as_text: bool = False) -> None:
    import codecs
    import csv

    def field(value: Any) -> Any:
        value = (
            json_text(value).decode() if isinstance(value, list | dict) else _plain_or_int(value)
        )
        if not isinstance(value, str):
            return value
        value = printable(value) if on_terminal else value
        is_formula = value.startswith(("\t", "\r")) or value.lstrip().startswith(
            ("=", "+", "-", "@")
        )
        is_number = has_numbers_as_text and _NUMBER.fullmatch(value)
        return "'" + value if is_formula and not is_number else value

    on_terminal = sys.stdout.isatty()
    csv.writer(codecs.getwriter("utf-8")(sys.stdout.buffer)).writerows(
        map(field, row) for row in rows
    )
