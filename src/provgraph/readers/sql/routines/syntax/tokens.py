"""A cursor over the words of a script, for the block grammars."""

import re
from collections.abc import Container, Iterator
from functools import cache
from typing import NamedTuple

from sqlglot import exp

from provgraph.readers.sql.dialect_syntax import Syntax
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.lexer import TOKEN_START, Piece, SqlText, marks
from provgraph.readers.sql.parse.statement import SqlSyntaxError

MAX_QUOTED_DEPTH = 3
_ENDS = ("end", "batch")


class Token(NamedTuple):
    kind: str  # word, name (quoted), string, number, mark, unclosed, batch or end
    word: str  # a word in lower case, or a mark; nothing for the other kinds
    start: int
    end: int


@cache
def _token_pattern(syntax: Syntax, delimiter: str) -> re.Pattern[str]:
    letter = r"[\w$#@]" if syntax.signs_in_words else r"[\w$]"
    if delimiter != ";":
        letter = rf"(?:(?!{re.escape(delimiter)}){letter})"
    return re.compile(
        rf"{TOKEN_START}(?:{marks(syntax, delimiter)}|(?P<number>\d+(?:\.\d+)?(?!\w))"
        rf"|(?P<word>(?:@@?|##?|\$(?=\w)|\w){letter}*)"
        r"|(?P<mark>:=|::|=>|\.\.|<<|>>|\|\||[<>!]=|<>|[-+*/|&^]=|\S))",
        re.IGNORECASE | re.MULTILINE,
    )


