"""Rewrites a query so that, in a shared engine, it sees one space and nothing else."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import pyoxigraph as ox

from provgraph.records.terms import ID, PREFIXES
from provgraph.storage.oxigraph import Dataset
from provgraph.storage.remote.naming import Naming
from provgraph.storage.sparql_tokens import TOKEN

_HIDDEN_KEYWORD = re.compile(r".(FROM|GRAPH|SERVICE)|(FROM|GRAPH|SERVICE).", re.IGNORECASE)  # as in FROMNAMED
_FORMS = ("SELECT", "ASK", "CONSTRUCT")
_PLAIN_IRI = re.compile(r"<(?!bif:|sql:|virtrdf:|http://www\.openlinksw\.com/)[a-z][a-z0-9+.-]*:[^']*>", re.IGNORECASE)


class UnportableQuery(Exception):
    """An engine might read the query differently from Oxigraph, so it must not be sent."""


class Rewritten(NamedTuple):
    form: str  # SELECT, ASK or CONSTRUCT
    head: str  # up to where FROM belongs
    body: str
    dataset: Dataset | None  # as its own FROM clauses give it
    names_graphs: bool
    has_path: bool  # of any length


def internal_query(text: str, naming: Naming) -> str:
    """Rewrite one of provgraph's queries, which name their graphs. A graph variable ranges over the space's only."""
    tokens = list(_tokens(text, naming, trusted=True))
    for position in reversed([position for position, token in enumerate(tokens) if token == "GRAPH"]):
        if tokens[position + 1][0] in "?$":
            tokens[position] = f'FILTER (STRSTARTS(STR({tokens[position + 1]}), "{naming.stem}")) GRAPH'
    return _joined(tokens)


def user_query(text: str, naming: Naming) -> Rewritten:
    """Rewrite a user's query token by token, leaving no comment, prefix or FROM in it."""
    tokens = list(_tokens(text, naming, trusted=False))
    if not tokens or tokens[0] not in _FORMS or {"SERVICE", "DEFINE", "BASE"} & {*tokens}:
        raise UnportableQuery
    dataset: Dataset = ([], [])
    while "FROM" in tokens:
        position = tokens.index("FROM")
        named = tokens[position + 1] == "NAMED"
        dataset[named].append(naming.from_engine(tokens[position + 1 + named][1:-1]))
        del tokens[position : position + 2 + named]
    start = _where(tokens)
    return Rewritten(
        tokens[0],
        _joined(tokens[:start]),
        _joined(tokens[start:]),
        dataset if any(dataset) else None,
        "GRAPH" in tokens,
        any(token in ("*", "+", "?") and before[-1] in ">)a" for before, token in pairwise(tokens)),
    )


def _joined(tokens: list[str]) -> str:
    """Join tokens with spaces, except where Oxigraph's parser allows none."""
    parts = tokens[:1]
    for before, token in pairwise(tokens):
        tight = before in ("(", "^^") or token in (")", ",", "^^") or (token == "(" and before.isalnum())
        parts.append(token if tight else f" {token}")
    return "".join(parts)


def _where(tokens: list[str]) -> int:
    """Return where the pattern starts: after the columns of SELECT, or after the template of CONSTRUCT."""
    depth = 0
    for position, token in enumerate(tokens):
        if depth == 0 and (token == "WHERE" or (token == "{" and (tokens[0], position) != ("CONSTRUCT", 1))):
            return position
        depth += (token in ("{", "(")) - (token in ("}", ")"))
    raise UnportableQuery


def _tokens(text: str, naming: Naming, trusted: bool) -> Iterator[str]:
    prefixes = dict(PREFIXES)
    matches = (match for match in TOKEN.finditer(text) if match.lastgroup != "blank")
    for match in matches:
        token, kind = match.group(), "string" if match["string"] else match.lastgroup
        if kind == "word" and token.upper() == "PREFIX":
            name, iri = next(matches, match), next(matches, match)
            if (name.lastgroup, iri.lastgroup) != ("name", "iri"):
                raise UnportableQuery
            prefixes[name.group()[:-1]] = iri.group()[1:-1]
        elif kind == "word":
            if _HIDDEN_KEYWORD.search(token):
                raise UnportableQuery
            yield token if token in ("a", "true", "false") else token.upper()
        elif kind in ("name", "iri"):
            if kind == "name":
                prefix, _, local = token.partition(":")
                if prefix not in prefixes:
                    raise UnportableQuery
                token = "<" + prefixes[prefix] + local.replace("\\", "") + ">"
            if not trusted and not _PLAIN_IRI.fullmatch(token):
                raise UnportableQuery
            yield naming.to_engine(token)
        elif kind == "string":
            yield naming.to_engine(token if trusted else _plain_string(match["string"]) + (match["language"] or ""))
        elif kind == "other":
            raise UnportableQuery
        else:
            yield token


def _plain_string(token: str) -> str:
    """Return a string literal in the one spelling that all engines agree on."""
    try:
        (quad,) = ox.parse(f"<a:a> <a:a> {token} .", ox.RdfFormat.TURTLE)
    except SyntaxError:
        raise UnportableQuery from None
    assert isinstance(quad.object, ox.Literal)
    if re.search("provgraph|urn:p", quad.object.value.replace(ID, ""), re.IGNORECASE):
        raise UnportableQuery  # it may be compared with part of an IRI that is translated in the engine
    return str(quad.object)
