"""The values of variables: scalars, records, collections and open cursors, and how branches and loops combine them."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from provgraph.model.names import Column
from provgraph.readers.flow.nodes import Field, Gap, Item, Node, Relation, member, members_of, struct

MAX_TEXTS = 64  # the forms that one string of dynamic SQL may take
_FEW_TEXTS = 4
_ADDS_CLAUSE = re.compile(r"\s*(?:and|or|where|having|order|(?:left |inner )?join)\b", re.IGNORECASE)


class Written(NamedTuple):
    """A constant part of a string."""

    text: str
    line: int


class Hole(NamedTuple):
    """A part of a string that is known only when the code runs."""

    node: Node
    literal: bool = False  # it is quoted as a value
    label: str = ""  # the variable that it comes from, if it is one


class Choice(NamedTuple):
    """The conditions under which a string takes this form. It adds no text."""

    conditions: tuple[Node, ...]


Form = tuple[Written | Hole | Choice, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """The value of a variable or an expression.

    All the elements of a collection, or rows of a cursor, are one `node`.
    """

    node: Node
    rows: Node | None = None  # what decides which elements there are
    texts: tuple[Form, ...] | None = None  # the strings that it may be, if constants are part of them


def record(items: Sequence[Item]) -> Node:
    return struct(Relation(items))


def blank(columns: Sequence[Column] | None) -> Node:
    """Return a record that holds nothing. If its type is not known, any field may be read from it."""
    return record([Field(column, Node()) for column in columns] if columns else [Gap("", Node(), lambda _: Node())])


def flattened(node: Node) -> Node:
    """Return the value of an expression as a record, if all its fields are known."""
    if node.members is None and node.structured and (columns := members_of(node)):
        return record([Field(column, member(node, column)) for column in columns])
    return node


def items_of(node: Node) -> list[Item]:
    """Return the fields of a record, or a scalar as the one field `column_value`."""
    if node.members is None:
        return [Field(Column("column_value", "column_value"), node)]
    known = [item for item in node.members.items if isinstance(item, Field) or item.label]
    return known or list(node.members.items)


def relation_of(value: Value) -> Relation:
    return Relation(items_of(value.node), Node(control=[value.rows] if value.rows else []))


def with_columns(node: Node, columns: Sequence[Column]) -> Node:
    """Return the record under a type's field names: by position if the widths agree, or else by name."""
    items = items_of(node)
    if len(items) == len(columns) and all(isinstance(item, Field) for item in items):
        return record([Field(column, item.node) for column, item in zip(columns, items, strict=True)])
    return record([Field(column, member(node, column)) for column in columns])


def with_field(node: Node, path: Sequence[Column], change: Callable[[Node], Node]) -> Node:
    """Return the record with `change` applied to the field at a path."""
    if not path:
        return change(node)
    items: list[Item] = (
        list(node.members.items) if node.members else [Gap("", node, lambda column: member(node, column))]
    )
    new = Field(path[0], with_field(member(node, path[0]), path[1:], change))
    keys = [item.column.key if isinstance(item, Field) else None for item in items]
    if new.column.key in keys:
        items[keys.index(new.column.key)] = new
        return record(items)
    return record([*items, new])


def either(nodes: Iterable[Node], control: Sequence[Node] = ()) -> Node:
    """Return a value that is one of several, as the conditions decide. A field that all share is not controlled."""
    distinct = list(dict.fromkeys(nodes))
    if len(distinct) == 1:
        return distinct[0]
    if all(node.members is None for node in distinct):
        return Node(distinct, control)
    parts = [item for node in distinct for item in (node.members.items if node.members else ())]
    columns = {item.column.key: item.column for item in parts if isinstance(item, Field)}
    items: list[Item] = [
        Field(column, either((member(node, column) for node in distinct), control)) for column in columns.values()
    ]
    gaps = list({id(item): item for item in parts if isinstance(item, Gap)}.values())
    scalars = [node for node in distinct if node.members is None and (node.data or node.control or node.source)]
    if len(gaps) == 1 and not scalars and all(node.members and node.members.gaps for node in distinct):
        items += gaps
    elif gaps or scalars:
        label = next((gap.label for gap in gaps if gap.label), "")
        unsettled = [node for node in distinct if node.members is None or node.members.gaps]
        resolve = cache(lambda column: Node((member(node, column) for node in unsettled), control))
        items.append(Gap(label, Node([*(gap.node for gap in gaps), *scalars], control), resolve))
    return record(items)


