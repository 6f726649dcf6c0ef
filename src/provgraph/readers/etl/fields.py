"""The graph of steps and fields that every ETL reader builds, from source columns to what a mapping writes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from provgraph.model.lineage import COPY
from provgraph.model.names import Name

EXACT = "exact"
ASSUMED = "assumed"  # its sources count only if a convention holds
OPAQUE = "opaque"  # its sources count by dataset only
PRESENT = "present"  # the dataset gives rows: worth an edge only if it has no other

EXPRESSION = "expression"

_MAX_PASSED = 12


class Origin(NamedTuple):
    """What `explain` shows of a node."""

    role: str  # expression, or the kind of condition: filter, lookup, join, group-by, ...
    text: str
    line: int
    scope: str = ""  # the step of the mapping that it stands in
    name: str = ""  # the field that an expression gives


@dataclass(slots=True, eq=False)
class Node:
    """A value, or a set of rows. Its `data` inputs land in it; its `control` inputs decide it. Cycles are allowed."""

    data: list["Node"] = field(default_factory=list)
    control: list["Node"] = field(default_factory=list)
    origin: Origin | None = None
    effect: str = COPY  # what it does to its data inputs, of which a copy is any one
    extent: str = EXACT
    source: Name | None = None
    through: tuple[str, ...] = ()  # the steps that pass it on unchanged, in their order
    shown: list["Node"] | None = None  # what `explain` follows in place of the inputs: the steps of embedded SQL


def leaf(source: Name, extent: str = EXACT) -> Node:
    return Node(source=source, extent=extent)


def computed(
    data: Iterable[Node], control: Iterable[Node] = (), origin: Origin | None = None, effect: str = ""
) -> Node:
    """A value that is made from its inputs, and so is none of them."""
    return Node(list(data), list(control), origin, effect)


def chosen(values: Iterable[Node], control: Iterable[Node] = (), origin: Origin | None = None) -> Node:
    """One of the values, unchanged."""
    return Node(list(values), list(control), origin)


def passed(value: Node, step: str) -> Node:
    """A chain of such steps stays one node, however long it is."""
    if not value.through:
        return Node([value], through=(step,))
    if value.through[-1] == step:
        return value
    before = value.through if len(value.through) < _MAX_PASSED else (*value.through[: _MAX_PASSED - 2], "...")
    return Node(value.data, through=(*before, step))


def condition(inputs: Iterable[Node], origin: Origin) -> Node:
    """A filter, a join or a lookup's keys. Put it in a value's `control`, or among the rows."""
    return Node([], list(inputs), origin, "")


def rows_of(*parts: Node) -> Node:
    """The rows that other rows and conditions decide."""
    return Node([], list(parts))


def blurred(inputs: Iterable[Node], origin: Origin | None = None) -> Node:
    """What an unknown step or function makes of its inputs. Only their datasets get edges."""
    return Node(list(inputs), [], origin, "", OPAQUE)


class Gap(NamedTuple):
    """Stands for fields whose names are not known, as those of `SELECT *` without DDL."""

    label: str
    whole: Node  # all that may flow through it
    resolve: Callable[[str], Node]  # the value of a field that is named, and so must be in it


@dataclass(slots=True)
class Rows:
    """What a query or a step gives. Names are matched without case."""

    fields: list[tuple[str, Node]] = field(default_factory=list)
    rows: Node = field(default_factory=Node)
    gap: Gap | None = None

    def listed(self, name: str) -> Node | None:
        key = name.lower()
        return next((value for own, value in self.fields if own.lower() == key), None)

    def find(self, name: str) -> Node | None:
        value = self.listed(name)
        return self.gap.resolve(name) if value is None and self.gap else value

    def values(self) -> list[Node]:
        return [value for _, value in self.fields] + ([self.gap.whole] if self.gap else [])


def unknown_rows(label: str, whole: Node, rows: Node | None = None) -> Rows:
    """Rows of which any field may come from any of `whole`."""
    return Rows([], rows or Node(), Gap(label, whole, lambda _: whole))


def has_sources(values: Iterable[Node]) -> bool:
    found = dict.fromkeys(values)
    pending = list(found)
    while pending:
        node = pending.pop()
        if node.source is not None:
            return True
        new = [part for part in node.data + node.control if part not in found]
        found.update(dict.fromkeys(new))
        pending += new
    return False


def counted(rows: Node) -> list[Node]:
    """The datasets that COUNT(*) reads in these rows."""
    found, pending, seen = {}, [rows], set()
    while pending:
        node = pending.pop()
        if node.source is not None and node.extent == PRESENT:
            found[node.source] = leaf(node.source)
        elif node.origin is None and node not in seen:
            seen.add(node)
            pending += reversed(node.control)
    return list(found.values())


def merged(parts: Sequence[Rows]) -> Rows:
    """The rows of all the parts, with their fields matched by name."""

    def value(name: str) -> Node:
        return chosen(found for part in parts if (found := part.find(name)))

    names = {name.lower(): name for part in parts for name, _ in part.fields}
    gaps = [part.gap for part in parts if part.gap]
    gap = Gap(" and ".join(one.label for one in gaps), chosen(one.whole for one in gaps), value) if gaps else None
    return Rows([(name, value(name)) for name in names.values()], rows_of(*(part.rows for part in parts)), gap)
