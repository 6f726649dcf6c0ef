"""Expressions that build structs and arrays or take them apart, so that each field keeps its own lineage."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from sqlglot import exp

from provgraph.readers.sql import expressions, methods, queries, structs
from provgraph.readers.sql.flow import Field, Node, Relation, member, struct
from provgraph.readers.sql.scopes import Alias, Range, Scope

_Parts = Iterable[tuple[exp.Expr | Node | None, bool]]  # each with whether it is control
# Functions that the parser may not know, whose result has the fields of their argument.
_KEEPS_FIELDS = re.compile(
    r"(?:try_)?element_at|(?:array|list)_\w+|\w+_array|(?:first|last|any|collect|arg|m(?:in|ax)_by)\w*|arbitrary|slice"
    r"|shuffle|get|flatten|concat|nvl|(?:safe_)?(?:offset|ordinal)"
)


def result_of(name: str, arguments: list[exp.Expr], scope: Scope) -> _Parts:
    """Any field of an unknown function's result may come from any field of its arguments."""
    values = [expressions.evaluate(part, scope) for part in arguments]
    if not _KEEPS_FIELDS.fullmatch(name):
        for value in values:
            value.structured = False
    return [(value, False) for value in values]


def _dot(syntax: exp.Dot, scope: Scope) -> _Parts:
    if isinstance(syntax.expression, exp.Identifier):
        return [
            (member(expressions.evaluate(syntax.this, scope), scope.context.rules.column(syntax.expression)), False)
        ]
    if isinstance(syntax.expression, exp.Star):
        return [(syntax.this, False)]
    return [(methods.receiver(syntax, scope), False), (syntax.expression, False)]


def _bracket(syntax: exp.Bracket, scope: Scope) -> _Parts:
    keys = syntax.expressions
    if len(keys) == 1 and keys[0].is_string:
        return [(member(expressions.evaluate(syntax.this, scope), scope.context.rules.word(keys[0].name)), False)]
    return [(part, False) for part in syntax.iter_expressions()]


def _comprehension(syntax: exp.Comprehension, scope: Scope) -> _Parts:
    source = syntax.args["iterator"]
    element, inner = expressions.evaluate(source, scope), scope.inner()
    for name in filter(None, (syntax.expression, syntax.args.get("position"))):
        inner.aliases[name.name.lower()] = Alias(element, source)
    test = syntax.args.get("condition")
    return [
        (expressions.evaluate(syntax.this, inner), False),
        (expressions.evaluate(test, inner) if test else None, True),
    ]


def _struct(syntax: exp.Expr, scope: Scope) -> _Parts:
    fields = []
    for position, part in enumerate(syntax.expressions):
        if isinstance(part, exp.PropertyEQ):
            rules, name = scope.context.rules, part.this
            column = rules.word(name.name) if name.is_string else rules.column(name)
            fields.append(Field(column, expressions.evaluate(part.expression, scope)))
            if not isinstance(name, exp.Identifier | exp.Literal):  # a computed key
                return [(side, False) for pair in syntax.expressions for side in pair.iter_expressions()]
        else:
            fields.append(Field(queries.output_column(part, position, scope), expressions.evaluate(part, scope)))
    return [(struct(Relation(fields)), False)]


def _cast(syntax: exp.Cast, scope: Scope) -> _Parts:
    if not syntax.to.args.get("nested"):
        return [(part, False) for part in syntax.iter_expressions()]
    typed = isinstance(syntax.this, exp.Array) and syntax.to.find(exp.ColumnDef)
    values = _elements(syntax.this, scope) if typed else [expressions.evaluate(syntax.this, scope)]
    return [(structs.cast(value, syntax.to, scope.context.rules), False) for value in values]


def _array(syntax: exp.Array, scope: Scope) -> _Parts:
    if len(syntax.expressions) < 2 or not syntax.expressions[0].find(exp.Struct):
        return [(part, False) for part in syntax.iter_expressions()]
    return [(value, False) for value in structs.alike(_elements(syntax, scope), scope.context.rules)]


