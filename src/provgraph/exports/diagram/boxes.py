"""Folds a sketch into a readable number of boxes. Each box counts the objects that are folded into it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from provgraph.exports.diagram.sketch import CONTROL, Model, Sketch, Table
from provgraph.exports.text.branches import braced
from provgraph.exports.text.plain import counted
from provgraph.lineage.walk_edges import EdgeSummary
from provgraph.model.field_paths import with_field
from provgraph.model.lineage import DATA
from provgraph.model.results import Node

LEVELS = ("auto", "models", "tables", "columns")
MAX_BOXES = 300  # a hard limit, because layout time grows faster than the number of boxes
MAX_ROWS = 3000
_SIDES = {"upstream": "the lineage", "downstream": "the impact", CONTROL: "the control flow"}
_FEW_COLUMNS = 3  # this many columns take hardly more space than a note that counts them


class Limits(NamedTuple):
    """How much of a diagram is open by default."""

    boxes: int
    rows: int
    page: int  # of a dataset's columns, a model's datasets, or one side's models
    lines: int  # from the columns of a dataset that is the origin


SCREEN = Limits(36, 260, 20, 600)
PAPER = Limits(120, 1200, 80, 1500)


@dataclass(slots=True)
class Part:
    """A box's head or one of its rows: something that an arrow can touch and a user can select."""

    key: str  # an object's IRI, a model's id, or "more:" and the key of the parent
    label: str
    title: str
    node: Node | None = None
    stop: str | None = None
    opens: tuple[str, int] | None = None  # what to open, and to how many children; 0 closes it
    by_control: bool = False  # reached only over a control edge
    number: int = 0


@dataclass(slots=True)
class Box:
    kind: str  # group, more, or the type of a dataset
    head: Part
    caption: str
    note: str = ""
    rows: list[Part] = field(default_factory=list)
    model: str | None = None  # the open model that it came out of


@dataclass(slots=True)
class Arrow:
    number: int
    source: Part
    target: Part
    kind: str
    edges: list[EdgeSummary]


