"""Helpers that build provgraph's own PROV statements from Python values, and read the values back."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from provgraph.model.prov import KINDS, LABEL, PG, TYPE, XSD, Attribute, Literal, Statement, Value
from provgraph.records.terms import Iri, mint

BOOLEAN, DATE_TIME, DOUBLE, INTEGER = (XSD + name for name in ("boolean", "dateTime", "double", "integer"))

# A value as Python code gives it. Here a plain str is text, whereas in a `Statement` it is an IRI.
Term = Iri | str | int | Literal

_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def compact_json(value: object) -> str:
    return _compact(value)


@lru_cache(maxsize=4096)
def integer(number: int) -> Literal:
    return Literal(f"{number:d}", INTEGER)


def prov_value(term: Term) -> Value:
    """Return a Python value as the value of a PROV attribute."""
    if isinstance(term, (Iri, Literal)):
        return term
    return Literal(term) if isinstance(term, str) else integer(term)


def attributes_for(rdf_class: str, label: str = "", /, **values: Term | None) -> list[Attribute]:
    """Return a label, a `pg:` class and `pg:` properties, in the order that the PROV-XML schema requires.

    Values that are None or empty are left out.
    """
    attributes: list[Attribute] = [(LABEL, Literal(label))] if label else []
    attributes.append((TYPE, PG + rdf_class))
    attributes += [(PG + name, prov_value(value)) for name, value in values.items() if value not in (None, "")]
    return attributes


def entity(iri: str, attributes: Iterable[Attribute]) -> Statement:
    return Statement("entity", iri, (), tuple(attributes))


def relation(kind: str, *arguments: str) -> Statement:
    """Return a relation whose id is minted from its arguments. Trailing arguments may be left out."""
    missing = len(KINDS[kind].arguments) - len(arguments)
    return Statement(kind, mint("q", kind, arguments), arguments + (None,) * missing)


class Values(defaultdict[str, list[Any]]):
    """One statement's attributes, by local name. Text is a str, an integer an int, and any other literal is kept."""

    def __init__(self, statement: Statement) -> None:
        super().__init__(list)
        self.statement = statement
        self.id = statement.id or ""
        for name, value in statement.attributes:
            self[name.rpartition("#")[2]].append(python_value(value) if isinstance(value, Literal) else value)

    def first(self, name: str, default: str | None = "") -> Any:
        values = self.get(name)
        return values[0] if values else default

    def argument(self, position: int) -> str:
        return str(self.statement.arguments[position])


def python_value(literal: Literal) -> Term:
    """Undo `prov_value`."""
    if not literal.datatype:
        return literal.text
    return int(literal.text) if literal.datatype == INTEGER else literal


def group_by_class(statements: Iterable[Values]) -> defaultdict[str, list[Values]]:
    """List statements under their kind, such as "entity", and under each of their `pg:` classes."""
    by_class: defaultdict[str, list[Values]] = defaultdict(list)
    for values in statements:
        for rdf_class in (values.statement.kind, *values["type"]):
            by_class[rdf_class.removeprefix(PG)].append(values)
    return by_class
