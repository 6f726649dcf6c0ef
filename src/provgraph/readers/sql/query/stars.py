"""Expands `*` with EXCEPT, REPLACE, RENAME and ILIKE, the fields of a struct, and DuckDB's COLUMNS()."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.readers.flow.nodes import UNPLACED, Field, Gap, Item, Node, Relation, computed, first_struct, member
from provgraph.readers.sql.query import expressions, select_items, structs
from provgraph.readers.sql.query.methods import as_column
from provgraph.readers.sql.query.scopes import Range, Scope

MAX_COLUMNS = 100_000  # `SELECT *, *` doubles them at each level


def expand(syntax: exp.Expr, scope: Scope) -> list[Item]:
    """Return the columns of `*`, `table.*` or `struct.*`."""
    context = scope.context
    star = syntax if isinstance(syntax, exp.Star) else syntax.expression if isinstance(syntax, exp.Dot) else syntax.this
    if isinstance(syntax, exp.Star):
        items, ranges = scope.star, scope.ranges
        if not ranges:
            raise InputError("* has no FROM clause to take columns from.", context.statement.line_of(syntax))
    elif isinstance(syntax, exp.Column) and (source := scope.range_named(syntax.parts[:-1])):
        items, ranges = list(source.relation.items), [source]
    else:
        items, ranges = _fields(syntax, scope), []
    if len(items) > MAX_COLUMNS:
        message = f"* stands for more than {MAX_COLUMNS:,} columns, which is the limit."
        raise InputError(message, context.statement.line_of(syntax))
    for source in ranges:
        if source.relation.dispute:
            context.report(syntax, f"{source.relation.dispute}, so * is assumed to have the columns of all of them.")
    return _edited(items, star, scope) if any(star.args.values()) else items


def _fields(syntax: exp.Expr, scope: Scope) -> list[Item]:
    value = as_column(syntax.parts[:-1]) if isinstance(syntax, exp.Column) else syntax.this
    node = expressions.evaluate(value, scope)
    unknown = Gap(scope.context.text(value), computed([node]), partial(member, node))
    members = first_struct(node)
    if members is None or sum(not gap.nameless for gap in members.gaps) > 1:
        return [unknown]
    return [
        Field(item.column, member(node, item.column))
        if isinstance(item, Field)
        else item._replace(label=item.label or unknown.label, node=unknown.node, resolve=unknown.resolve)
        for item in members.items
    ]


def _edited(items: list[Item], star: exp.Expr, scope: Scope) -> list[Item]:
    """Apply a star's ILIKE, EXCEPT, REPLACE and RENAME."""
    rules = scope.context.rules
    if pattern := star.args.get("ilike"):
        like = re.escape(pattern.name).replace("%", ".*").replace("_", ".")
        items = _named_like(items, re.compile(rf"\A{like}\Z", re.IGNORECASE))
    items = without(items, star.args.get("except_") or (), scope)
    changes: dict[str, Field] = {}
    for clause in ("replace", "rename"):
        for alias in star.args.get(clause) or ():
            (new,) = select_items.select_items(alias, 0, scope)
            assert isinstance(new, Field)
            old = new.column.key if clause == "replace" else rules.column(alias.this.this).key
            changes[old] = Field(new.column, changes[old].node) if old in changes else new
    kept = [item.hiding(changes) if isinstance(item, Gap) else changes.get(item.column.key, item) for item in items]
    present = {item.column.key for item in items if isinstance(item, Field)}
    unseen = [new for key, new in changes.items() if key not in present]
    gap = next((index for index, item in enumerate(kept) if isinstance(item, Gap)), None)
    if gap is not None and unseen:  # they are somewhere inside the gap
        kept[gap + 1 : gap + 1] = [*unseen, UNPLACED]
    elif unseen:
        scope.context.report(star, f'"{unseen[0].column.name}" is not one of the columns of *.')
    return kept


