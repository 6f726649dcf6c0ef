"""Expands SQLMesh's `@` variables and macros, and keeps every line where it is. No Python macro is run."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.simplify import simplify

from provgraph.model.errors import InputError
from provgraph.readers.projects.sqlmesh import operators
from provgraph.readers.projects.sqlmesh.syntax import (
    COMMENT,
    QUOTED,
    STRING,
    arguments,
    closing,
    items,
    line_at,
    uncommented,
    unquoted,
)
from provgraph.readers.sql import lexer

MAX_DEPTH = 40
MAX_CHARACTERS = 4 * 2**20  # of the total output of one file's macros
_NOTHING = "\1"  # marks an empty expansion, so that a comma next to it can be removed
_USE = re.compile(
    rf"{COMMENT}|@(?P<template>{STRING})|{STRING}|(?P<quoted>{QUOTED})|@@\w+|@\{{(?P<braced>\w+)\}}|@(?P<name>[^\W\d]\w*)",
    re.DOTALL,
)
_EMBEDDED = re.compile(r"@\{(\w+)\}|@(\w+)")
_LAMBDA = re.compile(r"\(?\s*(\w+(?:\s*,\s*\w+)*)\s*\)?\s*->(?!>)(.*)", re.DOTALL)
_CLAUSES = {"with", "join", "where", "group_by", "having", "order_by", "limit"}
_CLAUSE_END = re.compile(
    rf"{COMMENT}|{STRING}|{QUOTED}|(?P<opening>\()|(?P<end>[);]|\Z|(?<![\w.])@?(?:select|where|group[\s_]+by|having|qualify"
    r"|window|order[\s_]+by|limit|union|intersect|except|(?:(?:left|right|full|inner|cross|outer)\s+)*@?join)\b)",
    re.DOTALL | re.IGNORECASE,
)
_JOIN_KIND = re.compile(rf"(?:\b(?:left|right|full|inner|cross|outer)\s+)+(?={_NOTHING})", re.IGNORECASE)
_LONE_COMMA = re.compile(rf"{_NOTHING}(\s*),|,((?:\s|{lexer.LINE_COMMENT})*){_NOTHING}(?![\s{_NOTHING}]*,)")


def literal(value: Any) -> str:
    """Return a variable's value as SQL."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else json.dumps(value)


