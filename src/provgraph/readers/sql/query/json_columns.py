"""Table functions that make a column of each of some fields: json_tuple, json_to_record, OPENJSON and JSON_TABLE."""

import re
from collections.abc import Sequence

from sqlglot import exp

from provgraph.readers.flow.nodes import Field, Item, Origin, computed
from provgraph.readers.sql.query import nested
from provgraph.readers.sql.query.scopes import Scope

_RECORDS = re.compile(r"jsonb?_(?:to|populate)_record(?:set)?")


def narrowed(name: str, call: exp.Expr, items: Sequence[Item], origin: Origin, scope: Scope) -> Sequence[Item]:
    """Return the function's columns, each read from its own field where constants name that."""
    fields = [item for item in items if isinstance(item, Field)]
    document, paths = _paths(name, call, [field.column.name for field in fields])
    if document is None or len(paths) != len(items):
        return items
    narrow: list[Item] = []
    for field, keys in zip(fields, paths, strict=True):
        if keys:
            node = computed([nested.value_at(document, keys, scope)])
            node.origin, node.path = origin._replace(role="expression"), ()
            field = Field(field.column, node)
        narrow.append(field)
    return narrow


def _paths(name: str, call: exp.Expr, names: list[str]) -> tuple[exp.Expr | None, list[list[str] | None]]:
    """Return the argument that holds the document, and the keys of each column in it."""
    arguments = call.expressions
    if name == "json_tuple" and arguments:
        return arguments[0], [[key.name] if key.is_string else None for key in arguments[1:]]
    if _RECORDS.fullmatch(name) and arguments and (len(arguments) == 1 or not arguments[0].find(exp.Column)):
        return arguments[-1], [[column] for column in names]
    if isinstance(call, exp.OpenJSON | exp.JSONTable):
        columns = (part for part in call.dfs() if isinstance(part, exp.OpenJSONColumnDef | exp.JSONColumnDef))
        return call.this, [_declared_keys(column, call) for column in columns if column.this]
    return None, []


def _declared_keys(column: exp.Expr, call: exp.Expr) -> list[str] | None:
    """A column without a path takes the field of its name. The paths of NESTED and of the rows come before."""
    keys = nested.keys_of(column.args["path"]) if column.args.get("path") else [column.name]
    outer = column.parent
    while outer is not None and keys is not None and not column.args.get("ordinality"):
        before = nested.keys_of(outer.args["path"]) if outer.args.get("path") else []
        keys = None if before is None else [*before, *keys]
        if outer is call:
            return keys
        outer = outer.parent
    return None
