"""Tables and columns as a replay knows them. Each keeps its identity through renames, and remembers what fed it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from provgraph.model.lineage import COLUMN_CONTROL, COPY, DATA, ROW_CONTROL, ProcessEdge
from provgraph.model.migrations import Event, Key, Label
from provgraph.model.names import Name


class Removal(NamedTuple):
    job: str
    why: str


@dataclass(eq=False, slots=True)
class Statement:
    """An event, with the objects that its names meant when it ran."""

    job: str
    key: Key
    event: Event
    time: int
    sources: dict[Name, "Object"] = field(default_factory=dict)
    targets: dict[Name, "Object"] = field(default_factory=dict)
    ended: int | None = None  # when it was replaced or dropped, if it defines a view or a routine
    routine: "Statement | None" = None  # whose body contains it


class Flow(NamedTuple):
    """An edge into an object, with the statement that made it."""

    statement: Statement
    edge: ProcessEdge


@dataclass(eq=False, slots=True)
class Object:
    """A table, a view or a column."""

    names: list[Name]  # the last is its name now; only the column's key counts in a column's
    label: Label
    table: "Object | None" = None
    removal: Removal | None = None
    columns: dict[str, "Object"] = field(default_factory=dict)
    created: bool = False  # by a migration
    complete: bool = False
    definition: Statement | None = None  # of a view
    inflows: list[Flow] = field(default_factory=list)
    feeds: list["Object"] = field(default_factory=list)
    views: list[Statement] = field(default_factory=list)  # the definitions that read it
    children: dict["Object", list["Object"]] = field(
        default_factory=dict
    )  # each with the columns that it also declares itself

    @property
    def whole(self) -> "Object":
        return self.table or self

    @property
    def name(self) -> Name:
        return self.table.name.child(self.names[-1].column or "") if self.table else self.names[-1]

    @property
    def shown(self) -> Label:
        return Label(self.whole.label.parts, self.label.column)

    @property
    def gone(self) -> Removal | None:
        return self.whole.removal or self.removal

    def successor(self) -> "Object | None":
        """Return the object that has taken over both its values and its name, as when a table is rebuilt."""
        seen, pending = {self}, [self]
        while pending:
            for other in pending.pop().feeds:
                if not other.gone and self._shares_a_name(other):
                    return other
                if other.gone and other not in seen:
                    seen.add(other)
                    pending.append(other)
        return None

    def _shares_a_name(self, other: "Object") -> bool:
        keys = {name.column for name in self.names} & {name.column for name in other.names}
        return bool(keys and set(self.whole.names) & set(other.whole.names))


def surviving(
    source: Object, target: Object, edge: ProcessEdge, time: int
) -> Iterator[tuple[Object, Object, ProcessEdge]]:
    """Yield the edges that replace one in the end. A source that is gone is passed through, like a temporary table."""
    pending, seen = [(source, target, edge._replace(source=target.name, target=target.name), time)], set()
    while pending:
        if (state := pending.pop()) in seen:
            continue
        seen.add(state)
        current, into, outer, until = state
        survivor = current.successor() if current.gone else current
        if survivor is not None and (survivor is current or survivor not in (into, into.whole)):
            if current is source or survivor not in (into, into.whole):
                yield survivor, into, outer
            continue
        for (statement, inner), fed in _inflows(current, until):
            origin = statement.sources[inner.source]
            joined = _joined(inner, outer, fed is current and current.table is not None)
            coarse = joined.opaque or (current.table is None and inner.kind == DATA)
            lands = into.whole if joined.opaque or joined.kind == ROW_CONTROL else into
            then = until if statement.targets[inner.target].whole.definition else statement.time
            pending.append((origin.whole if coarse else origin, lands, joined, then))


def _inflows(target: Object, until: int) -> Iterator[tuple[Flow, Object]]:
    """Yield what had reached the object, or had decided its rows, by a time."""
    for fed in (target, target.table) if target.table else (target, *target.columns.values()):
        for flow in fed.inflows if fed is target or fed.gone else ():
            statement, edge = flow
            in_force = statement.time < until and (statement.ended is None or statement.ended > until)
            if in_force and (edge.kind != COLUMN_CONTROL or target.table):
                yield flow, fed


def _joined(inner: ProcessEdge, outer: ProcessEdge, by_column: bool) -> ProcessEdge:
    """Return the edge for a path of two edges through an object that is gone."""
    kind = outer.kind if inner.kind == DATA or outer.kind != DATA else inner.kind
    opaque = inner.opaque or outer.opaque
    effect = outer.effect if inner.effect == COPY or outer.effect not in (COPY, "") else inner.effect
    whole_copy = inner.effect == COPY and not inner.target_field
    return outer._replace(
        kind=ROW_CONTROL if opaque and kind != DATA else kind,
        opaque=opaque,
        effect=effect if kind == DATA and by_column and not opaque else "",
        assumed=(inner.assumed or outer.assumed) and not opaque,
        source_field="" if opaque else ".".join(filter(None, (inner.source_field, outer.source_field * whole_copy))),
        target_field="" if opaque or kind == ROW_CONTROL else outer.target_field,
    )
