"""Writes any PROV document as PROV-O, in N-Quads that Oxigraph can load without checking them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from urllib.parse import quote

import pyoxigraph as ox

from provgraph.model.prov import (
    DERIVATIONS,
    ELEMENTS,
    KINDS,
    PG,
    PROV,
    QUOTED,
    RDF,
    RDF_ATTRIBUTES,
    TIMES,
    TYPE,
    XSD,
    Document,
    Entry,
    Statement,
    Value,
)
from provgraph.readers.prov.own_xml import ESCAPED
from provgraph.records.terms import mint

_Triple = tuple[str, str, str]
_A = f"<{RDF}type>"
_PROVGRAPH_TERMS = (PG, "urn:provgraph:index#")  # earlier stores had an index graph; imports keep their quads
_NOT_IN_IRI = re.compile(r"[^A-Za-z0-9._~:/?#@!$&'()*+,;=%\u00a0-\ud7ff-]|%(?![0-9A-Fa-f]{2})")
_TIMED = {"wasGeneratedBy": "generatedAtTime", "wasInvalidatedBy": "invalidatedAtTime"}
_ENTRY_PROPERTIES = {"hadDictionaryMember": "hadDictionaryMember", "derivedByInsertionFrom": "insertedKeyEntityPair"}


def write_quads(document: Document, job: str) -> str:
    """Return a document as N-Quads in a job's graph, with a graph for each bundle.

    A bundle's graph is named after the job, so that no file can choose which graph it writes to.
    """
    lines = _lines(document.statements, job)
    for bundle in document.bundles:
        graph = mint("g", job, bundle.id)
        lines.append(f"<{job}> <{PG}hasBundleGraph> <{graph}> <{job}> .\n")
        lines.append(f"<{graph}> <{PG}holdsBundle> {_iri(bundle.id)} <{job}> .\n")
        lines += _lines(bundle.statements, graph)
    return "".join(dict.fromkeys(lines))


def _lines(statements: Sequence[Statement], graph: str) -> list[str]:
    detailed = Counter(
        (statement.kind, *statement.arguments[:2]) for statement in statements if not _is_bare(statement)
    )
    return [
        f"{subject} {predicate} {value} <{graph}> .\n"
        for statement in statements
        if not (
            _is_bare(statement) and detailed[statement.kind, *statement.arguments[:2]]
        )  # the detailed one implies it
        for subject, predicate, value in _triples(statement)
    ]


def _is_bare(statement: Statement) -> bool:
    """Return whether a statement has no id and no details."""
    return bool(KINDS[statement.kind].rdf_class) and not (
        statement.id or statement.attributes or statement.entries or any(statement.arguments[2:])
    )


@lru_cache(maxsize=65536)
def _iri(name: str) -> str:
    """Return an IRI as a term. provgraph's own terms are quoted, so no import passes for a job or a current edge."""
    if name.startswith(_PROVGRAPH_TERMS):
        name = QUOTED + name.removeprefix("urn:provgraph:")
    return f"<{valid_iri(name)}>"


def valid_iri(name: str) -> str:
    """Return a name as a valid IRI, with percent escapes where they are needed."""
    try:
        return ox.NamedNode(name).value
    except ValueError:
        before, mark, fragment = _NOT_IN_IRI.sub(lambda match: quote(match.group(), safe=""), name).partition("#")
    try:
        return ox.NamedNode(before + mark + fragment.replace("#", "%23")).value
    except ValueError:
        return ESCAPED + quote(name, safe="")


def _term(value: Value) -> str:
    if isinstance(value, str):
        return _iri(value)
    text = str(ox.Literal(value.text))
    if value.language:
        try:
            return str(ox.Literal(value.text, language=value.language))
        except ValueError:  # XML allows more tags than RDF
            return f"{text}@x-{value.language.lower()}"
    plain = value.datatype in ("", XSD + "string", RDF + "langString", RDF + "dirLangString")
    return text if plain else f"{text}^^{_iri(value.datatype)}"


def _prov(name: str) -> str:
    return f"<{PROV}{name}>"


def _triples(statement: Statement) -> Iterator[_Triple]:
    kind = KINDS[statement.kind]
    arguments = [
        argument and (f'"{argument}"^^<{XSD}dateTime>' if name in TIMES else _iri(argument))
        for name, argument in zip(kind.arguments, statement.arguments, strict=True)
    ]
    # Sorted, as their order means nothing and differs between syntaxes.
    attributes = sorted({(_iri(RDF_ATTRIBUTES.get(name, name)), _term(value)) for name, value in statement.attributes})
    keys = sorted((_term(key), entity or "") for key, entity in statement.entries)
    node = _iri(statement.id) if statement.id else f"<{mint('q', statement.kind, arguments, attributes, keys)}>"
    if statement.kind == "other":
        yield node, _A, f"<{PG}ForeignXml>"
    elif kind.rdf_class:
        yield node, _A, _prov(kind.rdf_class)
        first = statement.kind not in ELEMENTS
        for name, argument in zip(kind.properties[first:], arguments[first:], strict=True):
            if argument:
                yield node, _prov(name), argument
    yield from ((node, predicate, value) for predicate, value in attributes)
    subject = arguments[0] if kind.required else None
    if subject:
        yield from _from_subject(statement, subject, node, arguments)
    if holder := subject if statement.kind == "hadDictionaryMember" else node:
        for entry in statement.entries:
            yield from _entry(statement.kind, holder, entry)


def _from_subject(statement: Statement, subject: str, node: str, arguments: list[str | None]) -> Iterator[_Triple]:
    """Yield a relation's plain triple, for property paths, and the one that leads to its qualified form."""
    kind = KINDS[statement.kind]
    forms = [(statement.kind, kind.properties[0] if kind.properties else "")]
    if statement.kind == "wasDerivedFrom":
        forms += (
            (plain, "qualified" + name) for name, plain in DERIVATIONS.items() if PROV + name in statement.values(TYPE)
        )
    for plain, qualified in forms:
        if qualified:
            yield subject, _prov(qualified), node
        if other := arguments[1:] and arguments[1]:
            yield subject, _prov(plain), other
    if third := (_TIMED | {"mentionOf": "asInBundle"}).get(statement.kind):
        yield from [(subject, _prov(third), arguments[2])] if arguments[2] else []


def _entry(kind: str, holder: str, entry: Entry) -> Iterator[_Triple]:
    key = _term(entry.key)
    if entry.entity is None:
        yield holder, _prov("removedKey"), key
        return
    pair = f"<{mint('k', key, _iri(entry.entity))}>"
    yield holder, _prov(_ENTRY_PROPERTIES.get(kind, "insertedKeyEntityPair")), pair
    yield pair, _A, _prov("KeyEntityPair")
    yield pair, _prov("pairKey"), key
    yield pair, _prov("pairEntity"), _iri(entry.entity)
