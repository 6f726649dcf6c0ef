"""Parses one statement, or says where and why it cannot."""

import logging
import re
from bisect import bisect_right
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from provgraph.model.errors import InputError
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.splitting import Piece

MAX_NESTING = 100
_FRAGMENT_LENGTH = 200
_GAP = r"(?:\s|/\*.*?\*/|--[^\n]*\n)+"
_OBJECTS_WITHOUT_LINEAGE = (
    r"(?:(?:unique|clustered|nonclustered|bitmap|columnstore|fulltext|spatial)\s+)*index|schema|database|sequence"
    r"|role|user|group|extension|domain|type|tablespace|statistics|policy|language|collation|warehouse|login"
    r"|default\s+privileges|session|system"
)
# Statements that move no data and define no column. Most are beyond the parser, so they are known by their words.
_NO_LINEAGE = re.compile(
    r"(?:grant|revoke|deny|vacuum|analy[sz]e|reindex|cluster|checkpoint|comment\s+on|commit|rollback|savepoint|release"
    r"|start\s+transaction|show|describe|desc|pragma|lock|unlock|reset|discard|listen|notify|print|msck|optimize"
    r"|truncate|refresh|collect\s+stat\w*|update\s+statistics|explain(?!\s*\(?\s*analy[sz]e))\b"
    r"|(?:begin|end)(?:\s+(?:work|deferred|immediate|exclusive|tran(?:saction)?(?:\s+\w+)?"
    r"|(?:transaction\s+)?(?:isolation|read)\s[\w ,]*))?\s*\Z"
    r"|set\s+(?!(?:local\s+|session\s+)?(?:search_path|schema)\b)(?!.*\bselect\b)"
    rf"|(?:create(?:\s+or\s+replace)?|alter){_GAP}(?:{_OBJECTS_WITHOUT_LINEAGE})\b"
    r"(?!.*\b(?:current_schema|create\s+(?:table|view))\b)"
    r"|drop\s+(?!(?:temporary\s+|materialized\s+)?(?:table|view)\b)\w"
    r"|alter\s[^;]*?\bowner\s+to\s+\S+\s*\Z"
    r"|alter\s+table\s+(?:if\s+exists\s+)?(?:only\s+)?\S+\s+(?:with\s+(?:no)?check\s+)?"
    r"(?:(?:add|drop|check|nocheck|validate)\s+\(?\s*(?:constraint|primary\s+key|foreign\s+key|unique|index|partition)"
    r"|enable|disable|alter\s+column|cluster\s+on|replica\s+identity|set\s+(?!schema))\b(?!.*\b(?:add|drop)\s+column\b)",
    re.IGNORECASE | re.DOTALL,
)
# Endings that the parser rejects, and that say nothing of lineage.
_IDLE_ENDING = re.compile(
    r"\bwith\s+(?:(?:no\s+)?data|(?:cascaded\s+|local\s+)?check\s+option|read\s+only)\s*\Z", re.IGNORECASE
)
_QUERY_START = re.compile(r"\bas\s+(?=\(*\s*(?:select|with)\b)", re.IGNORECASE)

# sqlglot warns of each statement it falls back on; those are reported here, with file and line.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


class SqlSyntaxError(InputError):
    """The statement is not SQL of this dialect, as far as the parser knows it."""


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


def fragment_of(piece: Piece, line: int) -> str:
    lines = piece.text.split("\n", line - piece.line + 1)
    return lines[min(line - piece.line, len(lines) - 1)].strip()[:_FRAGMENT_LENGTH]


def holds_no_lineage(piece: Piece) -> bool:
    return bool(_NO_LINEAGE.match(piece.text))


def parse(piece: Piece, rules: Rules) -> Statement:
    text = piece.text
    if ending := _IDLE_ENDING.search(text, max(len(text) - 60, 0)):
        text = text[: ending.start()]
    tree, tokens = _tree(text, piece, rules)
    if isinstance(tree, exp.Command) and (query := _QUERY_START.search(text)):
        # The parser hides why it gave up on a CREATE. Its query alone may show the place.
        _tree(re.sub(r"[^\n]", " ", text[: query.end()]) + text[query.end() :], piece, rules)
    return Statement(piece, tree, tokens)


def _tree(text: str, piece: Piece, rules: Rules) -> tuple[exp.Expr, list[Token]]:
    try:
        tokens = rules.parser.tokenize(text)
        _check_nesting(tokens, piece)
        trees = [tree for tree in rules.parser.parser().parse(tokens, text) if tree is not None]
    except TokenError:
        raise _syntax_error("a quote or comment is not closed in this statement.", piece, piece.line) from None
    except ParseError as error:
        detail = error.errors[0] if error.errors else {}
        near = f' near "{detail["highlight"][:40]}"' if detail.get("highlight") else ""
        message = f"syntax error{near}: {_cause(detail.get('description') or str(error))} (read as {rules.name})."
        raise _syntax_error(message, piece, piece.line + (detail.get("line") or 1) - 1) from None
    except InputError:
        raise
    except Exception as error:  # sqlglot meets some malformed input with IndexError, TypeError and the like
        raise _syntax_error(f"the parser cannot read this statement ({error}).", piece, piece.line) from None
    if len(trees) != 1:
        raise _syntax_error(f"this is not one statement (read as {rules.name}).", piece, piece.line)
    return trees[0], tokens


def _syntax_error(message: str, piece: Piece, line: int) -> SqlSyntaxError:
    return SqlSyntaxError(message, line, fragment_of(piece, line))


def _cause(description: str) -> str:
    if missing := re.match(r"Required keyword: .* missing for <class '.*\.(\w+)'>", description):
        return f"{missing.group(1).upper()} is not complete"
    description = re.sub(r" but got <Token.*", "", description, flags=re.DOTALL).rstrip(".")
    return (
        "unexpected word" if description.startswith("Invalid expression") else description[:1].lower() + description[1:]
    )


def _check_nesting(tokens: list[Token], piece: Piece) -> None:
    """The compiled parser recurses without a guard, so depth is refused before it starts."""
    if len(tokens) <= MAX_NESTING:
        return
    opening = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE)
    closing = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END)
    prefixes = (TokenType.NOT, TokenType.DASH, TokenType.PLUS, TokenType.TILDE)
    depth = run = 0
    for token in tokens:
        kind = token.token_type
        run = run + 1 if kind in prefixes else 0
        if kind in opening:
            depth += 1
        elif kind in closing:
            depth = max(depth - 1, 0)
        if depth + run > MAX_NESTING:
            line = piece.line + token.line - 1
            raise InputError(
                f"nested more than {MAX_NESTING} deep, which is the limit.", line, fragment_of(piece, line)
            )
