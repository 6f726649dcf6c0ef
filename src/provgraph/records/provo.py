"""Writes provgraph's own statements as PROV-O, in N-Quads.

It trusts their IRIs, and knows only what these records use. `imported/quads.py` writes other producers' documents.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

import pyoxigraph as ox

from provgraph.model.prov import ELEMENTS, KINDS, PROV, RDF, RDF_ATTRIBUTES, TIMES, Attribute, Statement, Value
from provgraph.records.attributes import DATE_TIME, Term, prov_value

_needs_no_escape = re.compile(r"[ !#-\[\]-~]*").fullmatch  # printable ASCII, except the quote and the backslash


def term(value: Term) -> str:
    """Return a Python value in the syntax that N-Quads and SPARQL share. A str is text, unless it is an `Iri`."""
    return _quoted(value) if type(value) is str else _value(prov_value(value))


def _quoted(text: str) -> str:
    return f'"{text}"' if _needs_no_escape(text) else str(ox.Literal(text))


def _value(value: Value) -> str:
    if isinstance(value, str):
        return f"<{value}>"
    return f"{_quoted(value.text)}^^<{value.datatype}>" if value.datatype else _quoted(value.text)


def write_quads(statements: Iterable[Statement], graph: str) -> str:
    """Return the statements as N-Quads in a graph.

    A relation is written as a plain triple, for property paths. One with an id is also written in its qualified form,
    which holds its details.
    """
    end = f" <{graph}> .\n"
    lines = []
    for name, identifier, arguments, attributes, _, _ in statements:
        if not identifier:
            lines.append(f"<{arguments[0]}> <{PROV}{name}> <{arguments[1]}>{end}")
            continue
        kind, subject = KINDS[name], f"<{identifier}> "
        lines.append(f"{subject}<{RDF}type> <{PROV}{kind.rdf_class}>{end}")
        if arguments:
            is_relation = name not in ELEMENTS
            if is_relation:
                lines.append(f"<{arguments[0]}> <{PROV}{kind.properties[0]}> <{identifier}>{end}")
                if arguments[1] is not None:
                    lines.append(f"<{arguments[0]}> <{PROV}{name}> <{arguments[1]}>{end}")
            for position in range(is_relation, len(arguments)):
                if (argument := arguments[position]) is not None:
                    value = f'"{argument}"^^<{DATE_TIME}>' if kind.arguments[position] in TIMES else f"<{argument}>"
                    lines.append(f"{subject}<{PROV}{kind.properties[position]}> {value}{end}")
        if attributes:
            lines += (subject, (end + subject).join(map(_predicate_and_object, attributes)), end)
    return "".join(lines)


def write_triples(subject: str, attributes: Iterable[Attribute]) -> str:
    """Return a subject's attributes as N-Triples."""
    return "".join(f"<{subject}> {_predicate_and_object(attribute)} .\n" for attribute in attributes)


@lru_cache(maxsize=4096)
def _predicate_and_object(attribute: Attribute) -> str:
    name, value = attribute
    return f"<{RDF_ATTRIBUTES.get(name, name)}> {_value(value)}"
