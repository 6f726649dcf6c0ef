"""Traces joins: their conditions, and the columns that USING and NATURAL merge."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from provgraph.readers.flow.nodes import JOINED, Field, Gap, Item, Node, Relation, blurred
from provgraph.readers.sql.parse.statement import SqlSyntaxError
from provgraph.readers.sql.query import expressions
from provgraph.readers.sql.query.methods import as_column
from provgraph.readers.sql.query.scopes import Range, Scope


def join(
    clause: exp.Join, scope: Scope, first_range: int, first_item: int, add: Callable[[exp.Expr, Scope], None]
) -> None:
    """Put a joined item and its conditions in scope.

    The left side starts at `first_range` among the scope's ranges, and at `first_item` in its `*`. `add` puts a FROM
    item in scope.
    """
    context = scope.context
    ranges, items = len(scope.ranges), len(scope.star)
    merged_left = dict(scope.merged)
    if clause.kind == "ARRAY":
        _array_join(clause, scope)
        return
    _require_condition(clause, scope)
    add(clause.this, scope)
    _require_unique_name(clause, scope, ranges)
    for part in ("on", "match_condition"):
        if (condition := clause.args.get(part)) is not None:
            scope.conditions += expressions.conditions(condition, "join", scope)
    names = [name.this if isinstance(name, exp.Column) else name for name in clause.args.get("using") or ()]
    if clause.method == "NATURAL":
        names = _shared(scope.star[first_item:items], scope.star[items:], clause, scope)
    if names:
        left = Scope(
            context, ranges=scope.ranges[first_range:ranges], merged=merged_left if first_range < ranges else {}
        )
        right = Scope(context, ranges=scope.ranges[ranges:])
        right.merged = {key: item for key, item in scope.merged.items() if merged_left.get(key) is not item}
        _using(clause, names, left, right, scope, first_item)
    if clause.kind in ("SEMI", "ANTI"):  # the right side only filters
        del scope.ranges[ranges:], scope.star[items:]
    elif not (names or clause.args.get("on")) and any(source.relation.counted.data for source in scope.ranges[ranges:]):
        crossed = Node([scope.counted()])
        crossed.extent = JOINED
        scope.conditions.append(crossed)


def _require_condition(clause: exp.Join, scope: Scope) -> None:
    written_out = "pivots" in clause.args  # sqlglot sets this for JOIN, and not for a comma
    if scope.context.rules.join_needs_condition and written_out:
        given = clause.args.get("on") or clause.args.get("using") or clause.method or clause.kind == "CROSS"
        if not given and not isinstance(clause.this, exp.Lateral):
            raise SqlSyntaxError("JOIN has neither ON nor USING.", scope.context.statement.line_of(clause))


def _require_unique_name(clause: exp.Join, scope: Scope, first: int) -> None:
    if scope.context.rules.unique_from_names:
        for new in scope.ranges[first:]:
            if new.table and any(source.table and _same_name(source, new) for source in scope.ranges[:first]):
                scope.context.report(clause, f'two tables of one FROM are named "{new.names[-1]}". Give one an alias.')


def _same_name(first: Range, second: Range) -> bool:
    return first.names == second.names and first.marked == second.marked


def _array_join(clause: exp.Join, scope: Scope) -> None:
    """Trace ClickHouse's ARRAY JOIN, which makes a row of each element. Without an alias, it keeps the array's name."""
    for part in (clause.this, *clause.expressions):
        array = part.unalias()
        if isinstance(array, exp.Table):
            array = as_column(array.parts)
        value = expressions.evaluate(array, scope)
        scope.conditions.append(expressions.deciding([value], scope.context.origin("unnest", array, scope.label)))
        if part.alias:
            element = Field(scope.context.rules.word(part.alias), value)
            scope.ranges.append(Range((), part.alias, Relation([element])))


def _shared(left: Sequence[Item], right: Sequence[Item], join: exp.Join, scope: Scope) -> list[exp.Expr]:
    """Return the names of the columns that a NATURAL JOIN compares."""
    if gaps := [item for item in (*left, *right) if isinstance(item, Gap)]:
        labels = " and ".join(gap.label for gap in gaps)
        scope.context.report(join, f"NATURAL JOIN needs the columns of {labels}. Load their DDL.")
        unknown = blurred(item.node for item in (*left, *right))
        scope.conditions.append(expressions.deciding([unknown], scope.context.origin("join", join, scope.label)))
    keys = {item.column.key for item in right if isinstance(item, Field)}
    shared = [item.column for item in left if isinstance(item, Field) and item.column.key in keys]
    return [exp.Identifier(this=column.name, quoted=True) for column in shared]


def _using(join: exp.Join, names: list[exp.Expr], left: Scope, right: Scope, scope: Scope, first_item: int) -> None:
    """Merge each pair of USING columns. The result comes first in `*`, and is read from the side that is kept."""
    context = scope.context
    fields = []
    for name in names:
        use = exp.Column(this=name.copy())
        left_value, right_value = left.resolve(use), right.resolve(use)
        column = context.rules.column(name)
        origin = context.origin("join", name if "start" in name.meta else join, scope.label, f"USING ({column.name})")
        scope.conditions.append(expressions.deciding([left_value, right_value], origin))
        fields.append(
            Field(column, {"RIGHT": right_value, "FULL": Node([left_value, right_value])}.get(join.side, left_value))
        )
    if join.kind in ("SEMI", "ANTI"):
        return
    keys = frozenset(item.column.key for item in fields)
    scope.merged.update((item.column.key, item) for item in fields)
    scope.star[first_item:] = [
        *fields,
        *(
            item.hiding(keys) if isinstance(item, Gap) else item
            for item in scope.star[first_item:]
            if isinstance(item, Gap) or item.column.key not in keys
        ),
    ]
