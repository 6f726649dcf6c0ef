"""Writes any PROV document as PROV-XML.

A record must be valid against the W3C schema and readable by other libraries, whatever was imported. So a name that
cannot be a QName is escaped, and an attribute or a statement that has no such form is written as JSON inside
`pg:attribute` or `pg:statement`. An export writes such things as their producer did, wherever XML can hold them.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from threading import Lock
from xml.sax.saxutils import escape, quoteattr

from lxml import etree

from provgraph.model.errors import InputError
from provgraph.model.prov import (
    DICTIONARY_KINDS,
    ELEMENTS,
    KINDS,
    LABEL,
    PG,
    PROV,
    PROV_ATTRIBUTES,
    TIMES,
    VALUE,
    XSD,
    Attribute,
    Document,
    Literal,
    Statement,
    Value,
)
from provgraph.readers.files import safe_xml
from provgraph.readers.prov.names import NAME_TYPES
from provgraph.readers.prov.own_xml import ESCAPED, MARK
from provgraph.readers.prov.provxml import XSI
from provgraph.records.imported.qnames import Names, escaped

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NANOSECONDS = re.compile(r"(?<=\.\d{6})\d+")  # which other libraries refuse
_DIGITS = re.compile("[0-9]+")
_ORDER = {name: position for position, name in enumerate(PROV_ATTRIBUTES)}
_OWN_ELEMENTS = (PG + "attribute", PG + "statement")
_FORMAL = {PROV + name for kind in KINDS.values() for name in (*kind.arguments, "id", "key", "keyEntityPair")}
_UNCHECKED = {XSD + name for name in ("ID", "IDREF", "IDREFS", "ENTITY", "ENTITIES", "NOTATION", "anyType")}
_VALIDATING = Lock()


def write_xml(document: Document, valid: bool) -> bytes:
    """Return a document as PROV-XML: schema-valid for a record, or else as its producer wrote it."""
    writer = XmlWriter(Names(document.prefixes), valid)
    body = list(writer.statements(document.statements, "  "))
    for bundle in document.bundles:
        body.append(f"  <prov:bundleContent prov:id={quoteattr(writer.name(bundle.id))}>\n")
        body += writer.statements(bundle.statements, "    ")
        body.append("  </prov:bundleContent>\n")
    return "".join((opening(writer.names), *body, "</prov:document>\n")).encode()


def opening(names: Names) -> str:
    """Return the start of a document. Call it last, when all the prefixes are known."""
    used = {"prov": PROV, "xsi": XSI} | names.given | names.used | {"xsd": XSD[:-1]}
    declarations = "".join(f"\n    xmlns:{prefix}={quoteattr(namespace)}" for prefix, namespace in used.items())
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{MARK}\n<prov:document{declarations}>\n'


def _text(text: str) -> str:
    return escape(text).replace("\r", "&#13;")


def _packed(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return escape(_FORBIDDEN.sub(lambda match: f"\\u{ord(match.group()):04x}", text))


@cache
def _any_value() -> etree.XMLSchema:
    return etree.XMLSchema(etree.XML(f'<schema xmlns="{XSD[:-1]}"><element name="v" type="anySimpleType"/></schema>'))


@lru_cache(maxsize=4096)
def _is_valid(value: Literal) -> bool:
    """Return whether XML Schema knows a literal's datatype, and accepts its text."""
    name = value.datatype.removeprefix(XSD)
    if name == "string":
        return True
    if name == value.datatype or not (name.isalnum() and name.isascii()) or value.datatype in _UNCHECKED:
        return False
    element = etree.Element("v", {f"{{{XSI}}}type": f"xsd:{name}"}, nsmap={"xsd": XSD[:-1]})
    element.text = value.text
    with _VALIDATING:
        return bool(_any_value().validate(element))


