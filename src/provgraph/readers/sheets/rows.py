"""Walks the rows under a header, and fills in what a row leaves to those above it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from provgraph.readers.grids import Grid
from provgraph.readers.sheets.cells import names_in
from provgraph.readers.sheets.headings import LEVELS, SIDES, Layout, meanings, preamble, simplified

_HOLDERS = [f"{side}-{level}" for side in SIDES for level in LEVELS[:-1]]


class Row(NamedTuple):
    number: int
    cells: dict[str, list[str]]  # by role

    def one(self, role: str, position: int = 0) -> str:
        """Where a sheet has several source columns, each may have a table of its own."""
        cells = self.cells.get(role) or [""]
        return cells[min(position, len(cells) - 1)]


def rows_of(grid: Grid, layout: Layout, defaults: Mapping[str, str]) -> Iterator[Row]:
    """A blank table, schema or database is the one above, as merged cells are in a file that was saved as text."""
    header = [simplified(cell) for cell in grid.rows[layout.header]]
    general = preamble(grid.rows, layout.header) | dict(defaults)
    above = {role: [text] for role, text in general.items() if role in _HOLDERS}
    for number, line in enumerate(grid.rows[layout.header + 1 :], layout.header + 1):
        cells = {role: [line[n] for n in numbers] for role, numbers in layout.columns.items()}
        if not any(line) or [simplified(cell) for cell in line] == header:
            continue
        if title := _section(line, cells, layout):
            if "target-table" not in general:
                above["target-table"] = [title]
            continue
        for role in _HOLDERS:
            if any(cells.get(role, ())):
                above[role] = cells[role]
            elif role in above and not _names_its_own(cells, role):
                cells[role] = above[role]
        for role, text in general.items():
            if role not in _HOLDERS and not any(cells.get(role, ())):
                cells[role] = [text]
        yield Row(number, cells)


def _names_its_own(cells: dict[str, list[str]], role: str) -> bool:
    """A sheet of whole tables has no columns to go on with, so a blank table there is no table."""
    side, _, level = role.partition("-")
    return level == "table" and f"{side}-column" not in cells and "target-column" not in cells


def _section(line: list[str], cells: dict[str, list[str]], layout: Layout) -> str:
    """The target table that a row announces for those below it, by standing first and naming no column."""
    title = next(filter(None, line))
    if "target-table" in layout.columns or any(cells.get("source-column", ())) or any(cells.get("target-column", ())):
        return ""
    label, _, name = (part.strip() for part in title.rpartition(":"))
    labelled = "table" in (meanings(label) or ())
    alone = line[0] and line.count(title) * 2 >= sum(map(bool, line))
    return name if alone and names_in(name) and (labelled or " " not in title) else ""  # not "Address fields"