class Tokens:
    """A cursor over a text's tokens. `next` is the token that has not been consumed yet."""

    def __init__(self, source: SqlText) -> None:
        self.source = source
        self.previous = Token("end", "", 0, 0)
        self.next = self.at(0)

    @classmethod
    def of(cls, piece: Piece, rules: Rules) -> "Tokens":
        return cls(SqlText(piece.text, rules, piece.line))

    def at(self, position: int) -> Token:
        """Return the first token at or after a position."""
        source, text = self.source, self.source.text
        pattern = _token_pattern(source.syntax, source.delimiter)
        while match := pattern.search(text, position):
            kind, start, position = match.lastgroup or "", match.start(), match.end()
            if kind in ("word", "mark"):
                return Token(kind, match.group().lower(), start, position)
            if kind == "quote":
                position, closed = source.after_quote(match.group(), position)
                return Token(source.quote_kind(match.group()) if closed else "unclosed", "", start, position)
            if kind == "block":
                if (after := source.after_comment(position)) is None:
                    return Token("unclosed", "", start, len(text))
                position = after
            elif kind != "comment":
                return Token(kind, "", start, position)
        return Token("end", "", len(text), len(text))

    def __iter__(self) -> Iterator[Token]:
        while self.next.kind != "end":
            yield self.take()

    def seek(self, position: int) -> None:
        self.previous = Token("mark", "", position, position)
        self.next = self.at(position)

    def take(self) -> Token:
        self.previous, self.next = self.next, self.at(self.next.end)
        return self.previous

    def peek(self, distance: int = 1) -> Token:
        token = self.next
        for _ in range(distance):
            token = self.at(token.end)
        return token

    @property
    def word(self) -> str:
        return self.next.word

    @property
    def finished(self) -> bool:
        """Whether the text or the batch is over."""
        return self.next.kind in _ENDS

    @property
    def stopped(self) -> bool:
        """Whether the statement is over."""
        return self.next.word == ";" or self.next.kind in _ENDS

    def sees(self, phrase: str) -> bool:
        """Return whether the words of a phrase come next."""
        token = self.next
        first, *rest = phrase.split()
        return token.word == first and all((token := self.at(token.end)).word == word for word in rest)

    def accept(self, *phrases: str) -> str:
        """Consume and return the first of the phrases that comes next, or return ""."""
        for phrase in phrases:
            if self.sees(phrase):
                for _ in phrase.split():
                    self.take()
                return phrase
        return ""

    def expect(self, *phrases: str) -> str:
        """Consume and return one of the phrases, or raise a syntax error."""
        if phrase := self.accept(*phrases):
            return phrase
        raise self.error(f"{' or '.join(phrases).upper()} is expected")

    def error(self, cause: str, at: int | None = None) -> SqlSyntaxError:
        """Return a syntax error at the next token, or at an offset."""
        source, near = self.source, self.spelled(self.next)[:40].strip()
        place = f' near "{near}"' if near and at is None else ""
        at = (self.previous if self.finished else self.next).start if at is None else at
        first = max(source.text.rfind("\n", max(at - 100, 0), at) + 1, at - 100)
        fragment = source.text[first : first + 200].split("\n")[0].strip()
        return SqlSyntaxError(
            f"syntax error{place}: {cause} (read as {source.rules.name}).", source.line_at(at), fragment
        )

    def spelled(self, token: Token) -> str:
        """Return a token as it is written."""
        return self.source.text[token.start : token.end]

    def here(self) -> Piece:
        """Return the first line of the next statement, which represents it in reports."""
        start = self.next.start
        return Piece(self.source.text[start : start + 200].split("\n")[0].rstrip(), self.source.line_at(start), start)

    def since(self, start: int) -> Piece:
        """Return the text from an offset to the last consumed token."""
        return self.source.piece(start, max(self.previous.end, start))

    def rest(self) -> Piece:
        """Consume and return the rest of the text."""
        start = self.next.start
        self.seek(len(self.source.text))
        return self.since(start)

    def identifier(self) -> exp.Identifier:
        if self.next.kind not in ("word", "name"):
            raise self.error("a name is expected")
        token = self.take()
        text = self.spelled(token)
        if token.kind == "name":
            return exp.Identifier(this=text[1:-1].replace(text[-1] * 2, text[-1]), quoted=True)
        return exp.Identifier(this=text, quoted=False)

    def path(self) -> tuple[exp.Identifier, ...]:
        """Consume a dotted name."""
        parts = [self.identifier()]
        while self.word in (".", "..") and self.peek().kind in ("word", "name"):
            if self.take().word == "..":
                parts.append(exp.Identifier(this=self.source.rules.built_in_schema or "", quoted=False))
            parts.append(self.identifier())
        if self.source.syntax.dots_in_quoted_names:
            return tuple(exp.Identifier(this=name, quoted=True) for part in parts for name in part.name.split("."))
        return tuple(parts)

    def until(self, stops: Container[str] = ()) -> Piece:
        """Consume and return the text up to a stop word outside brackets and CASE, or to the statement's end."""
        start = self.next.start
        depth = cases = 0
        while not self.stopped:
            word = self.word
            if depth == 0 and (word == ")" or (not cases and word in stops and self.previous.word != ".")):
                break
            if self.next.kind == "unclosed":
                raise self.error("a quote or comment is not closed", self.next.start)
            depth += (word in ("(", "[")) - (word == ")" or (word == "]" and depth > 0))
            cases += (word == "case") - (word == "end" and cases > 0)
            self.take()
        return self.since(start)

    def listed(self) -> list[Piece]:
        """Consume a list in brackets, if one comes next, and return its items."""
        if not self.accept("("):
            return []
        items = self.items()
        self.expect(")")
        return items

    def items(self, stops: tuple[str, ...] = ()) -> list[Piece]:
        """Consume and return items that are separated by commas."""
        items = [self.until((",", *stops))]
        while self.accept(","):
            items.append(self.until((",", *stops)))
        return [item for item in items if item.text]

    def unquoted(self) -> SqlText:
        """Consume the next string and return its contents as code."""
        if self.source.depth >= MAX_QUOTED_DEPTH:
            raise self.error(f"code is quoted more than {MAX_QUOTED_DEPTH} deep, which is the limit", self.next.start)
        token = self.take()
        text, rules = self.spelled(token), self.source.rules
        if text[0] == "$":
            width = text.index("$", 1) + 1
            inner = text[width:-width]
        elif text[:3] in ("'''", '"""') and rules.syntax.triple_quotes:
            inner = text[3:-3]
        else:
            inner = text[text.index(text[-1]) + 1 : -1].replace("''", "'")
            inner = inner.replace("\\'", "'") if text[0] != "'" or rules.syntax.backslash_quotes else inner
        return SqlText(inner, rules, self.source.line_at(token.start), self.source.depth + 1)
