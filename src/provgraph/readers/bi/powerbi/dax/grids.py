"""The tables that DAX works with, and the functions that make one from others."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from provgraph.readers.etl.rows import product_of
from provgraph.readers.flow.nodes import Node, chosen, computed, rows_of


class Cell(NamedTuple):
    table: str  # the model's table that it still is a column of
    name: str
    node: Node
    implied: bool = False  # it came with its whole table, and was not named


class Grid(NamedTuple):
    cells: tuple[Cell, ...] = ()
    rows: tuple[Node, ...] = ()  # the conditions that decide its rows
    counted: tuple[Node, ...] = ()  # the model's tables whose rows they are

    def find(self, name: str, table: str | None = None) -> Cell | None:
        wanted = (cell for cell in reversed(self.cells) if cell.name.lower() == name.lower())
        return next((cell for cell in wanted if table is None or cell.table.lower() == table.lower()), None)

    def named(self) -> list[Node]:
        return [cell.node for cell in self.cells if not cell.implied]

    def where(self, conditions: Iterable[Node]) -> "Grid":
        return self._replace(rows=(*self.rows, *conditions))


Value = Node | Grid


def node_of(value: Value) -> Node:
    """Return a value as a node. A table stands for its one value, or as a filter for the columns that it names."""
    return value if isinstance(value, Node) else Node(value.named(), list(value.rows))


def grid_of(value: Value) -> Grid:
    """Return a value as a table. What an unknown function gives may be a table of any columns."""
    return value if isinstance(value, Grid) else Grid((Cell("", "Value", value),), counted=(value,))


def beside(grids: list[Grid]) -> Grid:
    """Return a table with the columns and the conditions of all the tables."""
    return Grid(*(tuple(entry for grid in grids for entry in grid[part]) for part in range(3)))  # type: ignore[arg-type]


def _union(grids: list[Grid]) -> Grid:
    """Return the union of tables. Columns are matched by position, and named by the first table."""
    cells = (
        Cell(
            cell.table,
            cell.name,
            chosen(branch.cells[position].node for branch in grids if position < len(branch.cells)),
        )
        for position, cell in enumerate(grids[0].cells)
    )
    return beside(grids)._replace(cells=tuple(cells))


def _compared(grids: list[Grid]) -> Grid:
    return grids[0].where([*(cell.node for grid in grids for cell in grid.cells), *beside(grids[1:]).rows])


def _naturally_joined(grids: list[Grid]) -> Grid:
    left, right = grids[0], beside(grids[1:])
    common = [(shared, cell) for cell in right.cells if (shared := left.find(cell.name, cell.table))]
    cells = (*left.cells, *(cell for cell in right.cells if not left.find(cell.name, cell.table)))
    return beside(grids)._replace(cells=cells).where(cell.node for pair in common for cell in pair)


def _cross_joined(grids: list[Grid]) -> Grid:
    return beside(grids).where([product_of(*(rows_of(*grid.rows) for grid in grids))])


def _treated_as(grids: list[Grid]) -> Grid:
    return beside(grids[1:]).where([node_of(grids[0])])


def _series(name: str) -> Callable[[list[Grid]], Grid]:
    return lambda grids: Grid((Cell("", name, computed(map(node_of, grids))),))


def _distinct(grids: list[Grid]) -> Grid:
    return grids[0].where(grids[0].named())


OF_GRIDS: dict[str, Callable[[list[Grid]], Grid]] = {
    **dict.fromkeys(("all", "allselected", "allnoblankrow", "allcrossfiltered", "removefilters"), beside),
    **dict.fromkeys(("keepfilters", "filters", "rollup", "rollupgroup", "rollupissubtotal", "addmissingitems"), beside),
    **dict.fromkeys(("values", "distinct"), _distinct),
    **dict.fromkeys(("except", "intersect"), _compared),
    **dict.fromkeys(("naturalinnerjoin", "naturalleftouterjoin"), _naturally_joined),
    **dict.fromkeys(("calculatetable", "allexcept"), lambda grids: grids[0].where(map(node_of, grids[1:]))),
    **dict.fromkeys(("calendar", "calendarauto"), _series("Date")),
    "generateseries": _series("Value"),
    "crossjoin": _cross_joined,
    "treatas": _treated_as,
    "union": _union,
}
