"""The graph that values flow through, from source columns to what a statement or a mapping writes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from provgraph.model.lineage import COPY
from provgraph.model.names import Column, Name

# A node's extent: what is known of the sources behind it.
EXACT = "exact"  # this column; or this dataset's rows, as COUNT(*) reads them
ASSUMED = "assumed"  # this column, if a convention holds
OPAQUE = "opaque"  # columns of this dataset, but it is not known which
PRESENT = "present"  # the dataset is read: worth an edge only where it has no other
JOINED = "joined"  # its rows multiply the others': worth an edge only if no condition names it

EXPRESSION = "expression"  # the role of a step that gives a value. Any other role is a kind of condition
KEY = "key"  # the type of a field that is a key of JSON or of a map, where case matters

_MAX_THROUGH = 12  # names of steps that one node lists


class Origin(NamedTuple):
    """Where in a file a node comes from. Nodes that have one become the steps that `explain` shows."""

    role: str  # expression, or the kind of condition: where, filter, lookup, join, group-by, ...
    text: str
    line: int
    scope: str = ""  # the CTE, the subquery or the step of a mapping that it is in
    name: str = ""  # the field that an expression gives
    computes: bool = True  # False for a column that is only passed on, and need not be shown
    # A reader may leave `text` and `line` out and keep its own parse here, to work them out only for shown steps.
    syntax: Any = None
    statement: Any = None


class Node:
    """A value, or a set of rows. Its `data` inputs land in it; its `control` inputs decide it. Cycles are allowed."""

    __slots__ = ("control", "data", "effect", "extent", "members", "origin", "path", "source", "structured", "through")

    def __init__(self, data: Iterable["Node"] = (), control: Iterable["Node"] = (), origin: Origin | None = None):
        self.data = [*data]
        self.control = [*control]
        self.origin = origin
        self.source: Name | None = None
        self.extent = EXACT
        self.effect = COPY  # what it does to its data inputs; a copy is any one of them, unchanged
        # Where it lies inside its data inputs: () if it has their fields, and None if it is made from them.
        self.path: tuple[str, ...] | None = ()
        self.members: Relation | None = None  # the fields, if the value is a struct or a whole row
        self.through: tuple[str, ...] = ()  # the steps of a mapping that pass it on unchanged, in their order
        self.structured: bool = False
        for node in self.data:
            if node.structured:
                self.structured = True
                break


def leaf(source: Name, extent: str = EXACT) -> Node:
    node = Node()
    node.source = source
    node.extent = extent
    return node


def computed(
    data: Iterable[Node], control: Iterable[Node] = (), origin: Origin | None = None, effect: str = ""
) -> Node:
    """Return a value that is made from its inputs, and so is none of them."""
    node = Node(data, control, origin)
    node.effect = effect
    node.path = None
    return node


def chosen(values: Iterable[Node], control: Iterable[Node] = (), origin: Origin | None = None) -> Node:
    """Return a value that is any one of the values, unchanged."""
    return Node(values, control, origin)


def passed(value: Node, step: str) -> Node:
    """Return the value after a step that leaves it unchanged. A chain of such steps stays one node."""
    if value.through[-1:] == (step,):
        return value
    node = Node(value.data if value.through else [value])
    before = value.through if len(value.through) < _MAX_THROUGH else (*value.through[: _MAX_THROUGH - 2], "...")
    node.through = (*before, step)
    return node


def assumed(values: Iterable[Node]) -> Node:
    """Return the values for a place where only a convention puts them. All edges through the node are assumed."""
    node = Node(values)
    node.extent = ASSUMED
    return node


def blurred(values: Iterable[Node]) -> Node:
    """Return values whose target column is not known. Only the datasets of their sources get edges."""
    node = Node(values)
    node.extent = OPAQUE
    node.structured = False
    return node


def opaque(inputs: Iterable[Node], origin: Origin | None = None) -> Node:
    """Return what an unknown step or function makes of its inputs. Only the datasets of their sources get edges."""
    node = computed(inputs, (), origin)
    node.extent = OPAQUE
    return node


def condition(inputs: Iterable[Node], origin: Origin) -> Node:
    """Return a filter, a join or a lookup's keys. Put it in a value's `control`, or among the rows."""
    return computed((), inputs, origin)


def rows_of(*parts: Node) -> Node:
    """Return the rows that other rows and conditions decide."""
    return Node((), parts)


def counted(rows: Node) -> list[Node]:
    """Return the datasets that COUNT(*) reads in these rows."""
    datasets, pending, seen = {}, [rows], set()
    while pending:
        node = pending.pop()
        if node.source is not None and node.extent == PRESENT:
            datasets[node.source] = leaf(node.source)
        elif node.origin is None and node not in seen:
            seen.add(node)
            pending += reversed(node.control)
    return list(datasets.values())


def crossed(datasets: Iterable[Node]) -> Node:
    """Return the condition that each of the datasets multiplies the rows of the others."""
    node = Node(datasets)
    node.extent = JOINED
    return node


def reachable(roots: Iterable[Node], control: bool = True) -> Iterator[Node]:
    """Yield the roots, and each node that feeds them, once. With `control`, also those that control any of these."""
    nodes = list(dict.fromkeys(roots))
    seen = set(nodes)
    for node in nodes:
        yield node
        for part in node.data + node.control if control else node.data:
            if part not in seen:
                seen.add(part)
                nodes.append(part)


def has_sources(*values: Node) -> bool:
    """Return whether any stored dataset or column feeds or controls the values."""
    return any(node.source for node in reachable(values))


class Field(NamedTuple):
    column: Column
    node: Node


class Gap(NamedTuple):
    """A placeholder for columns that are not known, such as those of a table without DDL."""

    label: str
    node: Node  # all that may flow through it
    resolve: Callable[[Column], Node]  # the value of a column that is named, and so must be in it
    hidden: frozenset[str] = frozenset()  # names that it is known not to hold
    nameless: bool = False  # it holds no name at all, and only keeps positions unknown
    table: Name | None = None  # the stored dataset that has each of its columns, and whose other columns it has
    namesakes: tuple[Name, ...] = ()  # datasets that are assumed to have the same columns

    @classmethod
    def by_name(cls, label: str, node: Node, resolve: Callable[[str], Node]) -> "Gap":
        """Return a gap for a tool that knows its fields by name alone."""
        return cls(label, node, lambda column: resolve(column.name))

    def value(self, name: str) -> Node:
        """Return the value of the column with this name, in a tool that ignores case."""
        return self.resolve(Column(name.lower(), name))

    def may_hold(self, key: str) -> bool:
        return not self.nameless and key not in self.hidden

    def hiding(self, keys: Iterable[str]) -> "Gap":
        return self._replace(hidden=self.hidden.union(keys))

    def is_like(self, other: "Gap") -> bool:
        """Return whether both stand for the columns of one table."""
        return self.resolve == other.resolve or (self.table is not None and self.table == other.table)

    def filtered(self) -> "Gap":
        """Return the gap after a choice of columns that `hidden` cannot express."""
        return self._replace(table=None, namesakes=())


def empty_gap(label: str) -> Gap:
    """Return unknown columns that hold nothing yet."""
    return Gap(label, Node(), lambda _: Node())


Item = Field | Gap


@dataclass(slots=True)
class Relation:
    """The columns and rows of a table or a query."""

    items: Sequence[Item]
    rows: Node = field(default_factory=Node)  # its control inputs decide which rows there are
    counted: Node = field(default_factory=Node)  # its data inputs are the datasets that COUNT(*) counts
    dispute: str = ""  # why `*` and positions cannot be trusted
    order: Sequence[Node] = ()  # the keys that its rows are sorted by, which matter if some are then cut off
    reads: Sequence[Any] = ()  # the items of the FROM clause that it is selected from
    unlisted: Sequence[Field] = ()  # columns that can be named, but are not part of `*`
    _index: dict[str, list[Field]] | None = None
    _gaps: list[Gap] | None = None

    def named(self, key: str) -> list[Field]:
        return (self._index or self.by_key()).get(key, [])

    def by_key(self) -> dict[str, list[Field]]:
        """Return the fields of each name. The result must not be changed."""
        if self._index is None:
            self._index = {}
            for item in self.items:
                if isinstance(item, Field):
                    self._index.setdefault(item.column.key, []).append(item)
            for item in self.unlisted:
                self._index.setdefault(item.column.key, [item])
        return self._index

    @property
    def gaps(self) -> list[Gap]:
        if self._gaps is None:
            self._gaps = [item for item in self.items if isinstance(item, Gap)]
        return self._gaps

    def with_rows(self, rows: Node, counted: Node) -> "Relation":
        """Return the same columns with other rows. The two share their index of names."""
        return Relation(self.items, rows, counted, _index=self.by_key(), _gaps=self.gaps)

    def with_items(self, items: Sequence[Item]) -> "Relation":
        return Relation(items, self.rows, self.counted, order=self.order, reads=self.reads)


UNPLACED = Gap("", Node(), lambda _: Node(), nameless=True)  # follows columns that lie somewhere inside a gap


def labels_of(items: Iterable[Item]) -> str:
    """Return the tables whose unknown columns are among the items, for a message."""
    labels = list(dict.fromkeys(item.label for item in items if isinstance(item, Gap) and item.label))
    return " and ".join(labels) if len(labels) <= 4 else f"{', '.join(labels[:3])} and {len(labels) - 3} more"


def passed_on(node: Node) -> Iterator[Node]:
    """Yield the node, then each value that it merely passes on."""
    yield node
    while node.source is None and node.origin and not node.origin.computes and len(node.data) == 1:
        node = node.data[0]
        yield node


def struct(relation: Relation) -> Node:
    """Return one value that holds all the relation's columns."""
    node = computed(item.node for item in relation.items)
    node.members = relation
    node.structured = True
    return node


