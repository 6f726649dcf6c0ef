"""The origins of SQL's nodes, and the text that a step shows for an expression."""

from typing import TYPE_CHECKING

from sqlglot import exp
from sqlglot.generator import Generator

from provgraph.readers.flow.collapse import Describe
from provgraph.readers.flow.nodes import Origin
from provgraph.readers.sql.dialects import Rules, rules_for

if TYPE_CHECKING:
    from provgraph.readers.sql.parse.statement import Statement

_MAX_DEPTH = 150  # the compiled generator recurses without a guard
_SHOWN_NAMES = 20
# The generator may change a tree as it writes it, and so works on a copy. It leaves these as they are.
_UNCHANGED = {
    *(exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Star, exp.Paren, exp.Neg, exp.Not, exp.And, exp.Or),
    *(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Is, exp.In, exp.Between, exp.Like, exp.Case, exp.If),
    *(exp.Add, exp.Sub, exp.Mul, exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Count, exp.Coalesce, exp.Anonymous),
    *(exp.Group, exp.Rollup, exp.Order, exp.Ordered, exp.Limit, exp.Tuple, exp.Div, exp.Boolean, exp.Distinct),
    *(exp.Cast, exp.DataType, exp.DataTypeParam, exp.Window, exp.Substring, exp.Round, exp.Abs),
    *(exp.Nullif, exp.Upper, exp.Lower, exp.Rank, exp.RowNumber, exp.Grouping, exp.Var, exp.WindowSpec, exp.DPipe),
}


def origin_of(
    role: str,
    syntax: exp.Expr,
    statement: "Statement",
    scope: str = "",
    name: str = "",
    text: str | None = None,
    computes: bool = True,
) -> Origin:
    """Return the origin of a piece of syntax. Give `text` only where the syntax's own text would not do."""
    # Twice as quick as Origin(...), and called for every select item and condition.
    return tuple.__new__(Origin, (role, text or "", 0, scope, name, computes, syntax, statement))


def describer(rules: Rules) -> Describe:
    """Return the function that works out the text and the line of an origin."""
    generator = generator_for(rules)
    return lambda origin: (origin.text or written(origin.syntax, generator), origin.statement.line_of(origin.syntax))


def generator_for(rules: Rules) -> Generator:
    """Return the generator that writes a dialect's expressions."""
    return (rules_for(rules.written_as) if rules.written_as else rules).parser.generator(comments=False)


def written(syntax: exp.Expr, generator: Generator) -> str:
    """Return the SQL of a piece of syntax, or a summary if it is nested too deeply to write."""
    if type(syntax) is exp.Column and type(syntax.this) is exp.Identifier:
        return generator.sql(syntax).strip()
    parts = _parts(syntax)
    if len(parts) >= _MAX_DEPTH and _depth(parts[-1]) >= _MAX_DEPTH and _is_too_deep(syntax):
        return _abridged(syntax)
    try:
        if _UNCHANGED.issuperset(map(type, parts)):
            return generator.sql(syntax).strip()
        return generator.generate(syntax).strip()
    except RecursionError:
        return _abridged(syntax)


def _parts(syntax: exp.Expr) -> list[exp.Expr]:
    """Return a tree's nodes level by level, without the names in its columns. That takes half the time of `bfs`."""
    parts, column, identifier, expression = [syntax], exp.Column, exp.Identifier, exp.Expr
    for part in parts:
        arguments = part.args
        if type(part) is not column or type(arguments.get("this")) is not identifier:
            for value in arguments.values():
                if type(value) is list:
                    parts += [item for item in value if isinstance(item, expression)]
                elif value and type(value) is not str and isinstance(value, expression):
                    parts.append(value)
    return parts


def _depth(part: exp.Expr | None) -> int:
    """Return how deep a part lies in its statement. sqlglot's own property recurses."""
    depth = 0
    while part is not None:
        part, depth = part.parent, depth + 1
    return depth


def _is_too_deep(syntax: exp.Expr) -> bool:
    """Return whether the generator would recurse too far. It writes a run of one operator in a loop."""
    pending = [(syntax, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > _MAX_DEPTH:
            return True
        loops = isinstance(node, exp.Add | exp.Mul | exp.Connector | exp.DPipe | exp.SetOperation)
        pending += ((part, depth + (not loops or type(part) is not type(node))) for part in node.iter_expressions())
    return False


def _abridged(syntax: exp.Expr) -> str:
    names = list(dict.fromkeys(column.name for column in syntax.find_all(exp.Column)))
    return (
        f"(an expression too long to show, of {', '.join(names[:_SHOWN_NAMES])}{', ...' * (len(names) > _SHOWN_NAMES)})"
    )
