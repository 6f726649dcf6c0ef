"""Removes the procedural parts of a SQL statement, so that the parser can read the rest. Lines are kept."""

import re

from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.routines.blocks import Sql, Target
from provgraph.readers.sql.routines.syntax.tokens import Token, Tokens

Edit = tuple[int, int, str]

ATTRIBUTES = ("found", "notfound", "rowcount", "isopen", "bulk_rowcount", "bulk_exceptions")
_MAY_ASSIGN = re.compile(r"\binto\b|@\w+\s*[-+*/|&^:]?=", re.IGNORECASE)
_MAY_NEED_EDITS = re.compile(r"%\s*[a-z]|:\w+\s*\.|\bcurrent\s+of\b|\bvalues\s*[^\s(]|\.\s*\*", re.IGNORECASE)
_MAX_REPEATED = 2_000  # characters of an item that later items use


def edited(piece: Piece, edits: list[Edit]) -> Piece:
    """Return the piece with the edits applied, keeping its line breaks."""
    parts: list[str] = []
    position = 0
    for start, end, new in sorted(edits):
        parts += (piece.text[position:start], new, "\n" * piece.text.count("\n", start, end))
        position = max(end, position)
    return piece._replace(text="".join([*parts, piece.text[position:]]))


def target(tokens: Tokens) -> Target:
    """Consume the target of an assignment, such as `x`, `r.field` or `list(i)`."""
    tokens.accept(":")
    path = list(tokens.path())
    keys = []
    while tokens.word in ("(", "["):
        closing = ")" if tokens.take().word == "(" else "]"
        keys.append(tokens.until(("]",)))
        tokens.expect(closing)
        if tokens.accept("."):
            path += tokens.path()
    return Target(tuple(path), bool(keys), tuple(keys))


def targets(tokens: Tokens) -> list[Target]:
    """Consume a list of assignment targets."""
    variables = [target(tokens)]
    while tokens.accept(","):
        variables.append(target(tokens))
    return variables


def with_variables(piece: Piece, rules: Rules, in_block: bool) -> Sql:
    """Return the statement without its `INTO x, y` or `@x =`, together with those variables."""
    signs, has_into = rules.syntax.select_assigns_with, rules.syntax.select_into_variables
    opening = piece.text[:6].lower()
    reads = opening.startswith(("sel", "with", "("))
    returns = in_block and has_into and "return" in piece.text.lower()
    if not ((reads or returns) and (in_block or signs) and _MAY_ASSIGN.search(piece.text)):
        return Sql(piece)
    tokens = Tokens.of(piece, rules)
    if signs and (statement := _assigning_items(piece, tokens, signs)):
        return statement
    tokens.seek(0)
    while has_into and not tokens.stopped:
        tokens.until(("into", "bulk", "insert", "merge", "returning", "return"))
        start = tokens.next.start
        if tokens.word in ("into", "bulk") and reads:
            bulk = bool(tokens.accept("bulk collect"))
            if tokens.accept("into") and tokens.word not in ("temp", "temporary", "table", "outfile", "dumpfile"):
                tokens.accept("strict")
                into = targets(tokens)
                return Sql(edited(piece, [(start, tokens.previous.end, " ")]), into, bulk)
        elif tokens.word == "return":  # Oracle's short form
            piece = piece._replace(text=f"{piece.text[:start]}RETURNING{piece.text[start + 6 :]}")
            return with_variables(piece, rules, in_block)
        reads = tokens.take().word == "returning"
    return Sql(piece)


def _assigning_items(piece: Piece, tokens: Tokens, signs: tuple[str, ...]) -> Sql | None:
    """Return `SELECT @x = a, @y = b` as a query with targets, or None if not every item assigns."""
    tokens.until(("select", "insert", "update", "delete", "merge"))
    if not tokens.accept("select"):
        return None
    tokens.accept("distinct", "all")
    if tokens.accept("top"):
        _ = tokens.listed() or tokens.take()
        tokens.accept("percent")
        tokens.accept("with ties")
    into, edits = [], []
    assigned: dict[str, str] = {}
    while tokens.word.startswith("@") and tokens.peek().word in signs:
        start = tokens.next.start
        into.append(Target((tokens.identifier(),)))
        sign = tokens.take()
        plain = sign.word in ("=", ":=")
        edits.append((start, sign.end, " ") if plain else (sign.start, sign.end, sign.word[0]))
        value = tokens.until((",", "from"))
        # The items are assigned from left to right, so a variable stands for what an earlier one gave it.
        words = Tokens.of(value, tokens.source.rules) if assigned else ()
        uses = [(word.start, word.end, assigned[word.word]) for word in words if word.word in assigned]
        edits += ((value.start + first, value.start + last, text) for first, last, text in uses)
        name, text = into[-1].path[0].name, edited(value, uses).text.replace("\n", " ")
        if "--" not in text and len(text) < _MAX_REPEATED and tokens.word == ",":
            assigned[name.lower()] = f"({text})" if plain else f"({name} + ({text}))"
        if not tokens.accept(","):
            return Sql(edited(piece, edits), into)
    return None


def parsable(piece: Piece, rules: Rules) -> Piece:
    """Rewrite `:new.x`, `c%FOUND`, `CURRENT OF c` and `VALUES record` as plain SQL with the same lineage."""
    if not _MAY_NEED_EDITS.search(piece.text):
        return piece
    tokens = list(Tokens.of(piece, rules))
    padded = [*tokens, *[Token("end", "", len(piece.text), len(piece.text))] * 4]
    has_records = rules.syntax.record_expressions
    edits: list[Edit] = []
    for index, token in enumerate(tokens):
        first, second = padded[index + 1], padded[index + 2]
        if token.word == ":" and has_records and second.word == ".":
            edits.append((token.start, token.end, ""))
        elif token.word == "%" and has_records and first.word in ATTRIBUTES:
            edits.append((token.start, first.end, f".{first.word}"))
        elif token.word == "current" and first.word == "of":
            end = second.end if second.word == "global" else first.end
            edits.append((token.start, end, "1 = cursor_position__("))
            last = padded[index + 3] if second.word == "global" else second
            edits.append((last.end, last.end, ")"))
        elif token.word == "values" and tokens[0].word in ("insert", "merge"):
            edits += _whole_row(piece, token, rules, merges=tokens[0].word == "merge")
    return edited(piece, edits)


def _whole_row(piece: Piece, values: Token, rules: Rules, merges: bool) -> list[Edit]:
    """Return the edits that turn `VALUES record` or `VALUES (record.*)` into a query."""
    tokens = Tokens.of(piece, rules)
    tokens.seek(values.end)
    start = tokens.next.start
    if rules.syntax.record_expressions and tokens.next.kind == "word" and not merges:
        target(tokens)
        end = tokens.previous.end
        return [(values.start, start, "SELECT ("), (end, end, ").* FROM dual ")]
    if tokens.word != "(" or merges or not any(item.text.endswith("*") for item in tokens.listed()):
        return []
    end = tokens.previous.end
    return [] if tokens.word == "," else [(values.start, start + 1, "SELECT "), (end - 1, end, " ")]
