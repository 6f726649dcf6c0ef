"""Reads the expression languages of ETL and BI tools, to find which fields land in a value and which decide it.

Precedence changes neither, so operators are only checked. Calls, brackets and `a ? b : c` are followed.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from provgraph.model.errors import InputError
from provgraph.model.lineage import COPY, MASKED
from provgraph.readers.etl.findings import Findings
from provgraph.readers.flow.nodes import (
    EXPRESSION,
    Node,
    Origin,
    chosen,
    computed,
    condition,
    opaque,
)
from provgraph.readers.secrets import masked_text

MAX_DEPTH = 150


Function = Callable[[list[Node]], Node]


def plain(arguments: list[Node]) -> Node:
    """Return a value that is computed from all its arguments."""
    return computed(arguments)


def masking(arguments: list[Node]) -> Node:
    """Return a hash or an encryption of the arguments."""
    return computed(arguments, effect=MASKED)


def either(arguments: list[Node]) -> Node:
    """Return the first argument that is not null."""
    return chosen(arguments)


def branching(arguments: list[Node]) -> Node:
    """Return the value of IF(condition, then, else), or of a longer chain of conditions and results."""
    tests = arguments[:-1:2]
    return chosen([argument for argument in arguments if argument not in tests], tests)


def decoding(arguments: list[Node]) -> Node:
    """Return the value of DECODE(value, match, result, ..., default)."""
    tests = [*arguments[:1], *arguments[1:-1:2]]
    return chosen([argument for argument in arguments if argument not in tests], tests)


def choosing(arguments: list[Node]) -> Node:
    """Return the value of CHOOSE(position, value, ...)."""
    return chosen(arguments[1:], arguments[:1])


def functions(how: Function, names: str) -> dict[str, Function]:
    """Return a table that gives each of the space-separated names the same function."""
    return dict.fromkeys(names.lower().split(), how)


@dataclass(frozen=True, slots=True)
class Language:
    """An expression language.

    `tokens` has some of the groups skip, literal, name, prefix, infix and postfix, and mark for `( ) , ; ? :`.
    """

    tokens: re.Pattern[str]
    functions: Mapping[str, Function]  # by name in lower case; a method's starts with a dot


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


@dataclass(slots=True)
class Names:
    """Resolves the names and the calls of an expression.

    Each function returns None for a word that it does not know.
    """

    value: Callable[[str], Node | None]
    call: Callable[[str, list[Node]], Node | None] = lambda name, arguments: None
    everything: Callable[[], list[Node]] = field(default=list)  # the step's inputs, which an unknown name may hide


def evaluate(language: Language, names: Names, origin: Origin, findings: Findings, text: str | None = None) -> Node:
    """Return the value of an expression, and report any fault in it.

    It is `origin.text`, or `text` if the tool keeps another form for itself.
    """
    parser = _ExpressionParser(language, names, origin, findings, origin.text if text is None else text)
    try:
        value = parser.parse()
    except InputError as error:
        findings.report(origin.line, f"{origin.scope}: {error}", parser.shown(), "syntax-error")
        named = [names.value(token.text) for token in parser.tokens if token.kind == "name"]
        value = opaque([node for node in named if node] or names.everything())
    shown = origin._replace(text=parser.shown())
    if origin.role == EXPRESSION:
        return (chosen if value.effect == COPY else computed)([value], [], shown)
    return condition([value], shown)


class _ExpressionParser:
    def __init__(self, language: Language, names: Names, origin: Origin, findings: Findings, text: str) -> None:
        self._language = language
        self._names = names
        self._origin = origin
        self._findings = findings
        self._text = text
        self._at = 0
        self.tokens: list[_Token] = []
        self._comments: list[tuple[int, int]] = []

    def shown(self) -> str:
        """Return the expression on one line, without comments or encryption keys."""
        text = self._origin.text
        for start, end in reversed(self._comments) if text == self._text else ():
            text = f"{text[:start]} {text[end:]}"
        return masked_text(re.sub(r"\s*\n\s*", " ", text).strip())

    def parse(self) -> Node:
        position = 0
        while position < len(self._text):
            match = self._language.tokens.match(self._text, position)
            kind, end = (str(match.lastgroup), match.end()) if match else ("stray", position + 1)
            if kind != "skip":
                self.tokens.append(_Token(kind, self._text[position:end], position))
            elif not self._text[position:end].isspace():
                self._comments.append((position, end))
            position = end
        value = self._expression(0) if self.tokens else Node()
        if self._at < len(self.tokens):
            raise self._unexpected()
        return value

    def _next(self) -> _Token:
        return self.tokens[self._at] if self._at < len(self.tokens) else _Token("end", "", len(self._text))

    def _take(self, *marks: str) -> bool:
        taken = self._next().kind == "mark" and self._next().text in marks
        self._at += taken
        return taken

    def _unexpected(self) -> InputError:
        token = self._next()
        place = "a constant" if token.kind == "literal" else f'"{token.text[:40]}"' if token.text else "its end"
        return InputError(f"the expression cannot be parsed at {place}, character {token.start + 1}.")

    def _expression(self, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise InputError(f"the expression is nested more than {MAX_DEPTH} deep, which is the limit.")
        operands = [self._operand(depth)]
        while self._next().kind == "infix":
            self._at += 1
            operands.append(self._operand(depth))
        value = operands[0] if len(operands) == 1 else computed(operands)
        if not self._take("?"):
            return value
        first = self._expression(depth + 1)
        if not self._take(":"):
            raise self._unexpected()
        return chosen([first, self._expression(depth + 1)], [value])

    def _operand(self, depth: int) -> Node:
        start = self._at
        while self._next().kind == "prefix" or (self._next().kind == "infix" and self._next().text in ("+", "-")):
            self._at += 1
        changed, token = self._at > start, self._next()
        if self._take("("):
            values = self._arguments(depth)
            value = values[0] if len(values) == 1 else computed(values)
        elif token.kind in ("literal", "name"):
            self._at += 1
            if self._take("("):
                value = self._call(token.text, self._arguments(depth))
            else:
                value = Node() if token.kind == "literal" else self._value(token.text)
        else:
            raise self._unexpected()
        while (token := self._next()).kind == "postfix":
            self._at += 1
            value = self._call(token.text, [value, *self._arguments(depth)]) if self._take("(") else computed([value])
        return computed([value]) if changed else value

    def _arguments(self, depth: int) -> list[Node]:
        values: list[Node] = []
        while not self._take(")"):
            if values and not self._take(",", ";"):
                raise self._unexpected()
            empty = self._next().kind == "mark" and self._next().text in ",;)"
            values.append(Node([Node() if empty else self._expression(depth + 1)]))
        return values

    def _value(self, name: str) -> Node:
        value = self._names.value(name)
        return value or self._unknown(f'"{name}" is not one of its fields', self._names.everything())

    def _call(self, name: str, arguments: list[Node]) -> Node:
        function = self._language.functions.get(name.lower())
        value = self._names.call(name, arguments) or (function(arguments) if function else None)
        return value or self._unknown(f"the function {name.lstrip('.')} is not known", arguments)

    def _unknown(self, what: str, inputs: list[Node]) -> Node:
        origin = self._origin
        subject = origin.name or f"its {origin.role}"
        message = f"{origin.scope}: {what}, so {subject} is traced by dataset only."
        self._findings.report(origin.line, message, self.shown())
        return opaque(inputs)
