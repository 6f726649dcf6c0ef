"""Works out the text of a string expression, as far as constants make it."""

import re
from collections.abc import Callable, Iterable
from itertools import product
from math import prod

from sqlglot import exp

from provgraph.readers.flow.nodes import Node
from provgraph.readers.sql.query import expressions
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.routines.values import MAX_TEXTS, Choice, Form, Hole, Value, Written

MAX_PARTS = 2_000
MAX_LENGTH = 1_000_000
_STRINGS = (exp.National, exp.RawString, exp.Heredoc, exp.ByteString, exp.UnicodeString)
_AS_LITERAL = ("quote_literal", "quote_nullable", "quote", "enquote_literal")
_AS_NAME = ("quotename", "quote_ident", "enquote_name")
_UNCHANGED = ("simple_sql_name", "sql_object_name", "qualified_sql_name", "schema_name")
_SPECIFIER = re.compile(r"%(?:(\d+)\$)?-?\d*([sILdtT%])")

Forms = tuple[Form, ...]
Lookup = Callable[[exp.Expr, Scope], Value | None]  # returns the value of a plain variable


class _TooManyError(Exception):
    pass


def texts_of(syntax: exp.Expr, scope: Scope, lookup: Lookup) -> Forms | None:
    """Return each form that the string may take, or None if no constant is part of it or there are too many."""
    if isinstance(syntax, exp.Null):
        return ()
    if not isinstance(syntax, exp.Literal) and not _may_hold_text(syntax, scope, lookup):
        return None
    try:
        return _Folder(scope, lookup).forms(syntax)
    except _TooManyError:
        return None


def _may_hold_text(syntax: exp.Expr, scope: Scope, lookup: Lookup) -> bool:
    for part in syntax.walk(prune=lambda node: isinstance(node, exp.Query)):
        if part.is_string or isinstance(part, _STRINGS) or _character(part):
            return True
        texts = (
            held.texts or () if isinstance(part, exp.Parameter | exp.Column) and (held := lookup(part, scope)) else ()
        )
        if any(isinstance(piece, Written) and not piece.text.isdigit() for form in texts for piece in form):
            return True
    return False


def _character(syntax: exp.Expr) -> str:
    """Return the text of `CHAR(10)` and similar calls, or "" for anything else."""
    if isinstance(syntax, exp.Chr) or (isinstance(syntax, exp.Anonymous) and syntax.name.lower() in ("nchar", "nchr")):
        codes = syntax.expressions
        if codes and all(isinstance(code, exp.Literal) and code.is_int and int(code.name) < 128 for code in codes):
            return "".join(chr(int(code.name)) for code in codes)
    return " " if isinstance(syntax, exp.Space) else ""


def constant(form: Form) -> str | None:
    """Return a form's text, or None if a part of it is unknown."""
    if any(isinstance(part, Hole) for part in form):
        return None
    return "".join(part.text for part in form if isinstance(part, Written))


def _concatenated(parts: Iterable[Forms]) -> Forms:
    options = [forms or ((),) for forms in parts]
    if prod(map(len, options)) > MAX_TEXTS:
        raise _TooManyError
    forms = tuple(tuple(part for form in chosen for part in form) for chosen in product(*options))
    for form in forms:
        if len(form) > MAX_PARTS or sum(len(part.text) for part in form if isinstance(part, Written)) > MAX_LENGTH:
            raise _TooManyError
    return forms


