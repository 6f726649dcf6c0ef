"""Reads the PROV-XML in which provgraph stores and exports imported documents."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from provgraph.model.errors import InputError
from provgraph.model.prov import KINDS, PG, TIMES, Attribute, Entry, Literal, Statement, Value, text_of
from provgraph.readers.files.safe_xml import Element, line_of
from provgraph.readers.prov import names
from provgraph.readers.prov.names import checked_language, checked_time, unescaped
from provgraph.readers.prov.provxml import XmlReader

ESCAPED = "urn:provgraph:escaped:"  # the namespace of a name whose local part is a whole IRI
MARK = "<?provgraph import?>"  # before the root of a document that OwnXmlReader must read

_Built = TypeVar("_Built")


class OwnXmlReader(XmlReader):
    """Reads what `records/imported/provxml.py` wrote, and undoes the escapes that made it valid."""

    def name(self, text: str, element: Element) -> str:
        prefix, _, local = text.partition(":")
        if (namespace := element.nsmap.get(prefix)) is None:
            return super().name(text, element)
        return ("" if namespace == ESCAPED else names.namespace_of(namespace)) + unescaped(local)

    def attribute_name(self, tag: str) -> str:
        namespace, _, local = tag.lstrip("{").rpartition("}")
        return ("" if namespace == ESCAPED else names.namespace_of(namespace)) + unescaped(local)

    def postprocess(self, statement: Statement) -> Statement:
        """Restore times that were cut to microseconds. Each is kept whole in an attribute named after its argument."""
        exact = {
            name: checked_time(text_of(value), statement.line) for name, value in statement.attributes if name in TIMES
        }
        if not exact:
            return statement
        arguments = (
            exact.get(name, argument)
            for name, argument in zip(KINDS[statement.kind].arguments, statement.arguments, strict=True)
        )
        attributes = tuple(attribute for attribute in statement.attributes if attribute[0] not in exact)
        return statement._replace(arguments=tuple(arguments), attributes=attributes)

    def attribute(self, element: Element) -> Attribute:
        if element.tag != f"{{{PG}}}attribute":
            return super().attribute(element)
        return _unpacked(element, lambda name, value: (_text(name), _value_from(value)))

    def foreign(self, element: Element) -> Statement:
        if element.tag != f"{{{PG}}}statement":
            return super().foreign(element)
        return _unpacked(element, _statement_from)._replace(line=line_of(element))


def _unpacked(element: Element, build: Callable[..., _Built]) -> _Built:
    """Read an attribute or a statement that was written as JSON, as PROV-XML has no valid form for it."""
    try:
        return build(*json.loads(element.text or ""))
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError("this part of a provgraph record has been damaged.", line_of(element)) from None


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    value.encode()
    return value


def _optional(value: object) -> str | None:
    return None if value is None else _text(value)


def _value_from(value: Any) -> Value:
    if isinstance(value, str):
        return _text(value)
    text, datatype, language = map(_text, value)
    return Literal(text, datatype, checked_language(language, 1))


def _statement_from(kind: str, identifier: Any, arguments: Any, attributes: Any, entries: Any) -> Statement:
    return Statement(
        kind,
        _optional(identifier),
        tuple(
            checked_time(_text(argument), 1) if name in TIMES and argument is not None else _optional(argument)
            for name, argument in zip(KINDS[kind].arguments, arguments, strict=True)
        ),
        tuple((_text(name), _value_from(value)) for name, value in attributes),
        tuple(Entry(_value_from(key), _optional(entity)) for key, entity in entries),
    )
