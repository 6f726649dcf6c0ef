"""Reads XML as ETL and BI tools save it: in any encoding, and perhaps with a DOCTYPE, which is never loaded."""

import re
from typing import TYPE_CHECKING

from provgraph.model.errors import InputError
from provgraph.readers.files.text import decode

if TYPE_CHECKING:
    from provgraph.readers.files.safe_xml import Element

_HEAD = 8192
_PROLOGUE = r"(?:\s+|<\?.*?\?>|<!--.*?-->)*+"
_ROOT = re.compile(rf"{_PROLOGUE}(?:<!DOCTYPE[^>\[]*(?:\[.*?\]\s*)?>{_PROLOGUE})?<(?:[\w.-]+:)?([\w.-]+)", re.DOTALL)
_DOCTYPE = re.compile(rf"({_PROLOGUE})(<!DOCTYPE[^>\[]*>)", re.DOTALL)
_FORBIDDEN = re.compile(
    r"[\x01-\x08\x0b\x0c\x0e-\x1f]|&#(?:x0*(?:[0-8bcef]|1[0-9a-f])|0*(?:[0-8]|1[124-9]|2[0-9]|3[01]));", re.IGNORECASE
)
_VALUE_OR_CDATA = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|<[^<>\"']*+(?:(?:\"[^\"]*+\"|'[^']*+')[^<>\"']*+)++>", re.DOTALL
)
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")


def head_of(content: bytes) -> str:
    """Return the start of a file, decoded just well enough to recognise its format."""
    return content[:_HEAD].replace(b"\0", b"").decode("latin-1").lstrip("\xef\xbb\xbf\xfe\xff\x84\x31\x95\x33")


def root_name(content: bytes) -> str:
    """Return the local name of the root element without parsing the file, or "" if it is not XML.

    >>> root_name(b'<?xml version="1.0"?><!DOCTYPE a SYSTEM "a.dtd"><DTS:Executable>')
    'Executable'
    """
    match = _ROOT.match(head_of(content))
    return match[1] if match else ""


def parse(content: bytes, encoding: str | None = None) -> "Element":
    """Parse a file, and remove the namespaces from its tags and attributes.

    Line breaks in attribute values are kept, because they end the `--` comments of embedded SQL.
    """
    from provgraph.readers.files import safe_xml

    text = decode(content, encoding)
    if doctype := _DOCTYPE.match(text):
        text = doctype[1] + "\n" * doctype[2].count("\n") + text[doctype.end() :]
    try:
        root = safe_xml.parse(_VALUE_OR_CDATA.sub(_escape_line_breaks, _FORBIDDEN.sub(" ", text)))
    except InputError as error:
        raise InputError(str(error), error.line) from None  # a fragment could hold a password
    if "xmlns" in text:
        for element in root.iter("{*}*"):
            element.tag = str(element.tag).rpartition("}")[2]
            for name, value in [(str(name), value) for name, value in element.items() if name[0] == "{"]:
                del element.attrib[name]
                element.set(name.rpartition("}")[2], value)
    return root


def _escape_line_breaks(match: re.Match[str]) -> str:
    """Escape the line breaks in a tag's attribute values, without changing the line numbers of what follows."""
    tag = match.group()
    if "\n" not in tag or tag[1] in "!?":
        return tag
    return _QUOTED.sub(lambda value: value[0].replace("\n", "&#10;") + "\n" * value[0].count("\n"), tag)


def line_of(element: "Element") -> int:
    line: object = element.sourceline
    return line if isinstance(line, int) else 1