class _Folder:
    """Folds the constants of a string expression."""

    def __init__(self, scope: Scope, lookup: Lookup) -> None:
        self.scope = scope
        self.lookup = lookup
        self.statement = scope.context.statement

    def forms(self, syntax: exp.Expr) -> Forms:
        while isinstance(syntax, exp.Paren | exp.Cast | exp.Trim | exp.Lower | exp.Upper | exp.Convert):
            syntax = syntax.expression if isinstance(syntax, exp.Convert) else syntax.this
        if isinstance(syntax, (exp.Literal, *_STRINGS)):
            return ((Written(syntax.name, self._line(syntax)),),)
        if isinstance(syntax, exp.DPipe | exp.Add):
            operands = [self.forms(part) for part in syntax.flatten(unnest=False)]
            numbers = all((constant(form) or "0").isdigit() for forms in operands for form in forms)
            return self._hole(syntax) if numbers and isinstance(syntax, exp.Add) else _concatenated(operands)
        if isinstance(syntax, exp.Concat) and not isinstance(syntax, exp.ConcatWs):
            return _concatenated(map(self.forms, syntax.expressions))
        if isinstance(syntax, exp.ConcatWs):
            separator, *parts = map(self.forms, syntax.expressions)
            return _concatenated([operand for part in parts for operand in (separator, part)][1:])
        if isinstance(syntax, exp.Coalesce):
            return self._first_given(syntax)
        if character := _character(syntax):
            return ((Written(character, 0),),)
        if isinstance(syntax, exp.Format) and self.scope.context.rules.format_takes_template:
            return self._substituted(syntax.this, syntax.expressions, _SPECIFIER)
        if isinstance(syntax, exp.Replace) and (old := self._only_text(syntax.expression)):
            return self._substituted(syntax.this, [syntax.args.get("replacement")], re.compile(re.escape(old)))
        if isinstance(syntax, exp.Case | exp.If):
            return self._chosen(syntax)
        call = syntax.expression if isinstance(syntax, exp.Dot) else syntax
        if isinstance(call, exp.Anonymous) and call.expressions:
            name, first = call.name.lower(), call.expressions[0]
            if name == "formatmessage" and not first.is_int:
                return self._substituted(first, list(call.expressions[1:]), _SPECIFIER)
            if name in _AS_LITERAL or (name == "quotename" and call.expressions[-1].name == "'"):
                return self._hole(first, literal=True)
            if name in (*_AS_NAME, *_UNCHANGED):
                return self._as_name(first) if name in _AS_NAME else self.forms(first)
        held = self.lookup(syntax, self.scope)
        if held is None:
            return self._hole(syntax)
        return held.texts or ((Hole(held.node, label=syntax.name.lower()),),)

    def _line(self, syntax: exp.Expr) -> int:
        """Return the line on which a string starts. sqlglot records the line on which it ends."""
        start = syntax.meta.get("start")
        piece = self.statement.piece
        return 0 if start is None else piece.line + piece.text.count("\n", 0, start)

    def _hole(self, syntax: exp.Expr, literal: bool = False) -> Forms:
        names = {part.name.lower() for part in syntax.find_all(exp.Parameter, exp.Column, exp.Placeholder)}
        return ((Hole(expressions.evaluate(syntax, self.scope), literal, "_".join(sorted(names))),),)

    def _only_text(self, syntax: exp.Expr) -> str | None:
        forms = self.forms(syntax)
        return constant(forms[0]) if len(forms) == 1 else None

    def _as_name(self, syntax: exp.Expr) -> Forms:
        if not (marks := self.scope.context.rules.quoted_name_marks):
            return self.forms(syntax)
        return _concatenated([((Written(marks[0], 0),),), self.forms(syntax), ((Written(marks[1], 0),),)])

    def _first_given(self, syntax: exp.Coalesce) -> Forms:
        """Return the forms of each argument of `ISNULL(@filter, '')`, or one unknown value if any is not text."""
        results: list[Form] = []
        for part in (syntax.this, *syntax.expressions):
            held = self.lookup(part, self.scope)
            results += () if isinstance(part, exp.Null) or (held and held.texts == ()) else self.forms(part)
        written = all(any(isinstance(part, Written) for part in form) for form in results)
        return tuple(results) if results and written else self._hole(syntax)

    def _chosen(self, syntax: exp.Expr) -> Forms:
        branches = syntax.args.get("ifs") or [syntax]
        tests = [part for part in (syntax.args.get("this"), *(branch.this for branch in branches)) if part]
        choice = Choice((Node(control=[expressions.evaluate(test, self.scope) for test in tests]),))
        results = [
            *(branch.args["true"] for branch in branches),
            syntax.args.get("default") or syntax.args.get("false"),
        ]
        return tuple((*form, choice) for result in results if result for form in self.forms(result))

    def _substituted(self, text: exp.Expr, arguments: list[exp.Expr | None], marks: re.Pattern[str]) -> Forms:
        """Return the forms of FORMAT or REPLACE, with the arguments in place of the marks."""
        results: list[Form] = []
        for template in self.forms(text):
            parts: list[Forms] = []
            index = 0
            for part in template:
                if not isinstance(part, Written):
                    parts.append(((part,),))
                    continue
                position, line = 0, part.line
                for mark in marks.finditer(part.text):
                    before = part.text[position : mark.start()]
                    parts.append(((Written(before, line),),))
                    position, line = mark.end(), line and line + before.count("\n")
                    style = mark[2] if marks is _SPECIFIER else "s"
                    index = int(mark[1] or index + (style != "%")) if marks is _SPECIFIER else 1
                    parts.append(self._filled(style, arguments[index - 1] if 0 < index <= len(arguments) else None))
                parts.append(((Written(part.text[position:], line),),))
            results += _concatenated(parts)
        if len(results) > MAX_TEXTS:
            raise _TooManyError
        return tuple(results)

    def _filled(self, style: str, argument: exp.Expr | None) -> Forms:
        if style == "%" or argument is None:
            return ((Written("%" if style == "%" else "", 0),),)
        forms = self._hole(argument, True) if style in "LT" else self._as_name(argument) if style == "I" else None
        forms = forms or self.forms(argument)
        return tuple(
            tuple(part._replace(line=0) if isinstance(part, Written) else part for part in form) for form in forms
        )
