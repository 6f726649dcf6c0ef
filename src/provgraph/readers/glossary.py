"""Reads glossary terms from a spreadsheet or from SKOS."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from provgraph.model.curation import Term
from provgraph.model.errors import InputError
from provgraph.model.prov import RDF, Literal
from provgraph.readers.files import json_text, safe_xml
from provgraph.readers.files.spreadsheets import Grid, is_workbook, read_grids
from provgraph.readers.files.text import decode
from provgraph.readers.prov import detection, triples
from provgraph.readers.prov.names import Scope
from provgraph.readers.sheets.headings import SEARCHED_ROWS, simplified

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_DEFINES = "urn:provgraph:ns#defines"
_HEADINGS = {
    "term": "term termname name businessterm businessname glossaryterm label preflabel concept",
    "definition": "definition description meaning businessdefinition",
    "broader": "broader broaderterm broaderterms parent parentterm",
    "table": "table tablename dataset",
    "columns": "column columns columnname columnnames field fields defines",
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings.split()}
_ITEMS = re.compile(r'(?:"[^"]*"|\[[^\]]*\]|[^;,|\n])+')

LocatedTerm = tuple[Term, int, str]  # with its line, and its place as a message would name it


def read_terms(name: str, content: bytes, encoding: str | None = None) -> list[LocatedTerm]:
    """Return the terms in a file. A term may occur several times, once for each of its columns."""
    if not is_workbook(content) and not name.lower().endswith((".csv", ".tsv")):
        text = decode(content, detection.encoding_of(content, encoding))
        if "skos" in text.lower():
            return list(_concepts(_triples(text, Scope(name))))
    grids = [
        (grid, *_find_header(grid.rows))
        for grid in read_grids(content, encoding, lambda rows: len(_find_header(rows)[1]))
    ]
    if not any(columns for *_, columns in grids):
        raise InputError(
            "no row has the heading Term along with Definition, Broader or Column, and the file is not SKOS."
        )
    terms = [term for grid, header, columns in grids if columns for term in _terms_in_rows(grid, header, columns)]
    if not terms:  # a failed export must not empty the glossary
        raise InputError("the file has headings, but no term. Nothing was changed.")
    return terms


def _find_header(rows: Sequence[Sequence[str]]) -> tuple[int, dict[str, int]]:
    """Return the index of the header row, and the column of each role. Without a header there are no roles."""
    for number, row in enumerate(rows[:SEARCHED_ROWS]):
        columns = {_ROLES[key]: n for n, cell in reversed(list(enumerate(row))) if (key := simplified(cell)) in _ROLES}
        if "term" in columns and len(columns) > 1:
            return number, columns
    return 0, {}


def _terms_in_rows(grid: Grid, header: int, columns: dict[str, int]) -> Iterator[LocatedTerm]:
    name = ""
    for number, row in enumerate(grid.rows[header + 1 :], header + 1):
        cells = defaultdict(str, {role: row[n] for role, n in columns.items()})
        if not any(cells.values()) or row == grid.rows[header]:
            continue
        if not cells["term"] and (cells["definition"] or not name):
            raise InputError(f"{grid.place(number)}: the term has no name.", number + 1)
        name = cells["term"] or name  # a merged cell, in a file that was saved as text
        named = [item.strip() for item in _ITEMS.findall(cells["columns"]) if item.strip()]
        if cells["table"]:
            named = [f"{cells['table']}.{column}" for column in named] or [cells["table"]]
        broader = [item.strip() for item in re.split(r"[;|\n]", cells["broader"]) if item.strip()]
        yield Term(name, cells["definition"], broader, named), number + 1, grid.place(number)


def _triples(text: str, scope: Scope) -> list[triples.Triple]:
    """Parse RDF/XML, JSON-LD or Turtle, whichever the text starts like."""
    start = text.lstrip()
    if re.match(r"<[?!]|<(?:\w+:)?RDF\b", start):
        graphs = triples.from_rdf_xml(safe_xml.parse(text), scope)
    elif re.match(r'\{\s*"|\[\s*\{', start):
        graphs = triples.from_json_ld(text, json_text.parse(text), scope)
    else:
        graphs = triples.from_turtle(text, scope)
    return [triple for graph in graphs.triples.values() for triple in graph]


def _concepts(statements: list[triples.Triple]) -> Iterator[LocatedTerm]:
    """Yield a term for each SKOS concept."""
    properties: defaultdict[str, defaultdict[str, list[str | Literal]]] = defaultdict(lambda: defaultdict(list))
    lines: dict[str, int] = {}
    for subject, predicate, value, line in statements:
        if predicate == _SKOS + "narrower" and isinstance(value, str):
            properties[value][_SKOS + "broader"].append(subject)
        properties[subject][predicate].append(value)
        lines.setdefault(subject, line)
    labels = {
        iri: _preferred_text(about[_SKOS + "prefLabel"]) or re.split("[/#:]", iri.rstrip("/"))[-1]
        for iri, about in properties.items()
        for types in [set(about[RDF + "type"])]
        if _SKOS + "Concept" in types or (not types and (about[_SKOS + "prefLabel"] or about[_SKOS + "broader"]))
    }
    if not labels:
        raise InputError("the file has no skos:Concept.")
    alike = Counter(label.casefold() for label in labels.values())
    for iri in (iri for iri, label in labels.items() if alike[label.casefold()] > 1):  # two concepts stay two terms
        labels[iri] += f" ({iri})"
    for iri, label in labels.items():
        about = properties[iri]
        term = Term(label, _preferred_text(about[_SKOS + "definition"] or about[_SKOS + "scopeNote"]))
        broader = [labels.get(parent, parent) for parent in about[_SKOS + "broader"] if isinstance(parent, str)]
        columns = [value.text if isinstance(value, Literal) else value for value in about[_DEFINES]]
        line = lines.get(iri, 1)
        yield replace(term, broader=broader, columns=columns), line, f"line {line}"


def _preferred_text(values: list[str | Literal]) -> str:
    """Return the text in English or in no language, or else the one whose language sorts first."""
    texts = [value for value in values if isinstance(value, Literal)]
    best = min(
        texts,
        key=lambda literal: ((literal.language or "en")[:2] != "en", literal.language or "", literal.text),
        default=None,
    )
    return best.text.strip() if best else ""
