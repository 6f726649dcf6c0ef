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

MAX_DEPTH = 40
MAX_CHARACTERS = 4 * 2**20  # that the macros of one file may write in all
_NOTHING = "\1"  # what a macro that gives nothing leaves, so that a comma beside it can go too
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
_LONE_COMMA = re.compile(rf"{_NOTHING}(\s*),|,((?:\s|--[^\n]*)*){_NOTHING}(?![\s{_NOTHING}]*,)")


def literal(value: Any) -> str:
    """Return a variable's value as SQL."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else json.dumps(value)


class Macros:
    """`guess` is what a condition that cannot be worked out is taken to be. `guessed` says that there was one."""

    def __init__(self, values: Mapping[str, str], columns_of: Callable[[str], list[str] | None], guess: bool) -> None:
        self.values = dict(values)
        self.unfilled: set[str] = set()
        self.guessed = False
        self.columns_of = columns_of
        self._guess = guess
        self._depth = self._written = 0

    def expanded(self, text: str) -> str:
        """Raises `InputError` with a line that counts from the start of the text."""
        text = _JOIN_KIND.sub(lambda kind: "\n" * kind[0].count("\n"), self._expanded(text))
        while _NOTHING in text and text != (text := _LONE_COMMA.sub(lambda found: found[1] or found[2] or "", text)):
            pass
        return text.replace(_NOTHING, "")

    def _expanded(self, text: str) -> str:
        parts, position = [], 0
        while found := _USE.search(text, position):
            parts.append(text[position : found.start()])
            try:
                replacement, position = self._replaced(found)
            except InputError as error:
                raise InputError(str(error), line_at(text, found.start())) from None
            if replacement != found[0]:
                lost = text.count("\n", found.start(), position)
                replacement = uncommented(replacement).replace("\n", " ") + "\n" * lost
            parts.append(replacement)
        return "".join(parts) + text[position:]

    def _nested(self, text: str) -> str:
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
        return self._nested(text).replace(_NOTHING, "").strip()

    def _replaced(self, found: re.Match[str]) -> tuple[str, int]:
        text, end = found.string, found.end()
        if embedding := found["template"] or found["quoted"]:
            return _EMBEDDED.sub(self._embedded, embedding), end
        if not (name := found["name"] or found["braced"]):
            return found[0], end
        if found["name"] and text[end : end + 1] == "(":
            close = closing(text, end)
            if name.lower() in _CLAUSES:
                return self._clause(name, text, end, close)
            return self._called(name, arguments(text[end + 1 : close])), close + 1
        in_name = (
            found["braced"] or re.match(r"[\w.]", text[found.start() - 1 : found.start()]) or text[end : end + 1] == "."
        )
        return self._variable(name, bool(in_name)), end

    def _embedded(self, found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return self._variable(name, True) if found[1] or name.lower() in self.values else found[0]

    def _variable(self, name: str, in_name: bool) -> str:
        value = self.values.get(name.lower())
        if value is None:
            self.unfilled.add(name)
            return f"${{{name}}}"
        if value.lower() == f"@{name.lower()}":  # a variable of SQL itself
            return value
        return unquoted(self.value(value)) if in_name else self._nested(value)

    def _clause(self, name: str, text: str, opening: int, close: int) -> tuple[str, int]:
        if self.holds(text[opening + 1 : close]):
            return name.replace("_", " ").upper() + " ", close + 1
        position = close + 1
        while (mark := _CLAUSE_END.search(text, position)) and mark["end"] is None:
            position = closing(text, mark.start()) + 1 if mark["opening"] else mark.end()
        return _NOTHING + " ", mark.start() if mark else len(text)

    def holds(self, condition: str) -> bool:
        value = self._evaluated(condition).lower()
        if value in ("true", "false", "null") or value.isdigit():
            return value not in ("false", "null", "0")
        self.guessed = True
        return self._guess

    def _evaluated(self, text: str) -> str:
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
        if not (found := _LAMBDA.fullmatch(function)):
            return f"{function.partition('(')[0]}({', '.join(values)})"
        bound = dict(zip(re.findall(r"\w+", found[1].lower()), values, strict=False))

        def argument(word: re.Match[str]) -> str:
            if word["template"]:
                return _EMBEDDED.sub(lambda one: unquoted(bound.get((one[1] or one[2]).lower(), one[0])), word[0])
            value = bound.get((word["braced"] or word["marked"] or word["bare"] or "").lower())
            before = word.string[: word.start()]
            in_name = word["braced"] or re.search(r"(?i)(?:[\w.]|\bas\s+)\Z", before[-20:])
            return word[0] if value is None else unquoted(value) if in_name else value

        words = rf"(?P<template>@(?:{STRING})|{QUOTED})|{STRING}|@\{{(?P<braced>\w+)\}}|@(?P<marked>\w+)|(?P<bare>\w+)"
        return re.sub(words, argument, found[2].strip(), flags=re.DOTALL)

    def _called(self, name: str, given: list[str]) -> str:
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
                    return self._over(name.lower(), items(values[0]) if len(values) == 1 else values, function)
                return _unknown(name, [])
            case defined, _ if _LAMBDA.fullmatch(self.values.get(defined, "")):
                return self._nested(f"({self._applied(self.values[defined], given)})")
        values = [self.value(one) for one in given]
        built_in = operators.expansion(name.lower(), values, self.columns_of, self.holds)
        return _unknown(name, values) if built_in is None else built_in or _NOTHING

    def _over(self, name: str, values: list[str], function: str) -> str:
        if name == "filter":
            return f"[{', '.join(one for one in values if self.holds(self._applied(function, [one])))}]"
        if name == "each":
            unpacks = "," in function.partition("->")[0]
            results = (self.value(self._applied(function, items(one) if unpacks else [one])) for one in values)
            return ", ".join(filter(None, results)) or _NOTHING
        result = values[0] if values else _NOTHING
        for value in values[1:]:
            result = self.value(self._applied(function, [result, value]))
        return result


def _swapped(tree: exp.Expr, old: exp.Expr, new: exp.Expr) -> exp.Expr:
    old.replace(new)
    return new if old is tree else tree


def _unknown(name: str, given: list[str]) -> str:
    """Return the call as one of Jinja's, whose unknown macros are reported and let their arguments flow on."""
    texts = (item for one in given for item in items(re.sub(r"\A\w+\s*:=", "", one)))
    return f"{{{{ {name}({', '.join(json.dumps(text) for text in texts)}) }}}}"