def joined(values: Sequence[Value], control: Sequence[Node] = ()) -> Value:
    """Return the value that a variable has where branches meet."""
    distinct = list(dict.fromkeys(values))
    if len(distinct) == 1:
        return distinct[0]
    if rows := [value.rows for value in distinct if value.rows]:  # the conditions decide which elements there are
        return Value(either(value.node for value in distinct), Node(control=[*rows, *control]))
    return Value(either((value.node for value in distinct), control), texts=_texts(distinct, control))


def _texts(values: Sequence[Value], control: Sequence[Node]) -> tuple[Form, ...] | None:
    if all(value.texts is None for value in values):
        return None
    forms = dict.fromkeys(form for value in values for form in forms_of(value))
    if len(forms) > _FEW_TEXTS:
        forms = {form: None for form in forms if not any(_extends(other, form) for other in forms)}
    choice = (Choice(tuple(control)),) if control else ()
    return tuple((*form, *choice) for form in forms) if len(forms) <= MAX_TEXTS else None


def _extends(longer: Form, form: Form) -> bool:
    """Return whether a form only adds clauses to another. It then has the edges of both, so the shorter can go.

    This keeps optional filters from multiplying the forms.
    """
    if len(longer) <= len(form) or longer[: len(form)] != form:
        return False
    before, after = ("".join(p.text for p in parts if isinstance(p, Written)) for parts in (form, longer[len(form) :]))
    return bool(_ADDS_CLAUSE.match(after)) and (after[0].isspace() or before[-1:].isspace())


def forms_of(value: Value) -> tuple[Form, ...]:
    return ((Hole(value.node),),) if value.texts is None else value.texts


def decided(value: Value, control: Sequence[Node], before: Value | None = None) -> Value:
    """Return the value with the conditions added to each part of it that differs from `before`."""
    if not control or value is before:
        return value
    if value.rows:
        return replace(value, rows=Node(control=[value.rows, *control]))
    return replace(value, node=_decided(value.node, control, before.node if before else None))


def _decided(node: Node, control: Sequence[Node], before: Node | None) -> Node:
    if node is before:
        return node
    if node.members is None:
        return Node([node], control)
    items: list[Item] = []
    for item in node.members.items:
        if isinstance(item, Field):
            items.append(Field(item.column, _decided(item.node, control, before and member(before, item.column))))
        else:
            resolve = cache(lambda column, gap=item: Node([gap.resolve(column)], control))
            items.append(item._replace(node=Node([item.node], control), resolve=resolve))
    return record(items)


class Feedback:
    """A value that is read before all its inputs are known, as at the top of a loop.

    Feeding it closes a cycle in the graph, which has the same edges as running the body again and again.
    """

    def __init__(self, first: Value, keeps_texts: bool = False) -> None:
        self._fed = [first.node]
        self._whole = Node()  # a scalar; or those parts of a record that have no field here
        self._fields: dict[str, Field] = {}
        node = self._whole
        if (members := first.node.members) is None:
            node.data.append(first.node)
        else:
            items: list[Item] = [
                Field(item.column, self._field(item.column)) for item in members.items if isinstance(item, Field)
            ]
            self._known = set(self._fields)
            self._whole.data += (gap.node for gap in members.gaps)
            node = record([*items, *(Gap(gap.label, self._whole, self._field) for gap in members.gaps[:1])])
        rows = Node(control=[first.rows]) if first.rows else None
        self.value = Value(node, rows, first.texts if keeps_texts else None)

    def _field(self, column: Column) -> Node:
        if column.key not in self._fields:
            field = self._fields[column.key] = Field(column, Node())
            field.node.data += [member(node, column) for node in self._fed]
        return self._fields[column.key].node

    def feed(self, value: Value) -> None:
        """Add a value that reaches this one later."""
        if value is self.value:
            return
        self._fed.append(value.node)
        for column, node in list(self._fields.values()):
            node.data.append(member(value.node, column))
        if self.value.node.members is None or value.node.members is None:
            self._whole.data.append(value.node)
        else:
            others = (i for i in value.node.members.items if isinstance(i, Gap) or i.column.key not in self._known)
            self._whole.data += (item.node for item in others)
        if value.rows:
            (self.value.rows or self._whole).control.append(value.rows)
