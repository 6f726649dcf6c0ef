"""Follows a struct's fields when it is cast, stored, compared or put in an array.

A struct that is written to a declared struct column takes the declared field names: by position where
`Rules.structs_by_position` holds, and elsewhere by name.
"""

from collections.abc import Sequence
from functools import lru_cache

from sqlglot import exp
from sqlglot.errors import SqlglotError

from provgraph.model.names import Column
from provgraph.readers.flow.nodes import KEY, Field, Node, Relation, empty_gap, member, members_of, struct
from provgraph.readers.sql.dialects import Rules, rules_for
from provgraph.readers.sql.query.context import Context

_MAX_DEPTH = 20
_PASSING = (exp.Column, exp.Struct, exp.Star, exp.StarMap, exp.Explode)


def fields_of(value: Node) -> list[Field]:
    """Return the fields of a struct value, or none unless all are known."""
    columns = members_of(value) if value.structured else None
    return [Field(column, member(value, column)) for column in columns or ()]


def _with_fields(value: Node, fields: Sequence[Field]) -> Node:
    node = struct(Relation(fields))
    node.data = [value]  # as a whole, it is the same value
    return node


def _named_like(value: Node, model: Node, depth: int = 0) -> Node:
    """Return the value with the field names of another struct, by position and at every depth."""
    fields, models = fields_of(value), fields_of(model)
    if not fields or len(fields) != len(models) or depth > _MAX_DEPTH or _has_keys(fields) or _has_keys(models):
        return value
    pairs = zip(fields, models, strict=True)
    return _changed(
        value, fields, [Field(to.column, _named_like(field.node, to.node, depth + 1)) for field, to in pairs]
    )


def _has_keys(fields: Sequence[Field]) -> bool:
    return any(field.column.type == KEY for field in fields)


def _changed(value: Node, before: Sequence[Field], after: Sequence[Field]) -> Node:
    same = all(
        old.column.key == new.column.key and old.node is new.node for old, new in zip(before, after, strict=True)
    )
    return value if same else _with_fields(value, after)


def cast(value: Node, to: exp.Expr, rules: Rules, by_position: bool | None = None) -> Node:
    """Return the value as a struct type, or an array of one. Without `by_position`, the dialect decides."""
    first, fields = to.find(exp.ColumnDef), fields_of(value)
    if first is None or first.parent is None or _has_keys(fields):
        return value
    declared = [(rules.column(part.this), part) for part in first.parent.expressions if isinstance(part, exp.ColumnDef)]
    by_key = {column.key: (column, part) for column, part in declared}
    by_position = rules.structs_by_position if by_position is None else by_position
    if not by_position and any(field.column.key in by_key for field in fields):
        declared = [by_key.get(field.column.key, (field.column, exp.ColumnDef())) for field in fields]
    if len(declared) != len(fields):
        return value
    typed = [
        Field(column, cast(field.node, part.kind, rules, by_position) if part.kind else field.node)
        for field, (column, part) in zip(fields, declared, strict=True)
    ]
    return _changed(value, fields, typed)


def as_declared(field: Field, context: Context) -> Field:
    """Return a value that is written to a column, with the field names that the column's type declares."""
    rules, tree = context.rules, context.statement.tree
    if not field.node.structured or not (kind := _parsed_type(field.column.type, rules.name)):
        return field
    # Spark matches by position only in a plain INSERT.
    by_name = rules.updates_structs_by_name and (isinstance(tree, exp.Update | exp.Merge) or tree.args.get("by_name"))
    return Field(field.column, cast(field.node, kind, rules, False if by_name else None))


@lru_cache(maxsize=1024)
def _parsed_type(text: str, dialect: str) -> exp.DataType | None:
    try:
        return exp.DataType.build(text, dialect=rules_for(dialect).parser) if text else None
    except (SqlglotError, ValueError, RecursionError):
        return None


def compared(value: Node) -> Node:
    """Return the greatest or least of some structs. Each field controls which value the later fields get."""
    fields = fields_of(value)
    earlier = Node()
    for index, (column, node) in enumerate(fields):
        fields[index] = Field(column, Node([node], [earlier]))
        earlier = Node([earlier, node])
    return _with_fields(value, fields) if fields else value


def without(value: Node, path: Sequence[Column]) -> Node:
    """Return the struct without the field at a path. A stored struct stays whole."""
    fields = fields_of(value)
    kept = [field for field in fields if field.column.key != path[0].key or len(path) > 1]
    kept = [Field(name, without(node, path[1:]) if name.key == path[0].key else node) for name, node in kept]
    return struct(Relation(kept)) if fields else value


def alike(values: Sequence[Node], rules: Rules) -> list[Node]:
    """Name the fields of structs after those of the first, as an array, a union or a CASE does in some dialects."""
    if not (values[0].structured and rules.structs_by_position):
        return list(values)
    return [values[0], *(_named_like(value, values[0]) for value in values[1:])]


def assigned(left: exp.Expr, column: exp.Expr, value: Node, rules: Rules) -> Node:
    """Return what `SET column.a.b = value` writes to the column: a struct whose other fields get nothing."""
    use = left.find(exp.Column, bfs=False)
    parts: list[exp.Expr] = list(use.parts) if use else []
    path = [
        rules.column(part) for part in parts[next((n for n, p in enumerate(parts) if p is column), len(parts)) + 1 :]
    ]
    outer = use.parent if use and use is not left else None
    while isinstance(outer, exp.Bracket | exp.Dot):
        if isinstance(outer, exp.Dot):
            path.append(rules.column(outer.expression))
        else:
            path += (json_key(key.name, rules) for key in outer.expressions if key.is_string)
        outer = None if outer is left else outer.parent
    for name in reversed(path):
        value = struct(Relation([Field(name, value), empty_gap("")]))
    return value


def json_key(text: str, rules: Rules, exact: bool = True) -> Column:
    """Return the field that a string names, in its spelling. Unless it is `exact`, it matches in any case."""
    return Column(rules.word(text).key, text, KEY if exact else "")


def is_one(value: Node) -> bool:
    """Return whether the value is a struct itself, and not an array or anything else that holds one."""
    seen = set()
    while value.members is None:
        seen.add(value)
        wraps = value.origin is not None and not isinstance(value.origin.syntax, _PASSING)
        inner = next((part for part in value.data if part.structured and part not in seen), None)
        if wraps or inner is None:
            return False
        value = inner
    return True
