"""Parses one statement, or says where and why it cannot.

DDL and file transfers have grammars in this package. Queries and changes go to sqlglot, after the rewrites that
`rewrite` describes.
"""

import logging
import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from provgraph.model.errors import InputError
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.parse import (
    alters,
    creates,
    no_lineage,
    normalize,
    pipelines,
    repairs,
    semantic,
    strictness,
    transfers,
)
from provgraph.readers.sql.parse.fragments import SqlSyntaxError, fragment_of
from provgraph.readers.sql.parse.words import NAME, Words, words_of

__all__ = ["SqlSyntaxError", "Statement", "fragment_of", "holds_no_lineage", "is_complete", "parse"]

_SYSTEM_SCHEMAS = {"", "$user", "pg_catalog", "pg_temp", "default", "information_schema"}
_OPEN_A_CASE = {TokenType.CASE, TokenType.WHEN}
_UNUSUAL_SELECT = re.compile(r"into\s+(?:out|dump)file|set_config")

# sqlglot warns of each statement it falls back on; those are reported here, with file and line.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


@dataclass(slots=True)
class Statement:
    """A parsed statement, with its text and tokens."""

    piece: Piece
    tree: exp.Expr
    tokens: list[Token]
    _starts: list[int] = field(default_factory=list, init=False, compare=False)  # of the tokens, once needed

    def line_of(self, node: exp.Expr) -> int:
        """Return the line of the file on which an expression starts."""
        for part in node.dfs():
            if part._meta and (offset := part._meta.get("start")) is not None:
                break
        else:
            return self.piece.line
        self._starts = self._starts or [token.start for token in self.tokens]
        index = (bisect_right(self._starts, offset) or 1) - 1
        # Keywords have no position in the tree, and CASE often stands on a line of its own.
        while index and self.tokens[index - 1].token_type in _OPEN_A_CASE:
            index -= 1
        return self.piece.line + self.tokens[index].line - 1


def holds_no_lineage(piece: Piece) -> bool:
    """Return whether a statement can be skipped without parsing it."""
    return no_lineage.matches(piece.text)


def is_complete(statement: Statement) -> bool:
    """Return False for what the parser accepts although it is not a whole statement."""
    tree = statement.tree
    if isinstance(tree, exp.Insert):
        return any(tree.args.get(part) for part in ("expression", "source", "default"))
    return isinstance(tree, exp.Query) or not isinstance(tree, exp.Command | exp.Condition | exp.Alias)


def parse(piece: Piece, rules: Rules) -> Statement:
    """Parse a statement. Raises `SqlSyntaxError`, or `InputError` for what is valid but not traced."""
    words = normalize.WHOLE_STATEMENT.apply(words_of(piece, rules))
    strictness.check_nesting(words)
    first = words.tokens[0].text.upper() if words else ""
    grammars = _GRAMMARS.get(first, ())
    if first in ("SELECT", "WITH") and _UNUSUAL_SELECT.search(piece.text.lower()):
        grammars = (transfers.select_into_file, _use)
    try:
        tree = next((tree for grammar in grammars if (tree := grammar(words)) is not None), None)
    except InputError as error:
        if not error.line:
            error.line, error.fragment = piece.line, fragment_of(piece, piece.line)
        raise
    if tree is None:
        tree = _by_sqlglot(words)
    return Statement(piece, tree, words.tokens)


def _by_sqlglot(words: Words) -> exp.Expr:
    try:
        return repairs.parse(words)
    except SqlSyntaxError:
        if words and words.tokens[0].text.upper() in ("CALL", "EXEC", "EXECUTE", "DO", "FETCH", "PREPARE", "RENAME"):
            return exp.Command(this=words.tokens[0].text)  # it may well be valid, but is not traced here
        raise


def _use(words: Words) -> exp.Expr | None:
    """Parse a statement that chooses where unqualified names are looked up, as a `Use` of a database or of schemas."""
    if parts := words.match(r"SET (?:LOCAL |SESSION )?SEARCH_PATH (?:TO |= )"):
        return _search_path(parts.after)
    if words.match(r"SELECT (?:PG_CATALOG \. )?SET_CONFIG \(\) $") and words.strings()[:1] == ["search_path"]:
        return _search_path(_retokenized(words, "".join(words.strings()[1:2])))
    parts = words.match(
        r"(?:USE (?P<kind>DATABASE |SCHEMA |CATALOG |NAMESPACE )?|DATABASE |SET (?P<set>CATALOG )"
        r"|SET (?:CURRENT )?SCHEMA (?:= )?|ALTER SESSION SET CURRENT_SCHEMA = |SET (?:@ ?)+DATASET_ID = )"
        rf"(?P<name>{NAME})$"
    )
    if parts is None:
        return None
    name = parts["name"]
    table = (_retokenized(words, name.strings()[0]) if name.outline == "' " else name).table()
    kind = (parts["kind"] or parts["set"]).outline.strip()
    database = words.match("USE ") and kind != "SCHEMA" and words.rules.syntax.use_names_database
    whole = (kind == "CATALOG" or database) and not table.args.get("db")
    return exp.Use(kind="DATABASE" if whole else "SCHEMA", expressions=[table])


def _retokenized(words: Words, text: str) -> Words:
    return words_of(words.piece._replace(text=text), words.rules)


def _search_path(words: Words) -> exp.Use:
    if words.outline == "' ":
        words = _retokenized(words, words.strings()[0])
    names = [item.identifier() for item in words.split() if item.written().strip("'\"").lower() not in _SYSTEM_SCHEMAS]
    return exp.Use(kind="PATH", expressions=[exp.Table(this=name) for name in names])


# The statements that are read here rather than by sqlglot, by their first word.
_GRAMMARS: dict[str, tuple[Callable[[Words], exp.Expr | None], ...]] = {
    "CREATE": (pipelines.flow, semantic.create, creates.create, transfers.transfer),
    "APPLY": (pipelines.flow,),
    "REPLACE": (creates.create,),
    "ALTER": (alters.alter, _use),
    **dict.fromkeys(("RENAME", "EXCHANGE"), (alters.rename,)),
    **dict.fromkeys(("EXEC", "EXECUTE", "SP_RENAME"), (alters.sp_rename,)),
    **dict.fromkeys(("DROP", "TRUNCATE"), (alters.drop_or_truncate,)),
    **dict.fromkeys(("COPY", "UNLOAD", "BULK", "LOAD", "EXPORT", "IMPORT"), (transfers.transfer,)),
    **dict.fromkeys(("USE", "SET", "DATABASE"), (_use,)),
}
