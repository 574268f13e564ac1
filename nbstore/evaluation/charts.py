"""The report's charts, as inline SVG."""

import math
from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element

from nbstore.evaluation.markup import element
from nbstore.evaluation.metrics import BINS, Point

_WIDTH, _HEIGHT = 520, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 500, 12, 254

# A place along an axis, from 0 to 1, and its label.
Ticks = Iterable[tuple[float, str]]


def _x(place: float) -> float:
    return _LEFT + place * (_RIGHT - _LEFT)


def _y(place: float) -> float:
    return _BOTTOM - place * (_BOTTOM - _TOP)


def _chart(
    title: str,
    across: tuple[str, Ticks],
    up: tuple[str, Ticks],
    marks: Iterable[Element],
    series: Iterable[str],
) -> Element:
    axes = []
    for place, label in across[1]:
        x = _x(place)
        axes.append(element("line", x1=x, x2=x, y1=_TOP, y2=_BOTTOM))
        axes.append(element("text", label, x=x, y=_BOTTOM + 16))
    for place, label in up[1]:
        y = _y(place)
        axes.append(element("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y))
        axes.append(element("text", label, x=_LEFT - 6, y=y + 4, class_="end"))
    axes.append(element("text", across[0], x=_x(0.5), y=_HEIGHT - 8))
    axes.append(element("text", up[0], transform=f"translate(12 {_y(0.5)}) rotate(-90)"))
    box = f"0 0 {_WIDTH} {_HEIGHT}"
    picture = element("svg", *axes, *marks, viewBox=box, role="img", aria_label=title)
    keys = (element("li", name, class_=f"series{i}") for i, name in enumerate(series))
    return element("figure", element("figcaption", title), picture, element("ul", *keys))


def histogram(title: str, score: str, counts: Mapping[str, Sequence[int]]) -> Element:
    """Counts are on a logarithmic axis, or the few errors would vanish beside the rest."""
    decades = len(str(max(map(max, counts.values()))))

    def height(count: int) -> float:
        return (math.log10(count) + 0.3) / (decades + 0.3)

    width = 0.9 / BINS / len(counts)
    bars = [
        element(
            "rect",
            element("title", f"{name}, {at / BINS:g} to {(at + 1) / BINS:g}: {count:,}"),
            x=_x((at + 0.05) / BINS + i * width),
            y=_y(height(count)),
            width=_x(width) - _LEFT,
            height=_BOTTOM - _y(height(count)),
            class_=f"series{i}",
        )
        for i, (name, bins) in enumerate(counts.items())
        for at, count in enumerate(bins)
        if count
    ]
    across = [(step / 4, f"{step / 4:g}") for step in range(5)]
    up = [(height(10**power), f"{10**power:,}") for power in range(decades + 1)]
    return _chart(title, (score, across), ("documents", up), bars, counts)


def roc(title: str, false: str, true: str, curves: Mapping[str, Sequence[Point]]) -> Element:
    """False positives are on a logarithmic axis, since good methods differ only near none."""
    least = min(x for curve in curves.values() for x, _ in curve if x)
    decades = max(math.ceil(-math.log10(least)), 1)

    def place(rate: float) -> float:
        # The axis is linear from 0 to its first power of ten.
        scaled = rate * 10**decades
        return (scaled / 2 if scaled < 1 else 0.5 + math.log10(scaled)) / (decades + 0.5)

    lines = [
        element(
            "polyline",
            element("title", name),
            points=" ".join(f"{_x(place(x)):.1f},{_y(y):.1f}" for x, y in curve),
            class_=f"series{i}",
        )
        for i, (name, curve) in enumerate(curves.items())
    ]
    rates = [0.0, *(10.0**-power for power in range(decades + 1))]
    across = [(place(rate), f"{rate * 100:g}%") for rate in rates]
    up = [(step / 4, f"{step / 4:.0%}") for step in range(5)]
    return _chart(title, (false, across), (true, up), reversed(lines), curves)