def field_of(value: Node, column: Column) -> Node:
    """Return a field of a value that is not built here. Edges from a stored column name it as their path."""
    node = Node([value])
    node.path, node.structured = (column.name,), False
    return node


def member(node: Node, column: Column) -> Node:
    """Return a field of a struct value."""
    copies: dict[tuple[Node, bool], Node] = {}
    pending: list[tuple[Node, bool]] = []

    def narrowed(value: Node, has_field: bool = True, intact: bool = True) -> Node:
        """Return the field of one input. It is `intact` if nothing is computed from it on the way to the node."""
        if not value.structured:
            return field_of(value, column) if has_field else computed([value])
        if value.members is not None:
            fields = value.members.named(column.key)
            gaps = [gap for gap in value.members.gaps if gap.may_hold(column.key)]
            if not fields and value.source is not None:
                return field_of(value, column)
            if fields:
                return _by_spelling(fields, column)
            if intact and all(isinstance(item, Field) and item.column.type == KEY for item in value.members.items):
                return Node()  # an object gives NULL for a key that it lacks
            return gaps[0].resolve(column) if len(gaps) == 1 else computed([value])
        if (value, intact) not in copies:
            copy = copies[value, intact] = Node(control=value.control, origin=value.origin)
            copy.structured, copy.effect, copy.path, copy.extent = True, value.effect, value.path, value.extent
            pending.append((value, intact))
        return copies[value, intact]

    result = narrowed(node)
    while pending:
        value, intact = pending.pop()
        has_field = value.path is not None
        copies[value, intact].data = [narrowed(part, has_field, intact and has_field) for part in value.data]
    return result


