"""Parses one statement, or says where and why it cannot."""

import logging
import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from provgraph.model.errors import InputError
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.parse import (
    alters,
    creates,
    no_lineage,
    pipelines,
    repairs,
    respelling,
    schemas,
    semantic,
    strictness,
    table_names,
    transfers,
    vendors,
)
from provgraph.readers.sql.parse.fragments import SqlSyntaxError, fragment_of
from provgraph.readers.sql.parse.words import Words, words_of

__all__ = ["SqlSyntaxError", "Statement", "fragment_of", "holds_no_lineage", "is_complete", "parse"]

# The statements that are read here rather than by sqlglot, by their first word.
_GRAMMARS: dict[str, tuple[Callable[[Words], exp.Expr | None], ...]] = {
    "CREATE": (pipelines.flow, semantic.create, creates.create, transfers.transfer),
    "APPLY": (pipelines.flow,),
    "REPLACE": (creates.create,),
    "ALTER": (alters.alter, schemas.use),
    **dict.fromkeys(("RENAME", "EXCHANGE"), (alters.rename,)),
    **dict.fromkeys(("EXEC", "EXECUTE", "SP_RENAME"), (alters.sp_rename,)),
    **dict.fromkeys(("DROP", "TRUNCATE"), (alters.removal,)),
    **dict.fromkeys(("COPY", "UNLOAD", "BULK", "LOAD", "EXPORT", "IMPORT"), (transfers.transfer,)),
    **dict.fromkeys(("USE", "SET", "DATABASE"), (schemas.use,)),
}
# What applies to a whole statement, whichever grammar then reads it.
_RESPELLINGS: dict[str, tuple[Callable[[Words], Words], ...]] = {
    "hive": (pipelines.without_live, table_names.without_identifier_calls, table_names.with_schemas_apart),
    "snowflake": (table_names.without_identifier_calls, semantic.with_plain_queries),
    "bigquery": (table_names.without_decorators,),
    "teradata": (vendors.without_locks,),
}
_UNUSUAL_SELECT = re.compile(r"into\s+(?:out|dump)file|set_config")

# sqlglot warns of each statement it falls back on; those are reported here, with file and line.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


@dataclass(slots=True)
class Statement:
    piece: Piece
    tree: exp.Expr
    tokens: list[Token]
    _starts: list[int] | None = None

    def line_of(self, node: exp.Expr) -> int:
        """The line of the file on which an expression starts."""
        offset = next((part.meta["start"] for part in node.dfs() if part._meta and "start" in part.meta), None)
        if offset is None:
            return self.piece.line
        if self._starts is None:
            self._starts = [token.start for token in self.tokens]
        index = max(bisect_right(self._starts, offset) - 1, 0)
        # Keywords have no position in the tree, and CASE often stands on a line of its own.
        while index and self.tokens[index - 1].token_type in (TokenType.CASE, TokenType.WHEN):
            index -= 1
        return self.piece.line + self.tokens[index].line - 1


def holds_no_lineage(piece: Piece) -> bool:
    return no_lineage.is_idle(piece.text)


def is_complete(statement: Statement) -> bool:
    """Return False for what the parser accepts although it is no whole statement."""
    tree = statement.tree
    if isinstance(tree, exp.Insert):
        return any(tree.args.get(part) for part in ("expression", "source", "default"))
    return isinstance(tree, exp.Query) or not isinstance(tree, exp.Command | exp.Condition | exp.Alias)


def parse(piece: Piece, rules: Rules) -> Statement:
    words = respelling.with_cross_joins(words_of(piece, rules))
    for respell in _RESPELLINGS.get(rules.family, ()):
        words = respell(words)
    strictness.check_nesting(words)
    first = words.tokens[0].text.upper() if words else ""
    grammars = _GRAMMARS.get(first, ())
    if first in ("SELECT", "WITH") and _UNUSUAL_SELECT.search(piece.text.lower()):
        grammars = (transfers.select_into_file, schemas.use)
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
            return exp.Command(this=words.tokens[0].text)  # valid, for all that is known, but not traced here
        raise
