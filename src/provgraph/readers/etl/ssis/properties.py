"""Reads properties, which SSIS 2005 and 2008 write in elements and later versions in attributes."""

import re

from provgraph.readers.files.safe_xml import Element

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")


def unescaped(text: str) -> str:
    """Return text without the escapes of XML names.

    >>> unescaped("_x005B_dbo_x005D_")
    '[dbo]'
    """
    return _ESCAPE.sub(lambda match: chr(code) if 0 < (code := int(match[1], 16)) < 0xD800 else "?", text)


def property_of(element: Element, name: str) -> str:
    """Return a property of a package, a task, a connection or a variable."""
    texts = (child.text for child in element.iterchildren("Property") if child.get("Name") == name)
    return element.get(name) or next(texts, None) or ""


def is_on(element: Element, name: str) -> bool:
    return property_of(element, name).lower() in ("true", "-1", "1")


def members(element: Element, tag: str) -> list[Element]:
    return [*element.findall(tag), *element.findall(f"{tag}s/{tag}")]


def expressions_of(element: Element) -> dict[str, str]:
    """Return the expressions that set an element's properties when it runs, by property in lower case."""
    return {child.get("Name", "").lower(): child.text or "" for child in element.findall("PropertyExpression")}


def settings_of(element: Element) -> dict[str, str]:
    """Return the properties of a data flow's component, input, output or column, by name in lower case."""
    return {
        child.get("name", "").lower(): unescaped(child.text or "")
        if child.get("state") == "escaped"
        else child.text or ""
        for child in element.findall("properties/property")
    }


def identifier(text: str) -> str:
    """Return the id in a reference to a column, as a property or an expression writes it."""
    text = text.strip()
    return text[2:-1] if text.startswith("#{") else text.removeprefix("#")


def id_of(element: Element) -> str:
    return element.get("refId") or element.get("id") or ""