class Macros:
    """Expands the macros of one model.

    `guess` is the value of any condition that cannot be evaluated, and `guessed` says whether there was one.
    """

    def __init__(self, values: Mapping[str, str], columns_of: Callable[[str], list[str] | None], guess: bool) -> None:
        self.values = dict(values)
        self.unfilled: set[str] = set()
        self.guessed = False
        self.columns_of = columns_of
        self._guess = guess
        self._depth = self._written = 0

    def expanded(self, text: str) -> str:
        """Return the text with its macros expanded. An `InputError`'s line counts from the start of the text."""
        text = _JOIN_KIND.sub(lambda kind: "\n" * kind[0].count("\n"), self._expanded(text))
        while _NOTHING in text and text != (text := _LONE_COMMA.sub(lambda match: match[1] or match[2] or "", text)):
            pass
        return text.replace(_NOTHING, "")

    def _expanded(self, text: str) -> str:
        parts, position = [], 0
        while match := _USE.search(text, position):
            parts.append(text[position : match.start()])
            try:
                replacement, position = self._replaced(match)
            except InputError as error:
                raise InputError(str(error), line_at(text, match.start())) from None
            if replacement != match[0]:
                lost = text.count("\n", match.start(), position)
                replacement = uncommented(replacement).replace("\n", " ") + "\n" * lost
            parts.append(replacement)
        return "".join(parts) + text[position:]

    def _nested(self, text: str) -> str:
        """Expand the result or the argument of a macro, within the limits on depth and size."""
        self._depth += 1
        self._written += len(text) + 100
        if self._depth > MAX_DEPTH or self._written > MAX_CHARACTERS:
            limits = f"{MAX_DEPTH} deep, or write more than {MAX_CHARACTERS:,} characters"
            raise InputError(f"its macros call each other more than {limits}, which is the limit.")
        try:
            return self._expanded(text)
        finally:
            self._depth -= 1

    def value(self, text: str) -> str:
        """Expand a text that is used as a value."""
        return self._nested(text).replace(_NOTHING, "").strip()

    def _replaced(self, match: re.Match[str]) -> tuple[str, int]:
        """Return the replacement for a match, and the position after the text that it replaces."""
        text, end = match.string, match.end()
        if embedding := match["template"] or match["quoted"]:
            return _EMBEDDED.sub(self._embedded, embedding), end
        if not (name := match["name"] or match["braced"]):
            return match[0], end
        if match["name"] and text[end : end + 1] == "(":
            close = closing(text, end)
            if name.lower() in _CLAUSES:
                return self._clause(name, text, end, close)
            return self._called(name, arguments(text[end + 1 : close])), close + 1
        in_name = (
            match["braced"] or re.match(r"[\w.]", text[match.start() - 1 : match.start()]) or text[end : end + 1] == "."
        )
        return self._variable(name, bool(in_name)), end

    def _embedded(self, match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return self._variable(name, True) if match[1] or name.lower() in self.values else match[0]

    def _variable(self, name: str, in_name: bool) -> str:
        value = self.values.get(name.lower())
        if value is None:
            self.unfilled.add(name)
            return f"${{{name}}}"
        if value.lower() == f"@{name.lower()}":  # a variable of SQL itself
            return value
        return unquoted(self.value(value)) if in_name else self._nested(value)

    def _clause(self, name: str, text: str, opening: int, close: int) -> tuple[str, int]:
        """Expand a clause macro such as `@WHERE(condition)`. If the condition is false, the whole clause is removed."""
        if self.holds(text[opening + 1 : close]):
            return name.replace("_", " ").upper() + " ", close + 1
        position = close + 1
        while (mark := _CLAUSE_END.search(text, position)) and mark["end"] is None:
            position = closing(text, mark.start()) + 1 if mark["opening"] else mark.end()
        return _NOTHING + " ", mark.start() if mark else len(text)

    def holds(self, condition: str) -> bool:
        """Evaluate a condition, or return the guess if that is not possible."""
        value = self._evaluated(condition).lower()
        if value in ("true", "false", "null") or value.isdigit():
            return value not in ("false", "null", "0")
        self.guessed = True
        return self._guess

    def _evaluated(self, text: str) -> str:
        """Return the value of a constant expression, or else its expanded text."""
        text = self.value(text)
        try:
            tree = parse_one(text.replace("==", "="), dialect="duckdb")
            for test in list(tree.find_all(exp.In)):
                if test.expressions:
                    tree = _swapped(tree, test, exp.paren(exp.or_(*map(test.this.eq, test.expressions))))
            return text if tree.find(exp.Column) else simplify(tree).sql("duckdb")
        except (SqlglotError, RecursionError, ArithmeticError):
            return text

    def _applied(self, function: str, values: list[str]) -> str:
        """Return the body of a lambda with values in place of its parameters. Any other text is a macro's name."""
        if not (match := _LAMBDA.fullmatch(function)):
            return f"{function.partition('(')[0]}({', '.join(values)})"
        bound = dict(zip(re.findall(r"\w+", match[1].lower()), values, strict=False))

        def argument(word: re.Match[str]) -> str:
            if word["template"]:
                return _EMBEDDED.sub(
                    lambda match: unquoted(bound.get((match[1] or match[2]).lower(), match[0])), word[0]
                )
            value = bound.get((word["braced"] or word["marked"] or word["bare"] or "").lower())
            before = word.string[: word.start()]
            in_name = word["braced"] or re.search(r"(?i)(?:[\w.]|\bas\s+)\Z", before[-20:])
            return word[0] if value is None else unquoted(value) if in_name else value

        words = rf"(?P<template>@(?:{STRING})|{QUOTED})|{STRING}|@\{{(?P<braced>\w+)\}}|@(?P<marked>\w+)|(?P<bare>\w+)"
        return re.sub(words, argument, match[2].strip(), flags=re.DOTALL)

    def _called(self, name: str, given: list[str]) -> str:
        """Return the expansion of a macro call."""
        match name.lower(), given:
            case "def", [variable, value]:
                self.values[variable.lower()] = value if _LAMBDA.fullmatch(value) else self.value(value)
                return ""
            case "if", [condition, *branches] if branches:
                return self._nested([*branches, _NOTHING][not self.holds(condition)])
            case "var", [variable, *default]:
                key = unquoted(variable)
                return (
                    self._nested(default[0])
                    if default and key.lower() not in self.values
                    else self._variable(key, False)
                )
            case "eval", [expression]:
                return self._evaluated(expression)
            case "sql", [text]:
                return self._nested(unquoted(self.value(text)))
            case "each" | "filter" | "reduce", [*lists, function] if lists:
                listed = ", ".join(map(self.value, lists))
                if not listed.startswith(("${", "{{")):  # a list that is not known
                    values = arguments(listed)
                    return self._apply_to_list(name.lower(), items(values[0]) if len(values) == 1 else values, function)
                return _unknown_call(name, [])
            case defined, _ if _LAMBDA.fullmatch(self.values.get(defined, "")):
                return self._nested(f"({self._applied(self.values[defined], given)})")
        values = [self.value(argument) for argument in given]
        built_in = operators.expansion(name.lower(), values, self.columns_of, self.holds)
        return _unknown_call(name, values) if built_in is None else built_in or _NOTHING

    def _apply_to_list(self, name: str, values: list[str], function: str) -> str:
        """Apply `@EACH`, `@FILTER` or `@REDUCE` to a list."""
        if name == "filter":
            return f"[{', '.join(value for value in values if self.holds(self._applied(function, [value])))}]"
        if name == "each":
            unpacks = "," in function.partition("->")[0]
            results = (self.value(self._applied(function, items(value) if unpacks else [value])) for value in values)
            return ", ".join(filter(None, results)) or _NOTHING
        result = values[0] if values else _NOTHING
        for value in values[1:]:
            result = self.value(self._applied(function, [result, value]))
        return result


def _swapped(tree: exp.Expr, old: exp.Expr, new: exp.Expr) -> exp.Expr:
    old.replace(new)
    return new if old is tree else tree


def _unknown_call(name: str, given: list[str]) -> str:
    """Return the call in Jinja's syntax, so that it is reported as an unknown macro and its arguments keep lineage."""
    texts = (item for argument in given for item in items(re.sub(r"\A\w+\s*:=", "", argument)))
    return f"{{{{ {name}({', '.join(json.dumps(text) for text in texts)}) }}}}"
