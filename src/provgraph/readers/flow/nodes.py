"""The graph that a statement's values flow through, from source columns to what it writes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from sqlglot import exp

from provgraph.model.lineage import COPY
from provgraph.model.names import Column, Name

if TYPE_CHECKING:
    from provgraph.readers.sql.parse.statement import Statement
    from provgraph.readers.sql.query.scopes import Range

# What a leaf says of its source.
EXACT = "exact"  # this column; or this dataset's rows, as COUNT(*) reads them
ASSUMED = "assumed"  # this column, if a convention holds
OPAQUE = "opaque"  # columns of this dataset, but it is not known which
PRESENT = "present"  # the dataset is read: worth an edge only if it has no other
JOINED = "joined"  # its rows multiply the others': worth an edge only if no condition names it


KEY = "key"  # the type of a field that is a key of JSON or of a map, where case matters


class Origin(NamedTuple):
    """Where in the script a node comes from. Nodes that have one become steps."""

    role: str
    syntax: exp.Expr
    statement: "Statement"
    scope: str = ""
    name: str = ""
    text: str | None = None  # where the syntax's own text would not do
    computes: bool = True  # False for a column that is only passed on


class Node:
    """A value, or a set of rows. Its `data` inputs land in it; its `control` inputs decide it."""

    __slots__ = ("control", "data", "effect", "extent", "members", "origin", "path", "source", "structured")

    def __init__(self, data: Iterable["Node"] = (), control: Iterable["Node"] = (), origin: Origin | None = None):
        self.data = list(data)
        self.control = list(control)
        self.origin = origin
        self.source: Name | None = None
        self.extent = EXACT
        self.effect = COPY  # what it does to its data inputs, of which a copy is any one
        # Where it lies inside its data inputs: () if it has their fields, and None if it is made from them.
        self.path: tuple[str, ...] | None = ()
        self.members: Relation | None = None  # the fields, if the value is a struct or a whole row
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


def computed(data: Iterable[Node], control: Iterable[Node] = (), effect: str = "") -> Node:
    """A value that is made from its inputs, and so is none of them."""
    node = Node(data, control)
    node.effect = effect
    node.path = None
    return node


def assumed(values: Iterable[Node]) -> Node:
    """The values, for where only a convention says that they belong. All edges through the node are assumed."""
    node = Node(values)
    node.extent = ASSUMED
    return node


class Field(NamedTuple):
    column: Column
    node: Node


class Gap(NamedTuple):
    """Stands in a relation for columns that are not known, as those of a table without DDL."""

    label: str
    node: Node  # all that may flow through it
    resolve: Callable[[Column], Node]  # the value of a column that is named, and so must be in it
    hidden: frozenset[str] = frozenset()  # names that it is known not to hold
    nameless: bool = False  # it holds no name at all, and only keeps positions unknown
    table: Name | None = None  # the lasting dataset that has each of its columns, and whose other columns it has
    namesakes: tuple[Name, ...] = ()  # datasets that are assumed to have the same columns

    def may_hold(self, key: str) -> bool:
        return not self.nameless and key not in self.hidden

    def hiding(self, keys: Iterable[str]) -> "Gap":
        return self._replace(hidden=self.hidden.union(keys))

    def is_like(self, other: "Gap") -> bool:
        """Whether both stand for the columns of one table."""
        return self.resolve == other.resolve or (self.table is not None and self.table == other.table)

    def filtered(self) -> "Gap":
        """The gap after a choice of columns that `hidden` cannot express."""
        return self._replace(table=None, namesakes=())


def empty_gap(label: str) -> Gap:
    """Unknown columns that hold nothing yet."""
    return Gap(label, Node(), lambda _: Node())


Item = Field | Gap


@dataclass(slots=True)
class Relation:
    items: Sequence[Item]
    rows: Node = field(default_factory=Node)  # its control inputs decide which rows there are
    counted: Node = field(default_factory=Node)  # its data inputs are the datasets that COUNT(*) counts
    dispute: str = ""  # why `*` and positions cannot be trusted
    order: Sequence[Node] = ()  # the keys that its rows are sorted by, which matter if some are then cut off
    reads: Sequence["Range"] = ()  # the FROM clause that it is selected from
    unlisted: Sequence[Field] = ()  # columns that can be named, but are not part of `*`
    _index: dict[str, list[Field]] | None = None
    _gaps: list[Gap] | None = None

    def named(self, key: str) -> list[Field]:
        if self._index is None:
            self._index = {}
            for item in self.items:
                if isinstance(item, Field):
                    self._index.setdefault(item.column.key, []).append(item)
            for item in self.unlisted:
                self._index.setdefault(item.column.key, [item])
        return self._index.get(key, [])

    @property
    def gaps(self) -> list[Gap]:
        if self._gaps is None:
            self._gaps = [item for item in self.items if isinstance(item, Gap)]
        return self._gaps

    def with_items(self, items: Sequence[Item]) -> "Relation":
        return Relation(items, self.rows, self.counted, order=self.order, reads=self.reads)


UNPLACED = Gap("", Node(), lambda _: Node(), nameless=True)  # follows columns that stand somewhere inside a gap


def labels_of(items: Iterable[Item]) -> str:
    """The tables whose unknown columns are among the items, for a message."""
    labels = list(dict.fromkeys(item.label for item in items if isinstance(item, Gap) and item.label))
    return " and ".join(labels) if len(labels) <= 4 else f"{', '.join(labels[:3])} and {len(labels) - 3} more"


def passed_on(node: Node) -> Iterator[Node]:
    """The node, then each value that it merely passes on."""
    yield node
    while node.source is None and node.origin and not node.origin.computes and len(node.data) == 1:
        node = node.data[0]
        yield node


def struct(relation: Relation) -> Node:
    """One value that holds all the relation's columns."""
    node = computed(item.node for item in relation.items)
    node.members = relation
    node.structured = True
    return node


