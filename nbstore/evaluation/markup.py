"""HTML and SVG elements. Text enters only as text, so no name can become markup."""

from xml.etree.ElementTree import Element


def _visible(text: str) -> str:
    """Control and direction characters spelled out, so that a name cannot pose as another."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def element(tag: str, *content: Element | str, **attributes: object) -> Element:
    """An element with this text and then these children. `class_` is written as `class`."""
    made = Element(tag)
    for name, value in attributes.items():
        text = f"{value:.4g}" if isinstance(value, float) else _visible(str(value))
        made.set(name.rstrip("_").replace("_", "-"), text)
    made.text = _visible("".join(part for part in content if isinstance(part, str)))
    made.extend([part for part in content if not isinstance(part, str)])
    return made