def without(items: list[Item], names: Sequence[exp.Expr], scope: Scope) -> list[Item]:
    """Apply EXCEPT. The statement still depends on the columns that it names."""
    context = scope.context
    whole = Range((), "*", Relation(items))
    keys: set[str] = set()
    nodes: set[Node] = set()
    for name in names:
        column = context.rules.column(name.this if isinstance(name, exp.Column) else name)
        matches = whole.relation.named(column.key)
        if isinstance(name, exp.Column) and name.table and not scope.range_named(name.parts[:-1]):
            scope.resolve(name)  # a field of a struct
            parts = name.parts[1:] if scope.range_named(name.parts[:1]) else name.parts
            first, *path = map(context.rules.column, parts)
            items = [
                Field(item.column, structs.without(item.node, path))
                if isinstance(item, Field) and item.column.key == first.key and path
                else item
                for item in items
            ]
            continue
        if isinstance(name, exp.Column) and name.table:
            nodes.add(scope.resolve(name))
            keys.update([] if matches else [column.key])
            continue
        keys.add(column.key)
        certain = not matches and len(whole.relation.gaps) < 2
        for node in [scope.column_of(whole, column, name)] if certain else [item.node for item in matches]:
            context.note_named(node, name)
    return [
        item.hiding(keys) if isinstance(item, Gap) else item
        for item in items
        if isinstance(item, Gap) or not (item.column.key in keys or item.node in nodes)
    ]


def _named_like(items: list[Item], pattern: re.Pattern[str]) -> list[Item]:
    kept = (item for item in items if isinstance(item, Gap) or pattern.search(item.column.name))
    return [item.filtered() if isinstance(item, Gap) else item for item in kept]


def by_pattern(syntax: exp.Column, scope: Scope) -> list[Item] | None:
    """Return the columns that match a quoted name such as Hive's `(id)?+.+`, or None if it is not a pattern."""
    if not re.search(r"\.[+*]", syntax.name):
        return None
    source = scope.range_named(syntax.parts[:-1]) if syntax.table else None
    items = list(source.relation.items) if source else scope.star
    try:
        pattern = re.compile(rf"\A(?:{syntax.name})\Z", re.IGNORECASE)
    except re.error:
        return None
    return None if Relation(items).named(syntax.name.lower()) else _named_like(items, pattern) or None


def matching(columns: exp.Columns, scope: Scope) -> list[Item]:
    """Return the columns that COLUMNS() selects."""
    chosen = columns.this
    if chosen.is_star:
        return expand(chosen, scope)
    if isinstance(chosen, exp.Array) and all(part.is_string for part in chosen.expressions):
        names = "|".join(re.escape(part.name) for part in chosen.expressions)
        return _named_like(scope.star, re.compile(rf"\A(?:{names})\Z", re.IGNORECASE))
    try:
        if chosen.is_string:
            return _named_like(scope.star, re.compile(chosen.name))
    except re.error:
        pass
    raise InputError("this form of COLUMNS() is not traced.", scope.context.statement.line_of(columns))


def each_column(syntax: exp.Expr, columns: exp.Columns, scope: Scope) -> Iterator[Item]:
    """Yield an item for each column that the COLUMNS() in a select item selects."""
    if isinstance(syntax, exp.Alias):
        raise InputError("an alias of COLUMNS() is not traced.", scope.context.statement.line_of(syntax))
    origin = scope.context.origin("expression", syntax, scope.label)
    for item in matching(columns, scope):
        if isinstance(item, Gap):
            yield item if syntax is columns else item.filtered()
            continue
        inner = Scope(scope.context, scope, scope.ctes, scope.label, scope.syntax)
        inner.ranges = [Range(("columns",), "COLUMNS()", Relation([item]), aliased=True)]
        use = exp.column(item.column.name, "columns", quoted=True)
        single = syntax.transform(lambda part, use=use: use.copy() if isinstance(part, exp.Columns) else part)
        yield Field(item.column, expressions.evaluate(single, inner, origin._replace(name=item.column.name)))
