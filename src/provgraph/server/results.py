"""Answers a query in the form that its client accepts. It runs in the sandbox, and so imports little."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import pyoxigraph as ox

from provgraph.api.rows import Rows
from provgraph.exports.text.plain import as_csv
from provgraph.model.errors import QueryError
from provgraph.records.terms import PREFIXES
from provgraph.server.limits import MB, RESULT_BYTES
from provgraph.storage.oxigraph import Graphs, Solutions, Term

_JSON, _XML = ox.QueryResultsFormat.JSON, ox.QueryResultsFormat.XML
_TABLES = {
    "application/sparql-results+json": _JSON,
    "application/sparql-results+xml": _XML,
    "text/csv": ox.QueryResultsFormat.CSV,
    "text/tab-separated-values": ox.QueryResultsFormat.TSV,
    "application/json": _JSON,
    "application/xml": _XML,
}
_GRAPHS = {
    "text/turtle": ox.RdfFormat.TURTLE,
    "application/n-triples": ox.RdfFormat.N_TRIPLES,
    "application/rdf+xml": ox.RdfFormat.RDF_XML,
    "application/ld+json": ox.RdfFormat.JSON_LD,
    "text/n3": ox.RdfFormat.TURTLE,
    "application/json": ox.RdfFormat.JSON_LD,
    "application/xml": ox.RdfFormat.RDF_XML,
}
_NOT_IN_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]")
_PAGE = "Narrow the query, or page it with ORDER BY, LIMIT and OFFSET."
_CUT = "The result is cut at {:,} rows, which is this server's limit."


class Question(NamedTuple):
    text: str
    only: str | None  # the one graph that it sees
    dataset: tuple[list[str], list[str]] | None  # the protocol's default and named graphs
    accept: str
    rows: int
    partial: bool = False  # the first rows will do
    for_people: bool = False  # who may open CSV or TSV in a spreadsheet


class Result(NamedTuple):
    content: bytes
    media_type: str
    truncated: bool


class NotAcceptable(QueryError):
    """No form that the client accepts can hold the result."""


class TooManyRows(QueryError):
    """No SPARQL client would tell its user that a result was cut."""


def answer(opener: Callable[[], Graphs], question: Question) -> Result:
    with ExitStack() as stack:
        graphs = opener()
        stack.callback(graphs.close)
        found = graphs.solve(question.text, question.only, limit=question.rows + 1, dataset=question.dataset)
    truncated = len(found.rows) > question.rows
    if truncated and not question.partial:
        raise TooManyRows(f"The result has more than {question.rows:,} rows, which is this server's limit. {_PAGE}")
    del found.rows[question.rows :]
    if found.form == "construct":
        media_type = negotiated(question.accept, list(_GRAPHS))
        triples = (ox.Triple(*row) for row in found.rows)  # type: ignore[arg-type]
        content = ox.serialize(triples, format=_GRAPHS[media_type], prefixes=PREFIXES) or b""
    else:
        media_type = negotiated(question.accept, list(_TABLES))
        content = _table(found, _TABLES[media_type], question.for_people)
    if len(content) > RESULT_BYTES:
        raise QueryError(f"The result is larger than {RESULT_BYTES // MB} MB, which is the limit. Ask for less.")
    if media_type.endswith("xml") and _NOT_IN_XML.search(content):
        raise NotAcceptable("The result holds characters that XML cannot. Ask for JSON or Turtle.")
    return Result(_marked(content, media_type, found) if truncated else content, media_type, truncated)


def negotiated(accept: str, offered: Sequence[str]) -> str:
    """The most specific range sets a type's quality. Among equals, the client's order counts, and then ours."""
    ranges: dict[str, tuple[float, int]] = {}
    for position, part in enumerate((accept.lower().strip() or "*/*").split(",")):
        quality = re.search(r";\s*q\s*=\s*([01]?\.\d+|[01])", part)
        ranges.setdefault(part.partition(";")[0].strip(), (float(quality[1]) if quality else 1.0, -position))

    def rank(media_type: str) -> tuple[float, int]:
        patterns = (media_type, media_type.partition("/")[0] + "/*", "*/*")
        return next((ranges[pattern] for pattern in patterns if pattern in ranges), (0.0, 0))

    best = max(offered, key=rank)
    if not rank(best)[0]:
        raise NotAcceptable(f"This result comes as one of: {', '.join(offered)}.")
    return best


def _table(found: Solutions, format: ox.QueryResultsFormat, for_people: bool) -> bytes:
    if for_people and format in (ox.QueryResultsFormat.CSV, ox.QueryResultsFormat.TSV):
        delimiter = "," if format == ox.QueryResultsFormat.CSV else "\t"
        return as_csv(found.variables, Rows(found)._cells(), delimiter).encode()
    # Oxigraph writes only results that it has made or read, and TSV is the quickest for it to read.
    lines = ["\t".join(f"?{name}" for name in found.variables), *("\t".join(map(_cell, row)) for row in found.rows)]
    text = str(bool(Rows(found))).lower() if found.form == "ask" else "\n".join(lines) + "\n"
    return ox.parse_query_results(text, ox.QueryResultsFormat.TSV).serialize(format=format) or b""


def _cell(term: Term | None) -> str:
    return "" if term is None else f"<<( {term} )>>" if isinstance(term, ox.Triple) else str(term)


def _marked(content: bytes, media_type: str, found: Solutions) -> bytes:
    """A header alone is too easily missed, so a form with no place for the mark is refused."""
    note = _CUT.format(len(found.rows))
    if media_type.endswith("xml"):
        return content + f"\n<!-- {note} -->\n".encode()
    if media_type.endswith("json") and found.form == "select":
        return b'{"truncated":true,' + content[1:]
    if found.form == "construct" and not media_type.endswith("json"):
        return content + f"# {note}\n".encode()
    raise QueryError(f"{note} {media_type} has no place to say so. {_PAGE}")