class Diagram:
    """The boxes and arrows of a sketch.

    `opened` gives the number of children to show for a model, a dataset or a side. `level` decides for the others.
    """

    def __init__(
        self, sketch: Sketch, limits: Limits, level: str = "auto", opened: Mapping[str, int] | None = None
    ) -> None:
        self.sketch = sketch
        self.boxes: list[Box] = []
        self.parts: list[Part] = []
        self.part_of: dict[str, Part] = {}  # by object
        self.folded = False
        self.full = False  # more was asked for than is drawn
        self._limits, self._level, self._opened = limits, level, opened or {}
        self._tables: list[tuple[Table, Box]] = []
        self._place_models()
        self._place_columns()
        for box in self.boxes:
            for part in (box.head, *box.rows):
                part.number = len(self.parts)
                self.parts.append(part)
        self.arrows = self._arrows()
        for iri, reason in sketch.stops.items():  # a closed box shows the marks of its contents
            if self.part_of[iri].stop != "depth":
                self.part_of[iri].stop = reason

    def _place_models(self) -> None:
        sketch, limits = self.sketch, self._limits
        self._add_table(sketch.table_of[sketch.origin.id], None)
        fits = len(sketch.tables) <= limits.boxes
        shown: list[Model] = []
        for direction in sketch.sides:
            models = [model for model in sketch.models.values() if model.direction == direction]
            wanted = self._opened.get(direction, len(models) if fits else limits.page)
            if asked := [model for model in models[wanted:] if self._opened.get(model.id)]:
                models = [
                    *models[:wanted],
                    *asked,
                    *(other for other in models[wanted:] if not self._opened.get(other.id)),
                ]
                wanted += len(asked)
            count = self._boxes_allowed(min(wanted, len(models)), len(shown))
            shown += models[:count]
            if rest := models[count:]:
                tables = [table for model in rest for table in model.tables]
                self._add_rest(direction, count, _more(len(rest), "model"), _SIDES[direction], tables, _size(tables))
        spare = limits.boxes - len(shown) - 1
        for position, model in enumerate(shown):
            size = len(model.tables)
            if self._level == "auto":
                usual = size if fits or size - 1 <= min(spare, limits.page) else 0
                spare -= max(usual - 1, 0)
            else:
                usual = 0 if self._level == "models" else size if fits else limits.page
            self._add_model(
                model, self._boxes_allowed(min(self._opened.get(model.id, usual), size), len(shown) - position)
            )

    def _boxes_allowed(self, wanted: int, reserved: int) -> int:
        """Return how many of the wanted boxes fit beside those that are drawn or reserved."""
        free = max(MAX_BOXES - len(self.boxes) - reserved, 0)
        self.full |= wanted > free
        return min(wanted, free)

    def _add_model(self, model: Model, count: int) -> None:
        for table in model.tables[:count]:
            self._add_table(table, model)
        rest = model.tables[count:]
        if rest and count:
            columns = sum(len(table.columns) for table in rest)
            note = counted(columns, "column") if columns else ""
            self._add_rest(model.id, count, _more(len(rest), "dataset"), model.label, rest, note, model.id)
        elif rest:
            head = Part(model.id, model.name or model.namespace, f"{model.label}: {_size(rest)}")
            head.opens = (model.id, self._limits.page)
            self.boxes.append(Box("group", head, model.namespace if model.name else "namespace", _size(rest)))
            self._fold(rest, head)

    def _add_rest(
        self,
        key: str,
        count: int,
        label: str,
        caption: str,
        tables: Sequence[Table],
        note: str,
        model: str | None = None,
    ) -> None:
        """Add one box for the models or datasets that do not fit."""
        head = Part(f"more:{key}", label, f"{label} in {caption}", opens=(key, count + self._limits.page))
        self.boxes.append(Box("more", head, caption, note, model=model))
        self._fold(tables, head)

    def _fold(self, tables: Sequence[Table], into: Part) -> None:
        self.folded = True
        for table in tables:
            self.part_of[table.id] = into
            self.part_of |= dict.fromkeys(table.columns, into)

    def _add_table(self, table: Table, model: Model | None) -> None:
        first = table.first
        head = self.part_of[table.id] = Part(table.id, table.name, first.dataset, self.sketch.whole(table))
        removal = first.state if first.state in ("deleted", "archived") else None
        caption = " · ".join(filter(None, (first.namespace, table.model, removal)))
        self.boxes.append(Box(table.type, head, caption, model=model.id if model else None))
        self._tables.append((table, self.boxes[-1]))

    def _place_columns(self) -> None:
        limits = self._limits
        fits = sum(len(table.columns) for table in self.sketch.tables.values()) <= limits.rows
        free = MAX_ROWS
        for table, box in sorted(self._tables, key=lambda pair: pair[0].first.depth):
            size = len(table.columns)
            usual = size if size <= 2 * limits.page else limits.page
            is_origin = table.first.id == self.sketch.origin.id
            if self._level in ("models", "tables"):
                usual = int(is_origin and table.first.column is not None)
            elif self._level == "auto" and not fits and size > _FEW_COLUMNS:
                usual = usual if is_origin and (table.first.column or not self._fans_out(table)) else 0
            count = min(self._opened.get(table.id, usual), size)
            self.full |= count > free
            count = min(count, free)
            free -= count
            self._add_columns(table, box, count)

    def _fans_out(self, table: Table) -> bool:
        """Return whether the lines from a dataset's columns would be too many to tell apart."""
        tables, columns = self.sketch.table_of, set(table.columns)
        pairs = {(edge.source, tables[edge.target].id) for edge in self.sketch.edges if edge.source in columns}
        pairs |= {(edge.target, tables[edge.source].id) for edge in self.sketch.edges if edge.target in columns}
        counts = Counter(column for column, _ in pairs).values()
        return sum(min(count, self._limits.boxes) for count in counts) > self._limits.lines

    def _add_columns(self, table: Table, box: Box, count: int) -> None:
        noun = "column" if table.first.state is None else "property"
        columns = self.sketch.columns(table)
        box.head.by_control = all(node.via == "control" for node in (*columns, box.head.node) if node)
        for node in columns[:count]:
            label, title = (with_field(name, braced(node.fields)) for name in (node.column or "", node.name))
            box.rows.append(Part(node.id, label, title, node, by_control=node.via == "control"))
            self.part_of[node.id] = box.rows[-1]
        if table.columns:
            box.head.opens = (table.id, 0 if count else 2 * self._limits.page)
        if rest := columns[count:]:
            self.folded = True
            if count:
                label = _more(len(rest), noun)
                opens = (table.id, count + 2 * self._limits.page)
                box.rows.append(Part(f"more:{table.id}", label, f"{label} of {table.first.dataset}", opens=opens))
            else:
                box.note = counted(len(rest), noun)
            self.part_of |= dict.fromkeys((node.id for node in rest), box.rows[-1] if count else box.head)

    def _arrows(self) -> list[Arrow]:
        """Return one arrow for all the edges of a kind between two parts."""
        tables, parts = self.sketch.table_of, self.part_of
        edges = [  # most edges of a wide trace are inside a group
            edge
            for edge in self.sketch.edges
            if (part := parts[edge.source]) is not parts[edge.target] or part.key in tables
        ]
        by_column = {
            (source.id, target.id)
            for edge in edges
            if edge.kind == DATA
            for source, target in [(tables[edge.source], tables[edge.target])]
            if source.id != edge.source or target.id != edge.target
        }
        arrows: dict[tuple[int, int, str, bool], Arrow] = {}
        for edge in edges:
            if edge.kind == DATA and not edge.opaque and edge[:2] in by_column:
                continue  # column edges between the same datasets are drawn instead
            source, target = parts[edge.source], parts[edge.target]
            if source is target and source.key != edge.source:
                continue  # inside a closed box
            key = (source.number, target.number, edge.kind, edge.opaque)
            if key not in arrows:
                arrows[key] = Arrow(len(arrows), source, target, edge.kind, [])
            arrows[key].edges.append(edge)
        return list(arrows.values())


def _more(number: int, noun: str) -> str:
    return counted(number, f"more {noun}")


def _size(tables: Sequence[Table]) -> str:
    columns = sum(len(table.columns) for table in tables)
    whole, part = ("dataset", "column") if tables[0].first.state is None else ("document", "property")
    return counted(len(tables), whole) + (f", {counted(columns, part)}" if columns else "")
