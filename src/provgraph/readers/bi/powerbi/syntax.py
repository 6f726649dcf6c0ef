"""The base of the parsers of M and DAX. Precedence does not change lineage, so operators make flat lists."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Set
from typing import NamedTuple

from provgraph.model.errors import InputError

MAX_DEPTH = 100


class Term(NamedTuple):
    kind: str
    text: str = ""  # a name, a string's content, or the operators between the parts
    parts: tuple["Term", ...] = ()
    start: int = 0
    end: int = 0

    def walk(self) -> Iterator["Term"]:
        pending = [self]
        while pending:
            yield (term := pending.pop())
            pending += term.parts


class Token(NamedTuple):
    kind: str
    text: str
    start: int


class Parser(ABC):
    TOKENS: re.Pattern[str]  # its group `skip` is left out, and `comment` too
    INFIX: Set[str]
    PREFIX: Set[str]

    def __init__(self, text: str) -> None:
        self.text = text
        tokens = [Token(str(match.lastgroup), match[0], match.start()) for match in self.TOKENS.finditer(text)]
        self.tokens = [token for token in tokens if token.kind not in ("skip", "comment")]
        self._at = 0
        self._depth = 0

    def whole(self) -> Term:
        term = self.expression()
        if self.next().kind != "end":
            raise self.unexpected()
        return term

    def shown(self, term: Term) -> str:
        """Return a term's text on one line, without comments."""
        pieces = self.TOKENS.finditer(self.text, term.start, term.end)
        return re.sub(
            "\0+", " ", "".join("\0" if piece.lastgroup in ("skip", "comment") else piece[0] for piece in pieces)
        )

    @abstractmethod
    def operand(self) -> Term: ...

    def word(self, token: Token) -> str:
        """Return a token as it is compared with keywords and operators."""
        return token.text

    def next(self, ahead: int = 0) -> Token:
        at = self._at + ahead
        return self.tokens[at] if at < len(self.tokens) else Token("end", "", len(self.text))

    def advance(self) -> Token:
        if self.next().kind == "end":
            raise self.unexpected()
        self._at += 1
        return self.tokens[self._at - 1]

    def sees(self, *words: str) -> bool:
        return self.word(self.next()) in words

    def take(self, *words: str) -> bool:
        taken = self.sees(*words)
        self._at += taken
        return taken

    def expect(self, word: str) -> None:
        if not self.take(word):
            raise self.unexpected()

    def unexpected(self) -> InputError:
        token = self.next()
        place = "a string" if token.kind == "string" else f'"{token.text[:40]}"' if token.text else "its end"
        return InputError(
            f"it cannot be parsed at {place}, on its line {self.text.count(chr(10), 0, token.start) + 1}."
        )

    def term(self, kind: str, start: int, text: str = "", *parts: Term) -> Term:
        """Return a term that ends with the last token taken."""
        last = self.tokens[self._at - 1] if self._at else Token("", "", 0)
        return Term(kind, text, parts, start, last.start + len(last.text))

    def expression(self) -> Term:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise InputError(f"it is nested more than {MAX_DEPTH} deep, which is the limit.")
        start, operators, operands = self.next().start, [], []
        while True:
            while self.sees(*self.PREFIX):
                operators.append(self.word(self.advance()))
            operands.append(self.operand())
            if not self.sees(*self.INFIX):
                break
            operators.append(self.word(self.advance()))
        self._depth -= 1
        return self.term("operation", start, " ".join(operators), *operands) if operators else operands[0]