def _by_spelling(fields: Sequence[Field], column: Column) -> Node:
    """Return the field that a name means, among fields that differ only in case. A key in another case is NULL."""
    for candidate in fields:
        if candidate.column.name == column.name:
            return candidate.node
    return Node() if column.type == fields[0].column.type == KEY else fields[0].node


def members_of(node: Node) -> list[Column] | None:
    """Return the fields of a struct value, or None unless all are known."""
    members = first_struct(node)
    if members is None or members.gaps:
        return None
    return [item.column for item in members.items if isinstance(item, Field)]


def first_struct(node: Node) -> Relation | None:
    """Return the first of the structs that a value may be, which names its fields."""
    seen = set()
    while node.members is None:
        seen.add(node)
        inner = next((part for part in node.data if part.structured and part not in seen), None)
        if inner is None:
            return None
        node = inner
    return node.members


class Alignment(NamedTuple):
    """Two lists of items matched by position: from the front, and from the back where gaps lie between."""

    front: list[tuple[Field, Field]]
    back: list[tuple[Field, Field]]
    left: Sequence[Item]
    right: Sequence[Item]


def align(left: Sequence[Item], right: Sequence[Item], same_width: bool = True) -> Alignment:
    front = _pairs(left, right)
    left, right = left[len(front) :], right[len(front) :]
    has_gap = any(isinstance(item, Gap) for item in (*left, *right))
    back = _pairs(left[::-1], right[::-1])[::-1] if has_gap and same_width else []
    return Alignment(front, back, left[: len(left) - len(back)], right[: len(right) - len(back)])


def _pairs(left: Sequence[Item], right: Sequence[Item]) -> list[tuple[Field, Field]]:
    pairs = []
    for first, second in zip(left, right, strict=False):
        if not (isinstance(first, Field) and isinstance(second, Field)):
            break
        pairs.append((first, second))
    return pairs
