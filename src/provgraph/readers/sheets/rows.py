"""Walks the rows under a header, and fills in what a row leaves to those above it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from provgraph.readers.files.spreadsheets import Grid
from provgraph.readers.sheets.blocks import Block
from provgraph.readers.sheets.cells import names_in
from provgraph.readers.sheets.headings import LEVELS, SIDES, Layout, meanings

_HOLDERS = [f"{side}-{level}" for side in SIDES for level in LEVELS[:-1]]
_MERGED = ("target-column", "transformation")
_ALIASED = re.compile(r"([\w$#.]+) (?:as )?(\w+)(?=\s*(?:[,;\n]|$))", re.IGNORECASE)
_Cells = dict[str, list[str]]  # by role


class Row(NamedTuple):
    number: int
    cells: _Cells
    beside: set[str]  # the words in the source columns of all rows with its target

    def one(self, role: str, position: int = 0) -> str:
        """Where a sheet has several source columns, each may have a table of its own."""
        cells = self.cells.get(role) or [""]
        return cells[min(position, len(cells) - 1)]


def rows_of(grid: Grid, blocks: Sequence[Block], defaults: Mapping[str, str]) -> list[Row]:
    rows: list[Row] = []
    sources: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for number, cells in _filled(grid, blocks, defaults):
        _expand_aliases(cells)
        own = _words(*cells.get("source-column", ()))
        # The formula above shows that this row's target was a merged cell.
        follows = rows and rows[-1].number == number - 1 and own and own <= _words(rows[-1].one("transformation"))
        if follows and not any(cell for role in _MERGED for cell in cells.get(role, ())):
            cells |= {role: rows[-1].cells.get(role, []) for role in _MERGED}
        beside = sources[(*cells.get("target-table", ()), *cells.get("target-column", ()))]
        beside |= own
        rows.append(Row(number, cells, beside))
    return rows


def _words(*texts: str) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts).casefold()))


def _filled(grid: Grid, blocks: Sequence[Block], defaults: Mapping[str, str]) -> Iterator[tuple[int, _Cells]]:
    """A blank table, schema or database is the one above, as merged cells are in a file that was saved as text."""
    general: dict[str, str] = {}
    above: _Cells = {}
    for layout, labels, numbers in blocks:
        general |= labels | dict(defaults)
        above |= {
            role: [general[role]] for role in _HOLDERS if role in labels or (role in general and role not in above)
        }
        own = {number: _cells(grid.rows[number], layout) for number in numbers}
        repeated = _repeated(list(own.values()))
        for number, cells in own.items():
            if title := _section(grid.rows[number], cells, layout):
                if "target-table" not in general:
                    above["target-table"] = [title]
                continue
            for role in _HOLDERS:
                if any(cells.get(role, ())):
                    above[role] = cells[role]
                elif role in repeated and _starts_anew(cells, above, role):
                    cells[role] = [general.get(role, "")]
                    above |= {role: cells[role]} if role != "source-table" else {}
                elif role in above and not _names_its_own(cells, role):
                    cells[role] = above[role]
            for role, text in general.items():
                if role not in _HOLDERS and not any(cells.get(role, ())):
                    cells[role] = [text]
            yield number, cells


def _cells(line: Sequence[str], layout: Layout) -> _Cells:
    """Of a table and an entity, or a file, for one column, the first that is given counts."""
    cells = {role: [line[n] for n in numbers] for role, numbers in layout.columns.items()}
    for role in (role for role in _HOLDERS if role in cells):
        if len(cells.get(role.partition("-")[0] + "-column", ())) <= 1:
            cells[role] = [next(filter(None, cells[role]), "")]
    return cells


def _repeated(rows: Sequence[_Cells]) -> set[str]:
    """The roles that the sheet writes out in row after row, so that a blank is no ditto."""
    score: Counter[str] = Counter()
    for last, cells in pairwise(rows):
        for role in (role for role in _HOLDERS if role in cells and any(cells.get("source-column", ()))):
            score[role] += (cells[role] == last[role]) if any(cells[role]) else -1
    return {role for role, count in score.items() if count > 0}


def _starts_anew(cells: _Cells, above: _Cells, role: str) -> bool:
    table = f"{role.partition('-')[0]}-table"
    if role == table:
        return role == "source-table"
    return any(cells.get(table, ())) and cells[table] != above.get(table)


def _expand_aliases(cells: _Cells) -> None:
    """`orders o`, where the row goes on to say `o.id`."""
    users = [role for role in ("source-column", "transformation") if role in cells]
    for found in [found for cell in cells.get("source-table", ()) for found in _ALIASED.finditer(cell)]:
        qualifier = re.compile(rf"(?<![\w.]){found[2]}\.(?=\S)", re.IGNORECASE)
        if any(qualifier.search(cell) for role in users for cell in cells[role]):
            cells["source-table"] = [cell.replace(found[0], found[1]) for cell in cells["source-table"]]
            cells |= {role: [qualifier.sub(f"{found[1]}.", cell) for cell in cells[role]] for role in users}


def _names_its_own(cells: _Cells, role: str) -> bool:
    """A sheet of whole tables has no columns to go on with, so a blank table there is no table."""
    side, _, level = role.partition("-")
    return level == "table" and f"{side}-column" not in cells and "target-column" not in cells


def _section(line: list[str], cells: _Cells, layout: Layout) -> str:
    """The target table that a row announces for those below it, by standing first and naming no column."""
    title = next(filter(None, line))
    if "target-table" in layout.columns or any(cells.get("source-column", ())) or any(cells.get("target-column", ())):
        return ""
    label, _, name = (part.strip() for part in title.rpartition(":"))
    labelled = "table" in (meanings(label) or ())
    alone = line[0] and line.count(title) * 2 >= sum(map(bool, line))
    return name if alone and names_in(name) and (labelled or " " not in title) else ""  # not "Address fields"
