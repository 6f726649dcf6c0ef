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


class Unusual(Exception):
    """An engine might read the query otherwise than Oxigraph does, so it must not be sent."""


class Rewritten(NamedTuple):
    form: str  # SELECT, ASK or CONSTRUCT
    head: str  # up to where FROM belongs
    body: str
    dataset: Dataset | None  # as its own FROM clauses give it
    names_graphs: bool
    has_path: bool  # of any length


def own_query(text: str, naming: Naming) -> str:
    """One of provgraph's, which name their graphs. A variable there ranges over those of the space."""
    tokens = list(_tokens(text, naming, trusted=True))
    for place in reversed([place for place, token in enumerate(tokens) if token == "GRAPH"]):
        if tokens[place + 1][0] in "?$":
            tokens[place] = f'FILTER (STRSTARTS(STR({tokens[place + 1]}), "{naming.stem}")) GRAPH'
    return _joined(tokens)


def user_query(text: str, naming: Naming) -> Rewritten:
    """Written again token by token, with no comment, prefix or FROM left in it."""
    tokens = list(_tokens(text, naming, trusted=False))
    if not tokens or tokens[0] not in _FORMS or {"SERVICE", "DEFINE", "BASE"} & {*tokens}:
        raise Unusual
    dataset: Dataset = ([], [])
    while "FROM" in tokens:
        place = tokens.index("FROM")
        named = tokens[place + 1] == "NAMED"
        dataset[named].append(naming.outward(tokens[place + 1 + named][1:-1]))
        del tokens[place : place + 2 + named]
    start = _where(tokens)
    return Rewritten(
        tokens[0],
        _joined(tokens[:start]),
        _joined(tokens[start:]),
        dataset if any(dataset) else None,
        "GRAPH" in tokens,
        any(one in ("*", "+", "?") and before[-1] in ">)a" for before, one in pairwise(tokens)),
    )


def _joined(tokens: list[str]) -> str:
    """Oxigraph's parser takes no blank in some of these places."""
    parts = tokens[:1]
    for before, one in pairwise(tokens):
        tight = before in ("(", "^^") or one in (")", ",", "^^") or (one == "(" and before.isalnum())
        parts.append(one if tight else f" {one}")
    return "".join(parts)


def _where(tokens: list[str]) -> int:
    """Where the pattern starts: after the columns of SELECT, and after the template of CONSTRUCT."""
    depth = 0
    for place, token in enumerate(tokens):
        if depth == 0 and (token == "WHERE" or (token == "{" and (tokens[0], place) != ("CONSTRUCT", 1))):
            return place
        depth += (token in ("{", "(")) - (token in ("}", ")"))
    raise Unusual


def _tokens(text: str, naming: Naming, trusted: bool) -> Iterator[str]:
    prefixes = dict(PREFIXES)
    matches = (match for match in TOKEN.finditer(text) if match.lastgroup != "blank")
    for match in matches:
        token, kind = match.group(), "string" if match["string"] else match.lastgroup
        if kind == "word" and token.upper() == "PREFIX":
            name, iri = next(matches, match), next(matches, match)
            if (name.lastgroup, iri.lastgroup) != ("name", "iri"):
                raise Unusual
            prefixes[name.group()[:-1]] = iri.group()[1:-1]
        elif kind == "word":
            if _HIDDEN_KEYWORD.search(token):
                raise Unusual
            yield token if token in ("a", "true", "false") else token.upper()
        elif kind in ("name", "iri"):
            if kind == "name":
                prefix, _, local = token.partition(":")
                if prefix not in prefixes:
                    raise Unusual
                token = "<" + prefixes[prefix] + local.replace("\\", "") + ">"
            if not trusted and not _PLAIN_IRI.fullmatch(token):
                raise Unusual
            yield naming.inward(token)
        elif kind == "string":
            yield naming.inward(token if trusted else _plain_string(match["string"]) + (match["language"] or ""))
        elif kind == "other":
            raise Unusual
        else:
            yield token


def _plain_string(token: str) -> str:
    """In the one spelling that all engines agree on."""
    try:
        (quad,) = ox.parse(f"<a:a> <a:a> {token} .", ox.RdfFormat.TURTLE)
    except SyntaxError:
        raise Unusual from None
    assert isinstance(quad.object, ox.Literal)
    if re.search("provgraph|urn:p", quad.object.value.replace(ID, ""), re.IGNORECASE):
        raise Unusual  # it may be compared with part of a name that is spelled otherwise there
    return str(quad.object)
