"""Parses RDF in any syntax into triples with their lines."""

import io
import re
from typing import Any, BinaryIO, NamedTuple, cast

import pyoxigraph as ox
from lxml import etree

from provgraph.model.errors import InputError
from provgraph.model.prov import RDF, XSD, Literal, Value
from provgraph.readers.files.json_text import Members
from provgraph.readers.files.safe_xml import Element, line_of
from provgraph.readers.files.text import MAX_DEPTH, too_deep
from provgraph.readers.prov import names
from provgraph.readers.prov.names import Scope

_TOKENS = re.compile(
    r"""<<|>>|<[^\s<>]*>|#.*|\"{3}(?:[^"\\]|\\.|"(?!""))*+\"{0,3}|'{3}(?:[^'\\]|\\.|'(?!''))*+'{0,3}"""
    r"""|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
)


class Triple(NamedTuple):
    subject: str
    predicate: str
    value: Value
    line: int


class Graphs(NamedTuple):
    triples: dict[str | None, list[Triple]]  # by graph
    prefixes: dict[str, str]


class _Lines(io.RawIOBase):
    """Feeds the parser one line at a time, so that the line of each triple and each error is known."""

    def __init__(self, text: str) -> None:
        self._source = io.BytesIO(text.encode())
        self._next = self.line = 1

    def read(self, size: int = -1, /) -> bytes:
        if part := self._source.readline(size):
            self.line = self._next
            self._next += part.endswith(b"\n")
        return part


def from_turtle(text: str, scope: Scope, quads: bool = False) -> Graphs:
    """Parse TriG, which includes Turtle and N-Triples, or failing that N-Quads."""
    depth = 0
    for token in _TOKENS.finditer(text) if text.count("<<") > MAX_DEPTH else ():  # the parser has no limit of its own
        depth = max(0, depth + (token.group() == "<<") - (token.group() == ">>"))
        if depth > MAX_DEPTH:
            raise too_deep(text.count("\n", 0, token.start()) + 1)
    try:
        return _parse(text, ox.RdfFormat.N_QUADS if quads else ox.RdfFormat.TRIG, scope)
    except InputError as error:
        if quads or not re.match(r"(\s*#.*\n)*+\s*(<|_:)", text):
            raise
        first = error
    try:
        return from_turtle(text, scope, quads=True)
    except InputError as error:
        raise error if error.line > first.line else first from None


def from_rdf_xml(root: Element, scope: Scope) -> Graphs:
    """Parse RDF/XML from a tree that `safe_xml` has accepted, so that the RDF parser never sees a DOCTYPE."""
    for element in root.iterdescendants():
        if element.get(f"{{{RDF}}}parseType") not in (None, "Resource", "Collection"):
            element.set(f"{{{RDF}}}parseType", "Literal")  # as RDF/XML says, where the parser would drop it
    ends = [line_of(element) for element in root.iter()]
    text = etree.tostring(root, encoding="unicode")
    # Writing puts each start tag on one line. Those lines are given back, so that the numbers are the file's.
    parts, line, offset = [], 1, 0
    for tag, end in zip(re.finditer(r"<(?!/)", text), ends, strict=True):
        line += text.count("\n", offset, tag.start())
        name_end = cast(re.Match[str], re.compile(r"[ />]").search(text, tag.start())).start()
        parts += [text[offset:name_end], "\n" * (end - line)]
        line, offset = max(line, end), name_end
    graphs = _parse("".join(parts) + text[offset:], ox.RdfFormat.RDF_XML, scope)
    return graphs._replace(prefixes={prefix or "": uri for prefix, uri in root.nsmap.items()})


def from_json_ld(text: str, root: Any, scope: Scope) -> Graphs:
    """Parse JSON-LD. A remote context is refused, as nothing is ever fetched."""
    pending = [root]
    while pending:
        value = pending.pop()
        if isinstance(value, Members):
            for key, inner, line in value:
                listed = inner if type(inner) is list else [inner]
                if key in ("@context", "@import") and (
                    remote := [context for context in listed if isinstance(context, str)]
                ):
                    message = f"the context {remote[0]} is not in the file, and is never fetched. Paste it in."
                    raise InputError(message, line, remote[0])
                pending.append(inner)
        elif type(value) is list:
            pending += value
    return _parse(text, ox.RdfFormat.JSON_LD, scope)


def _parse(text: str, syntax: ox.RdfFormat, scope: Scope) -> Graphs:
    lines = _Lines(text)
    graphs: dict[str | None, list[Triple]] = {None: []}

    def node(term: object) -> str:
        if isinstance(term, ox.NamedNode):
            return term.value
        if isinstance(term, ox.BlankNode):
            return scope.blank(term.value)
        raise InputError("a triple is quoted inside another, which has no meaning in PROV-O.", lines.line)

    try:
        parser = ox.parse(cast(BinaryIO, lines), syntax, base_iri=scope.base)
        for count, quad in enumerate(parser, 1):
            names.check_count(count, lines.line, triples=True)
            term, graph = quad.object, quad.graph_name
            subject = node(quad.subject)
            value = _literal(term) if isinstance(term, ox.Literal) else node(term)
            triples = graphs.setdefault(None if isinstance(graph, ox.DefaultGraph) else node(graph), [])
            triples.append(Triple(subject, quad.predicate.value, value, lines.line))
    except SyntaxError as error:
        cause = re.sub(r"^Parser error (at|between) [^:]*: ", "", error.msg).rstrip(".")
        line = error.lineno or lines.line
        fragment = text.split("\n", line)[line - 1 : line]
        raise InputError(f"the RDF is malformed: {cause}.", line, "".join(fragment).strip()[:120]) from None
    prefixes = dict(sorted(parser.prefixes.items()))
    return Graphs(
        {name: [_with_name(triple, prefixes) for triple in triples] for name, triples in graphs.items()}, prefixes
    )


def _with_name(triple: Triple, prefixes: dict[str, str]) -> Triple:
    """Turn a qualified name that was written as a literal into an IRI, while the file's prefixes are known."""
    if isinstance(triple.value, Literal) and triple.value.datatype in names.NAME_TYPES:
        prefix, colon, local = triple.value.text.partition(":")
        if colon and prefix in prefixes:
            return triple._replace(value=prefixes[prefix] + local)
    return triple


def _literal(term: ox.Literal) -> Literal:
    if term.language:
        return Literal(term.value, "", term.language)
    return Literal(term.value, "" if term.datatype.value == XSD + "string" else term.datatype.value)
