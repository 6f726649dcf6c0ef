"""Properties, as 2005 and 2008 write them in elements and later versions in attributes."""

import re

from provgraph.readers.prov.safe_xml import Element

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")


def unescaped(text: str) -> str:
    """
    >>> unescaped("_x005B_dbo_x005D_")
    '[dbo]'
    """
    return _ESCAPE.sub(lambda match: chr(code) if 0 < (code := int(match[1], 16)) < 0xD800 else "?", text)


def property_of(element: Element, name: str) -> str:
    """Of a package, a task, a connection or a variable."""
    own = (one.text for one in element.iterchildren("Property") if one.get("Name") == name)
    return element.get(name) or next(own, None) or ""


def is_on(element: Element, name: str) -> bool:
    return property_of(element, name).lower() in ("true", "-1", "1")


def members(element: Element, tag: str) -> list[Element]:
    return [*element.findall(tag), *element.findall(f"{tag}s/{tag}")]


def expressions_of(element: Element) -> dict[str, str]:
    """The expressions that set its properties when it runs, by property in lower case."""
    return {one.get("Name", "").lower(): one.text or "" for one in element.findall("PropertyExpression")}


def settings_of(element: Element) -> dict[str, str]:
    """Of a component of a data flow, or of its inputs, outputs and columns. By name in lower case."""
    return {
        one.get("name", "").lower(): unescaped(one.text or "") if one.get("state") == "escaped" else one.text or ""
        for one in element.findall("properties/property")
    }


def identifier(text: str) -> str:
    """A reference to a column, as a property or an expression writes it."""
    text = text.strip()
    return text[2:-1] if text.startswith("#{") else text.removeprefix("#")


def id_of(element: Element) -> str:
    return element.get("refId") or element.get("id") or ""
