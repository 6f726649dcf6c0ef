"""Finds the tables that a script creates and then drops, without parsing all of it ahead."""

import re
from collections.abc import Iterator
from contextlib import suppress

from provgraph.model.errors import InputError
from provgraph.readers.sql import lexer
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.parse.statement import Statement, parse
from provgraph.readers.sql.routines.blocks import Block, If, Jump, Loop, Return, ScriptStep, Sql
from provgraph.readers.sql.statements import lookahead
from provgraph.readers.sql.statements.lookahead import Fork
from provgraph.readers.sql.tables import Tables

_REMOVES = re.compile(
    r"drop\s|(?:alter\s.*?\s)?(?:rename|transfer|set\s+schema)\s|exec\w*\s+\S*sp_rename", re.IGNORECASE | re.DOTALL
)
_NAMED = re.compile(
    r"\b(?:table|view|into|overwrite)\s+(?:table\s+|if\s+not\s+exists\s+)?([^(;]{1,200})", re.IGNORECASE
)
_KEYWORDS = {"drop", "table", "view", "if", "exists"}
_MAX_AHEAD = 200_000  # characters of one statement


def _names(text: str) -> set[str]:
    """Return the last word of the name that a statement creates or fills, as a set of one or none."""
    match = _NAMED.search(text)
    name = re.match(rf"(?:{lexer.QUOTED_NAME}|\S)*", match[1]) if match else None
    return set(re.findall(r"\w+", name[0].lower())[-1:]) if name else set()


def _is_external(text: str) -> bool:
    return any(word in text and re.search(rf"\b{word}\b", text) for word in ("external", "location", "foreign"))


def _placed(steps: list[ScriptStep], forks: tuple[Fork, ...] = ()) -> Iterator[tuple[Piece, tuple[Fork, ...]]]:
    """Yield each plain statement, with the branches that contain it."""
    for step in steps:
        if isinstance(step, Sql) and not step.into:
            yield step.piece, forks
        elif isinstance(step, If):
            for branch, body in enumerate((*(body for _, body in step.branches), step.otherwise)):
                yield from _placed(body, (*forks, Fork(id(step), branch, _leaves(body))))
        elif isinstance(step, Loop | Block):
            yield from _placed(step.body, forks)
            for branch, handler in enumerate(step.handlers if isinstance(step, Block) else ()):
                yield from _placed(handler.body, (*forks, Fork(id(step), branch, True)))


def _leaves(body: list[ScriptStep]) -> bool:
    """Return whether a branch ends by returning or raising."""
    last = body[-1] if body else None
    if isinstance(last, Block):
        return _leaves(last.body)
    return (isinstance(last, Return) and last.ends) or (isinstance(last, Jump) and last.kind == "raise")


def _without_idle_drops(pieces: list[Piece]) -> Iterator[Piece]:
    """Leave out each DROP that names nothing of an earlier statement, as in a dump that drops and then creates."""
    earlier: set[str] = set()
    has_rename = False
    for piece in pieces:
        words = set(re.findall(r"\w+", piece.text.lower()))
        if piece.text[:4].lower() != "drop":
            earlier |= (words - _KEYWORDS) | _names(piece.text)
            has_rename |= bool(_REMOVES.match(piece.text[:400]))
            yield piece
        elif has_rename or words & earlier:
            yield piece


def parsed_ahead(steps: list[ScriptStep], tables: Tables) -> dict[Piece, tuple[Statement, bool]]:
    """Parse the statements that may concern such tables.

    Return each with whether it creates one that is dropped later.
    """
    forks = dict(_placed(steps))
    pieces = list(forks)
    external = {
        name
        for piece in pieces
        if piece.text[:6].lower() == "create" and _is_external(piece.text.lower())
        for name in _names(piece.text)
    }
    removed: set[str] = set()
    needed: list[Piece] = []
    filled: set[str] = set()
    for piece in reversed(pieces):
        if _REMOVES.match(piece.text[:400]):
            removed.update(re.findall(r"\w+", piece.text.lower()))
            needed.append(piece)
        elif removed or external:
            fills = piece.text[:5].lower() in ("inser", "merge")
            names = _names(piece.text)
            if piece.text[:4].lower() == "from" or names & (external - filled if fills else removed | external):
                needed.append(piece)
                filled |= names if fills else set()
    script = []
    for piece in _without_idle_drops(needed[::-1]):
        with suppress(InputError, RecursionError):  # it is reported when its turn comes
            script += [parse(piece, tables.rules)] if len(piece.text) < _MAX_AHEAD else []
    dropped = lookahead.find_dropped_later(script, [forks[statement.piece] for statement in script], tables)
    return {statement.piece: (statement, position in dropped) for position, statement in enumerate(script)}