def _elements(array: exp.Expr, scope: Scope) -> list[Node]:
    """Among structs, `(x, y)` is one too."""
    parts = array.expressions
    return [
        expressions.evaluate(exp.Struct(expressions=p.copy().expressions) if type(p) is exp.Tuple else p, scope)
        for p in parts
    ]


def _zipped(syntax: exp.Expr, scope: Scope) -> _Parts:
    """Spark names the fields after the arrays, or else by their positions."""
    if scope.context.rules.family != "hive":
        return [(part, False) for part in syntax.iter_expressions()]
    names = [part.name if isinstance(part, exp.Column) else str(n) for n, part in enumerate(syntax.expressions)]
    values = (expressions.evaluate(part, scope) for part in syntax.expressions)
    fields = [Field(scope.context.rules.word(name), value) for name, value in zip(names, values, strict=True)]
    return [(struct(Relation(fields)), False)]


def _json_path(syntax: exp.Expr, scope: Scope) -> _Parts:
    path = syntax.expression
    if not isinstance(path, exp.JSONPath) or syntax.expressions or not isinstance(syntax.this, exp.Column):
        return [(part, False) for part in syntax.iter_expressions()]
    value = expressions.evaluate(syntax.this, scope)
    for key in path.expressions:
        if isinstance(key, exp.JSONPathKey) and isinstance(key.this, str):
            value = member(value, scope.context.rules.word(key.this))
    return [(value if part is syntax.this else part, False) for part in syntax.iter_expressions() if part is not path]


def _extreme(syntax: exp.Expr, scope: Scope) -> _Parts:
    value = syntax.this
    if isinstance(value, exp.Struct | exp.Column):
        value = structs.compared(expressions.evaluate(value, scope))
    return [(value, False), *((part, False) for part in syntax.expressions)]


def _applied(function: exp.Lambda, element: Node, scope: Scope) -> Node:
    """The parser leaves a lambda's parameters as bare names. They become columns of a scope of their own."""
    rules, body = scope.context.rules, exp.Paren(this=function.this.copy())
    parameter = rules.column(function.expressions[0])
    for name in list(body.find_all(exp.Identifier)):
        is_use = name.arg_key == "this" if isinstance(name.parent, exp.Dot | exp.Alias) else name.arg_key != "alias"
        is_label = isinstance(name.parent, exp.PropertyEQ | exp.ColumnDef) and name.arg_key == "this"
        if is_use and not is_label and not isinstance(name.parent, exp.Column) and rules.column(name) == parameter:
            name.replace(exp.Column(this=name.copy()))
    inner = scope.inner()
    inner.ranges = [Range((), "the lambda", Relation([Field(parameter, element)]))]
    return expressions.evaluate(body, inner)


def _each_element(syntax: exp.Expr, scope: Scope) -> _Parts:
    """`transform` gives what its lambda makes of the elements. `filter` gives the elements that its lambda chooses."""
    function = syntax.expression
    if not isinstance(function, exp.Lambda) or not function.expressions:
        return [(part, False) for part in syntax.iter_expressions()]
    element = expressions.evaluate(syntax.this, scope)
    value = _applied(function, element, scope)
    if isinstance(syntax, exp.ArrayFilter):
        return [(element, False), (value, True)]
    name = function.expressions[0].name.lower()
    used = any(part.name.lower() == name for part in function.this.find_all(exp.Identifier))
    return [(value, False), (None if used else element, False)]


RULES: dict[type, Callable[[Any, Scope], _Parts]] = {
    exp.Dot: _dot,
    exp.Bracket: _bracket,
    exp.Comprehension: _comprehension,
    exp.Struct: _struct,
    exp.Cast: _cast,
    exp.Array: _array,
    exp.ArraysZip: _zipped,
    **dict.fromkeys((exp.JSONExtract, exp.JSONExtractScalar), _json_path),
    **dict.fromkeys((exp.Max, exp.Min), _extreme),
    **dict.fromkeys((exp.Transform, exp.ArrayFilter), _each_element),
}
