"""Refuses queries that would reach the network or overflow the engine's stack."""

import os
import re

import pyoxigraph as ox

from provgraph.model.errors import QueryError
from provgraph.records.terms import PREFIXES

MAX_NESTING = 100
_BRACKETS = re.compile(
    r'''"""(?:[^\\]|\\.)*?"""|\'\'\'(?:[^\\]|\\.)*?\'\'\'|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|<[^\s<>{}(\[]*>|#[^\n]*'''
    r"|(?P<open>[{(\[])|(?P<close>[})\]])",
    re.DOTALL,
)
_UPDATE = re.compile(
    r"(?:\s|#[^\n]*\n|(?:prefix|base)\b[^>]*>)*+(insert|delete|load|clear|drop|create|add|move|copy|with)\b",
    re.IGNORECASE,
)


def check_query(query: str) -> None:
    """Raise `QueryError` for an update, for SERVICE, and for brackets that are nested too deeply."""
    depth = 0
    for match in _BRACKETS.finditer(query):
        depth += {"open": 1, "close": -1}.get(match.lastgroup or "", 0)
        if depth > MAX_NESTING:
            raise QueryError(f"The query is nested more than {MAX_NESTING} deep, which is the limit.")
    if _UPDATE.match(query):
        raise QueryError("Queries only read. Use SELECT, ASK, CONSTRUCT or DESCRIBE.")
    if uses_keyword(query, "service"):
        error = _error_if_misspelled(query, "service")
        raise QueryError(f"The query has a syntax error, or uses SERVICE, which is not allowed: {error}")


def uses_keyword(query: str, keyword: str) -> bool:
    """Return whether a query uses a keyword.

    Only the parser can tell a keyword from the same letters in a name. So every occurrence is misspelled, which breaks
    the query only if one of them was the keyword.
    """
    return _error_if_misspelled(query, keyword) is not None


def _error_if_misspelled(query: str, keyword: str) -> str | None:
    token = f"z{os.urandom(16).hex()}"  # random, or a query could declare it as part of a prefix
    misspelled = re.sub(f"({keyword[:-1]})({keyword[-1]})", rf"\1{token}\2", query, flags=re.IGNORECASE)
    error = _syntax_error(misspelled) if misspelled != query else None
    return error and error.replace(token, "")


def _syntax_error(query: str) -> str | None:
    try:
        ox.Store().query(query, prefixes=PREFIXES)
    except SyntaxError as error:
        return str(error)
    except (OSError, RuntimeError, ValueError):
        pass  # it parsed, and the real run will say what else is wrong
    return None
