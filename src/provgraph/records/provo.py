"""PROV statements as PROV-O, in N-Quads."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import starmap

from pyoxigraph import Literal

from provgraph.records.statements import KINDS, LABEL, TIMES, TYPE, Statement, Typed, Value
from provgraph.records.terms import PROV, RDF, RDFS, XSD, Iri

_is_plain = re.compile(r"[ !#-\[\]-~]*").fullmatch  # printable ASCII, but for the quote and the backslash
_PROPERTIES = {TYPE: RDF + "type", LABEL: RDFS + "label"}


def term(value: Value) -> str:
    """A value in the syntax that N-Quads and SPARQL share."""
    if isinstance(value, Iri):
        return f"<{value}>"
    if isinstance(value, int):
        return f'"{value}"^^<{XSD}integer>'
    if isinstance(value, Typed):
        return f'"{value.text}"^^<{XSD}{value.datatype}>'
    return f'"{value}"' if _is_plain(value) else str(Literal(value))


def write_quads(statements: Iterable[Statement], graph: str) -> str:
    """A relation is written both plainly, for property paths, and qualified, for its details."""
    end = f" <{graph}> .\n"
    lines = []
    for name, identifier, arguments, attributes in statements:
        kind = KINDS[name]
        if not identifier:
            lines.append(f"<{arguments[0]}> <{PROV}{name}> <{arguments[1]}>{end}")
            continue
        subject = f"<{identifier}> "
        lines.append(f"{subject}<{RDF}type> <{PROV}{kind.rdf_class}>{end}")
        first = 0
        if kind.relation:
            first = 1
            lines.append(f"<{arguments[0]}> <{PROV}{kind.properties[0]}> <{identifier}>{end}")
            if arguments[1] is not None:
                lines.append(f"<{arguments[0]}> <{PROV}{name}> <{arguments[1]}>{end}")
        for position in range(first, len(arguments)):
            if (argument := arguments[position]) is not None:
                value = f'"{argument}"^^<{XSD}dateTime>' if kind.arguments[position] in TIMES else f"<{argument}>"
                lines.append(f"{subject}<{PROV}{kind.properties[position]}> {value}{end}")
        if attributes:
            lines += (subject, (end + subject).join(starmap(_pair, attributes)), end)
    return "".join(lines)


@lru_cache(maxsize=4096, typed=True)
def _pair(name: str, value: Value) -> str:
    return f"<{_PROPERTIES.get(name, name)}> {term(value)}"
