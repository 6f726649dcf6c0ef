"""What becomes of a struct's fields when it is cast, compared or put in an array."""

from collections.abc import Sequence

from sqlglot import exp

from provgraph.model.names import Column
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.flow import Field, Node, Relation, empty_gap, member, members_of, struct

_BY_POSITION = {"bigquery", "trino", "hive", "clickhouse"}  # elsewhere, fields are matched by name
_PASSING = (exp.Column, exp.Struct, exp.Star, exp.StarMap, exp.Explode)


def fields_of(value: Node) -> list[Field]:
    """None are given unless all are known."""
    columns = members_of(value) if value.structured else None
    return [Field(column, member(value, column)) for column in columns or ()]


def _with_fields(value: Node, fields: Sequence[Field]) -> Node:
    node = struct(Relation(fields))
    node.data = [value]  # as a whole, it is the same value
    return node


def renamed(value: Node, names: Sequence[Column]) -> Node:
    """Names the fields by position."""
    fields = fields_of(value)
    if not names or len(fields) != len(names):
        return value
    return _with_fields(value, [Field(name, field.node) for name, field in zip(names, fields, strict=True)])


def cast(value: Node, to: exp.Expr, rules: Rules) -> Node:
    """To a struct type, or to an array of one."""
    first = to.find(exp.ColumnDef)
    names = [rules.column(part.this) for part in first.parent.expressions] if first and first.parent else []
    shared = {name.key for name in names} & {field.column.key for field in fields_of(value)}
    return value if shared and rules.family not in _BY_POSITION else renamed(value, names)


def compared(value: Node) -> Node:
    """The greatest or least of some structs. Each field decides which value the later ones get."""
    fields = fields_of(value)
    earlier = Node()
    for index, (column, node) in enumerate(fields):
        fields[index] = Field(column, Node([node], [earlier]))
        earlier = Node([earlier, node])
    return _with_fields(value, fields) if fields else value


def without(value: Node, path: Sequence[Column]) -> Node:
    """Less one field. A stored struct stays whole."""
    fields = fields_of(value)
    kept = [field for field in fields if field.column.key != path[0].key or len(path) > 1]
    kept = [Field(name, without(node, path[1:]) if name.key == path[0].key else node) for name, node in kept]
    return struct(Relation(kept)) if fields else value


def alike(values: Sequence[Node], rules: Rules) -> list[Node]:
    """In an array or a union, the first struct names the fields of the others."""
    names = members_of(values[0]) if values[0].structured and rules.family in _BY_POSITION else None
    return [renamed(one, names) for one in values] if names else list(values)


def assigned(left: exp.Expr, column: exp.Expr, value: Node, rules: Rules) -> Node:
    """What `SET column.a.b = value` puts into the column: a struct that gives its other fields nothing."""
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


def json_key(text: str, rules: Rules) -> Column:
    """A field that a string names keeps its spelling."""
    return Column(rules.word(text).key, text)


def is_one(value: Node) -> bool:
    """Whether the value is a struct itself, and not an array or anything else that holds one."""
    seen = set()
    while value.members is None:
        seen.add(value)
        wraps = value.origin is not None and not isinstance(value.origin.syntax, _PASSING)
        inner = next((part for part in value.data if part.structured and part not in seen), None)
        if wraps or inner is None:
            return False
        value = inner
    return True
