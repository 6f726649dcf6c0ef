"""The PROV-XML of the record log."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import starmap

from provgraph.model.errors import StoreError
from provgraph.records.statements import KINDS, TIMES, Attributes, Statement, Typed, Value
from provgraph.records.terms import ATTRIBUTE, ID, PG, PROV, Iri

_XSI = "http://www.w3.org/2001/XMLSchema-instance"
_NAMESPACES = {"id": ID, "pg": PG, "prov": PROV, "attr": ATTRIBUTE}
_HEAD = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    f'<prov:document xmlns:prov="{PROV}" xmlns:pg="{PG}" xmlns:id="{ID}"'
    f' xmlns:attr="{ATTRIBUTE}"'
    f' xmlns:xsd="http://www.w3.org/2001/XMLSchema" xmlns:xsi="{_XSI}">\n'
)
# XML cannot hold these characters at all, so they are written as _xHHHH_, and so is a `_` that looks like that.
_NEEDS_ESCAPE = re.compile(r"[&<>\r\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-F]{4})")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_ESCAPED = re.compile(r"_x([0-9A-F]{4})_")


def write_xml(statements: Iterable[Statement]) -> bytes:
    return xml_document(xml_elements(statements))


def xml_document(elements: str) -> bytes:
    return f"{_HEAD}{elements}</prov:document>\n".encode()


def xml_elements(statements: Iterable[Statement]) -> str:
    """Written as text, which is several times quicker than building a tree. Tests hold it to the W3C schema."""
    parts = []
    for kind, identifier, arguments, attributes in statements:
        parts.append(f'  <prov:{kind} prov:id="{_qname(identifier)}">\n' if identifier else f"  <prov:{kind}>\n")
        for name, argument in zip(KINDS[kind].arguments, arguments, strict=False):
            if argument is not None:
                parts.append(
                    f"    <prov:{name}>{argument}</prov:{name}>\n"
                    if name in TIMES
                    else f'    <prov:{name} prov:ref="{_qname(argument)}"/>\n'
                )
        parts += starmap(_element, attributes)
        parts.append(f"  </prov:{kind}>\n")
    return "".join(parts)


@lru_cache(maxsize=4096, typed=True)
def _element(name: str, value: Value) -> str:
    tag = _qname(name)
    if isinstance(value, Iri):
        return f'    <{tag} xsi:type="xsd:QName">{_qname(value)}</{tag}>\n'
    if isinstance(value, int):
        return f'    <{tag} xsi:type="xsd:integer">{value}</{tag}>\n'
    if isinstance(value, Typed):
        return f'    <{tag} xsi:type="xsd:{value.datatype}">{value.text}</{tag}>\n'
    return f"    <{tag}>{xml_text(value)}</{tag}>\n"


def xml_text(text: str) -> str:
    return _NEEDS_ESCAPE.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    return _ENTITIES.get(match.group()) or f"_x{ord(match.group()):04X}_"


def _qname(iri: str) -> str:
    return "id:" + iri.removeprefix(ID) if iri.startswith(ID) else _term_qname(iri)


@lru_cache(maxsize=1024)
def _term_qname(iri: str) -> str:
    for prefix, namespace in _NAMESPACES.items():
        if iri.startswith(namespace):
            return f"{prefix}:{iri[len(namespace) :]}"
    raise ValueError(f"<{iri}> is in no namespace of a record")


def read_xml(xml: bytes) -> list[Statement]:
    from lxml import etree  # a lookup never reads records, and need not wait for this import

    parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True, huge_tree=True)
    try:
        root = etree.fromstring(xml, parser)
    except etree.XMLSyntaxError as error:
        raise StoreError(f"A record is not well-formed XML: {error}") from None
    statements = []
    for element in root:
        kind = etree.QName(element).localname
        formal = {f"{{{PROV}}}{name}": position for position, name in enumerate(KINDS[kind].arguments)}
        arguments: list[str | None] = [None] * len(formal)
        attributes: Attributes = []
        for child in element:
            if child.tag in formal:
                reference = child.get(f"{{{PROV}}}ref")
                arguments[formal[child.tag]] = _iri(reference) if reference else child.text
            else:
                attributes.append(
                    (child.tag[1:].replace("}", "", 1), _value(child.text or "", child.get(f"{{{_XSI}}}type")))
                )
        statements.append(Statement(kind, _iri(element.get(f"{{{PROV}}}id", "")), tuple(arguments), attributes))
    return statements


def _iri(qname: str) -> Iri:
    prefix, _, local = qname.partition(":")
    return Iri(_NAMESPACES[prefix] + local if qname else "")


def _value(text: str, datatype: str | None) -> Value:
    if datatype == "xsd:QName":
        return _iri(text)
    if datatype == "xsd:integer":
        return int(text)
    if datatype:
        return Typed(text, datatype.removeprefix("xsd:"))
    return _ESCAPED.sub(lambda match: chr(int(match.group(1), 16)), text)
