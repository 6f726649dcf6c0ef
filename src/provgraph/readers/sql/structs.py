"""What becomes of a struct's fields when it is cast, compared or put in an array."""

from collections.abc import Sequence

from sqlglot import exp

from provgraph.model.names import Column
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.flow import Field, Node, Relation, member, members_of, struct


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
    by_name = rules.name == "duckdb" and {name.key for name in names} & {f.column.key for f in fields_of(value)}
    return value if by_name else renamed(value, names)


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


def alike(values: Sequence[Node]) -> list[Node]:
    """In an array or a union, the first struct names the fields of the others, unless they have the same names."""
    names = members_of(values[0]) if values[0].structured else None
    if not names:
        return list(values)
    keys = {name.key for name in names}
    return [one if {c.key for c in members_of(one) or ()} == keys else renamed(one, names) for one in values]