def field_of(value: Node, column: Column) -> Node:
    """One field of a value whose fields are not built here. Edges from a stored column name it as their path."""
    node = Node([value])
    node.path, node.structured = (column.name,), False
    return node


def member(node: Node, column: Column) -> Node:
    """One field of a struct value."""
    copies: dict[tuple[Node, bool], Node] = {}
    pending: list[tuple[Node, bool]] = []

    def narrowed(value: Node, has_field: bool = True, intact: bool = True) -> Node:
        """A value is `intact` if nothing is computed from it on the way to the node."""
        if not value.structured:
            return field_of(value, column) if has_field else computed([value])
        if value.members is not None:
            found = value.members.named(column.key)
            gaps = [gap for gap in value.members.gaps if gap.may_hold(column.key)]
            if not found and value.source is not None:
                return field_of(value, column)
            if found:
                return _spelled(found, column)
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


def _spelled(fields: Sequence[Field], column: Column) -> Node:
    """Return the one of some fields, which differ only in case, that a name means. A key in another case is NULL."""
    for one in fields:
        if one.column.name == column.name:
            return one.node
    return Node() if column.type == fields[0].column.type == KEY else fields[0].node


def members_of(node: Node) -> list[Column] | None:
    """The fields of a struct value, where all are known."""
    members = first_struct(node)
    if members is None or members.gaps:
        return None
    return [item.column for item in members.items if isinstance(item, Field)]


def first_struct(node: Node) -> Relation | None:
    """The first of the structs that a value may be, which names its fields."""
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
    for one, other in zip(left, right, strict=False):
        if not (isinstance(one, Field) and isinstance(other, Field)):
            break
        pairs.append((one, other))
    return pairs


def blurred(nodes: Iterable[Node]) -> Node:
    """The values, for where it is not known which column they land in. Their sources count by dataset only."""
    node = Node(nodes)
    node.extent = OPAQUE
    node.structured = False
    return node