class XmlWriter:
    """Writes statements as XML elements, collecting the prefixes that they need in `names`."""

    def __init__(self, names: Names, valid: bool) -> None:
        self.names = names
        self._valid = valid
        self._written: dict[tuple[str, bool], str] = {}

    def name(self, iri: str, tag: bool = False) -> str:
        """Return an IRI as a qualified name, for a value or, with `tag`, for an element."""
        if (iri, tag) not in self._written:
            if split := self.names.as_qname(iri):
                namespace, local = split[0], escaped(split[1], only_lookalikes=True)
            else:
                namespace, local = self.names.as_written(iri) or (ESCAPED, iri)
                loose = not (self._valid or tag) and local.isprintable() and " " not in local and namespace != ESCAPED
                local = escaped(local, only_lookalikes=loose)
            self._written[iri, tag] = self.names.qualified(namespace, local)
        return self._written[iri, tag]

    def statements(self, statements: Iterable[Statement], indent: str) -> Iterator[str]:
        for statement in statements:
            if not self._has_form(statement):
                yield f"{indent}<prov:other>{self._other(statement)}</prov:other>\n"
                continue
            identifier = "" if statement.id is None else f" prov:id={quoteattr(self.name(statement.id))}"
            children = "".join(f"{indent}  {child}\n" for child in self._children(statement))
            ending = f">\n{children}{indent}</prov:{statement.kind}>" if children else "/>"
            yield f"{indent}<prov:{statement.kind}{identifier}{ending}\n"

    def _has_form(self, statement: Statement) -> bool:
        """Return whether a statement can be written as a PROV-XML element."""
        kind = KINDS[statement.kind]
        if statement.kind in ("description", "other") or (statement.kind in ELEMENTS and statement.id is None):
            return False
        if not self._valid:
            return all(self._element("prov:key", key) for key, _ in statement.entries)
        complete = None not in statement.arguments[: kind.required]
        return (
            complete
            and statement.kind not in DICTIONARY_KINDS
            and bool(kind.rdf_class or not (statement.id or statement.attributes))
        )

    def _other(self, statement: Statement) -> str:
        if statement.kind == "other" and not self._valid:
            try:
                if not safe_xml.parse(text := statement.text(VALUE)).tag.startswith(f"{{{PG}}}") and text[:2] != "<!":
                    return text
            except InputError:
                pass
        tag = self.name(PG + "statement")
        return f"<{tag}>{_packed(statement[:5])}</{tag}>"

    def _children(self, statement: Statement) -> Iterator[str]:
        packed: list[Attribute] = []
        for name, argument in zip(KINDS[statement.kind].arguments, statement.arguments, strict=True):
            if argument is not None and name in TIMES:
                time = _NANOSECONDS.sub("", argument) if self._valid else argument
                packed += [(name, Literal(argument))] if time != argument else []
                yield f"<prov:{name}>{time}</prov:{name}>"
            elif argument is not None:
                yield self._reference(name, argument)
        for key, entity in statement.entries:
            written = self._element("prov:key", key)
            pair = entity and f"<prov:keyEntityPair>{written}{self._reference('entity', entity)}</prov:keyEntityPair>"
            yield pair or written
        has_value = False
        for name, value in sorted(statement.attributes, key=lambda attribute: _ORDER.get(attribute[0], len(_ORDER))):
            fits = self._fits(statement.kind, name, value) and not (self._valid and name == VALUE and has_value)
            if element := fits and self._element(self.name(name, tag=True), value):
                has_value |= name == VALUE
                yield element
            else:
                packed.append((name, value))
        for attribute in packed:
            tag = self.name(PG + "attribute")
            yield f"<{tag}>{_packed(attribute)}</{tag}>"

    def _reference(self, name: str, iri: str) -> str:
        return f"<prov:{name} prov:ref={quoteattr(self.name(iri))}/>"

    def _fits(self, kind: str, name: str, value: Value) -> bool:
        """Return whether an attribute can be written as an element of its own name."""
        if name in _OWN_ELEMENTS or name in _FORMAL:
            return False
        if not self._valid:
            return True
        if not name.startswith(PROV):
            # Other libraries undo the escapes in an element's name, and may refuse the result.
            return bool(self.names.as_qname(name) or self.names.declared(name, _DIGITS.fullmatch))
        if name == LABEL:
            return isinstance(value, Literal) and value.datatype in ("", XSD + "string")
        return kind in PROV_ATTRIBUTES.get(name, ())

    def _element(self, tag: str, value: Value) -> str:
        """Return an attribute's element, or an empty string if XML cannot hold the value."""
        if isinstance(value, str):
            return f'<{tag} xsi:type="xsd:QName">{_text(self.name(value))}</{tag}>'
        if _FORBIDDEN.search(value.text) or value.datatype in NAME_TYPES:
            return ""
        marks = ""
        if value.language:
            marks = "" if tag == "prov:label" else ' xsi:type="prov:InternationalizedString"'
            marks += f' xml:lang="{value.language}"'
        elif value.datatype and (tag, value.datatype) != ("prov:label", XSD + "string"):
            if self._valid and not _is_valid(value):
                return ""
            marks = f" xsi:type={quoteattr(self.name(value.datatype))}"
        return f"<{tag}{marks}>{_text(value.text)}</{tag}>"
