"""Select items whose aliases are used before they are given: in a FROM clause, or in Teradata by an earlier item."""

from sqlglot import exp

from provgraph.readers.sql.query import expressions
from provgraph.readers.sql.query.scopes import Alias, Scope

_FLATTENED = {"value", "key", "index", "path", "seq", "this"}


def allow_ahead(select: exp.Select, scope: Scope) -> None:
    rules = scope.context.rules
    if not rules.from_sees_aliases:
        return
    items = {rules.column(item.args["alias"]).key: item for item in select.expressions if isinstance(item, exp.Alias)}

    def find(key: str, use: exp.Expr) -> Alias | None:
        item = items.get(key)
        if item is None or key in scope.aliases:
            return None
        in_items = scope.generators is not None
        if in_items and (not rules.items_see_later_aliases or any(one.relation.gaps for one in scope.ranges)):
            return None
        if not all(_is_available(part, key, scope) for part in item.find_all(exp.Column)):
            return None
        del items[key]  # so that aliases which use each other end
        value = expressions.evaluate(item.this, scope)
        items[key] = item
        return Alias(value, item.this)

    scope.ahead = find


def _is_available(use: exp.Column, alias: str, scope: Scope) -> bool:
    """An item that needs its own name, or a table that is still to come, cannot be what the name means."""
    key = scope.context.rules.column(use.this).key
    if use.table:
        return key != alias and scope.range_named(use.parts[:-1]) is not None
    known = any(one.relation.named(key) for one in scope.ranges)
    return key != alias and (known or key not in _FLATTENED)
