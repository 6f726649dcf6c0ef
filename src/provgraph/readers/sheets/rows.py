"""Reads the rows under a header: splits them into blocks, fills their blank cells, and notes what is left out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from provgraph.readers.files.spreadsheets import Grid
from provgraph.readers.sheets.cells import names_in
from provgraph.readers.sheets.headings import LEVELS, SIDES, Layout, Rows, labels, layout_at, meanings, simplified

_TABLE_ROLES = [f"{side}-{level}" for side in SIDES for level in LEVELS[:-1]]
_MERGED = ("target-column", "transformation")
_ALIASED = re.compile(r"([\w$#.]+) (?:as )?(\w+)(?=\s*(?:[,;\n]|$))", re.IGNORECASE)
_Cells = dict[str, list[str]]  # by role
_SIGN_OFF = re.compile("(?:prepared|approved|reviewed|signedoff)by")  # a sign-off below the last link
RETIRED_SHEET = re.compile(r"(?<![a-z])(?:deprecated|obsolete|do not use)(?![a-z])", re.IGNORECASE)
_RETIRED_ROW = re.compile("deprecated|obsolete|donotuse|deleted|removed|dropped|retired|inactive|cancell?ed|outofscope")
_STATUS = re.compile("(?:mapping|row)?status")
_CONDITION = re.compile(r"\b(?:joins?|filters?|where)\b", re.IGNORECASE)
_ROWS_IN_NOTE = 5


class Block(NamedTuple):
    """A run of rows with the same header and labels."""

    layout: Layout
    labels: dict[str, str]  # the labelled values above it, by role
    numbers: list[int]  # of its rows that are not blank


class Row(NamedTuple):
    """A row of a mapping sheet, with its blank cells filled in."""

    number: int
    cells: _Cells
    source_words: set[str]  # the words in the source columns of all rows with its target

    def cell(self, role: str, position: int = 0) -> str:
        """Return the cell for a role, or "". If there are several source columns, `position` picks the one for each."""
        cells = self.cells.get(role) or [""]
        return cells[min(position, len(cells) - 1)]


def rows_of(grid: Grid, blocks: Sequence[Block], defaults: Mapping[str, str]) -> list[Row]:
    """Return the rows of the blocks, with defaults, merged cells and table aliases filled in."""
    rows: list[Row] = []
    sources: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for number, cells in _filled_rows(grid, blocks, defaults):
        _expand_aliases(cells)
        words = _words(*cells.get("source-column", ()))
        # The formula above shows that this row's target was a merged cell.
        follows = rows and rows[-1].number == number - 1 and words and words <= _words(rows[-1].cell("transformation"))
        if follows and not any(cell for role in _MERGED for cell in cells.get(role, ())):
            cells |= {role: rows[-1].cells.get(role, []) for role in _MERGED}
        source_words = sources[(*cells.get("target-table", ()), *cells.get("target-column", ()))]
        source_words |= words
        rows.append(Row(number, cells, source_words))
    return rows


def _words(*texts: str) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts).casefold()))


def _filled_rows(grid: Grid, blocks: Sequence[Block], defaults: Mapping[str, str]) -> Iterator[tuple[int, _Cells]]:
    """Yield each row's index and cells. A blank table, schema or database takes the value above it.

    That is how merged cells look in a file that was saved as text.
    """
    general: dict[str, str] = {}
    above: _Cells = {}
    for layout, block_labels, numbers in blocks:
        general |= block_labels | dict(defaults)
        above |= {
            role: [general[role]]
            for role in _TABLE_ROLES
            if role in block_labels or (role in general and role not in above)
        }
        by_row = {number: _cells(grid.rows[number], layout) for number in numbers}
        repeated = _repeated_roles(list(by_row.values()))
        for number, cells in by_row.items():
            if title := _section_title(grid.rows[number], cells, layout):
                if "target-table" not in general:
                    above["target-table"] = [title]
                continue
            for role in _TABLE_ROLES:
                if any(cells.get(role, ())):
                    above[role] = cells[role]
                elif role in repeated and _is_really_blank(cells, above, role):
                    cells[role] = [general.get(role, "")]
                    above |= {role: cells[role]} if role != "source-table" else {}
                elif role in above and not _is_table_only(cells, role):
                    cells[role] = above[role]
            for role, text in general.items():
                if role not in _TABLE_ROLES and not any(cells.get(role, ())):
                    cells[role] = [text]
            yield number, cells


def _cells(line: Sequence[str], layout: Layout) -> _Cells:
    """Return a row's cells by role.

    If one column has several table cells, such as entity and file, the first counts.
    """
    cells = {role: [line[n] for n in numbers] for role, numbers in layout.columns.items()}
    for role in (role for role in _TABLE_ROLES if role in cells):
        if len(cells.get(role.partition("-")[0] + "-column", ())) <= 1:
            cells[role] = [next(filter(None, cells[role]), "")]
    return cells


def _repeated_roles(rows: Sequence[_Cells]) -> set[str]:
    """Return the roles that the sheet repeats in every row. For those, a blank does not mean "same as above"."""
    score: Counter[str] = Counter()
    for last, cells in pairwise(rows):
        for role in (role for role in _TABLE_ROLES if role in cells and any(cells.get("source-column", ()))):
            score[role] += (cells[role] == last[role]) if any(cells[role]) else -1
    return {role for role, count in score.items() if count > 0}


def _is_really_blank(cells: _Cells, above: _Cells, role: str) -> bool:
    """Return whether a blank cell of a repeated role is really blank, so that the value above does not apply."""
    table = f"{role.partition('-')[0]}-table"
    if role == table:
        return role == "source-table"
    return any(cells.get(table, ())) and cells[table] != above.get(table)


def _expand_aliases(cells: _Cells) -> None:
    """Replace table aliases by their tables, as in a row that has `orders o` and `o.id`."""
    users = [role for role in ("source-column", "transformation") if role in cells]
    for alias in [match for cell in cells.get("source-table", ()) for match in _ALIASED.finditer(cell)]:
        qualifier = re.compile(rf"(?<![\w.]){alias[2]}\.(?=\S)", re.IGNORECASE)
        if any(qualifier.search(cell) for role in users for cell in cells[role]):
            cells["source-table"] = [cell.replace(alias[0], alias[1]) for cell in cells["source-table"]]
            cells |= {role: [qualifier.sub(f"{alias[1]}.", cell) for cell in cells[role]] for role in users}


def _is_table_only(cells: _Cells, role: str) -> bool:
    """Return whether the role is a table in a sheet without columns, where a blank table is not filled in."""
    side, _, level = role.partition("-")
    return level == "table" and f"{side}-column" not in cells and "target-column" not in cells


def _section_title(line: list[str], cells: _Cells, layout: Layout) -> str:
    """Return the target table if the row is a section title, which starts in the first cell and names no column."""
    title = next(filter(None, line))
    if "target-table" in layout.columns or any(cells.get("source-column", ())) or any(cells.get("target-column", ())):
        return ""
    label, _, name = (part.strip() for part in title.rpartition(":"))
    labelled = "table" in (meanings(label) or ())
    alone = line[0] and line.count(title) * 2 >= sum(map(bool, line))
    return name if alone and names_in(name) and (labelled or " " not in title) else ""  # not "Address fields"


def blocks(rows: Rows, layout: Layout, chosen: Mapping[str, Sequence[str]]) -> Iterator[Block]:
    """Split a sheet into blocks. A new one starts at another header row, or at a label such as "Table: orders"."""
    headings = set(map(simplified, rows[layout.header])) - {""}
    title_labels = {_first_label(row) for row in rows[: layout.header] if any(row)}
    block = Block(layout, labels(rows[: layout.header]), [])
    for number in (n for n in range(layout.header + 1, len(rows)) if any(rows[n])):
        line = rows[number]
        cells = [simplified(cell) for cell in line if cell]
        if sum(cell in headings for cell in cells) * 2 > len(cells) and (
            next_layout := _next_header(rows, number, block.layout, chosen)
        ):
            titles: list[Sequence[str]] = []
            while block.numbers and _first_label(rows[block.numbers[-1]]) in title_labels:
                titles.insert(0, rows[block.numbers.pop()])
            yield block
            block = Block(next_layout, labels(titles), [])
        elif ":" in next(filter(None, line)) and (row_labels := labels([line])):
            yield block
            block = Block(block.layout, row_labels, [])
        elif not (_SIGN_OFF.fullmatch(_first_label(line)) and block.numbers[-1:] != [number - 1]):
            block.numbers.append(number)
    yield block


def _first_label(row: Sequence[str]) -> str:
    """Return the simplified text of a row's first cell, up to any colon."""
    return simplified(next(filter(None, row)).partition(":")[0])


def _next_header(rows: Rows, number: int, last: Layout, chosen: Mapping[str, Sequence[str]]) -> Layout | None:
    """Return the layout if the row is another header, or else None."""
    if list(map(simplified, rows[number])) == list(map(simplified, rows[last.header])):
        return last
    layout = layout_at(rows, number, chosen)
    return layout if layout.complete and not chosen else None


def is_retired(grid: Grid, layout: Layout, row: Row) -> bool:
    """Return whether a row has a status such as "deprecated"."""
    pairs = zip(grid.rows[layout.header], grid.rows[row.number], strict=True)
    return any(_STATUS.fullmatch(simplified(a)) and _RETIRED_ROW.fullmatch(simplified(b)) for a, b in pairs if b)


def omissions(grid: Grid, layout: Layout, rows: Sequence[Row]) -> Iterator[str]:
    """Yield a note for each kind of row or column that is not read, so that nothing is left out silently."""
    if retired := [row for row in rows if is_retired(grid, layout, row)]:
        yield f"Left out, as their status says that they are no longer used: {_places(grid, retired)}."
    without_target = [
        row
        for row in rows
        if names_in(row.cell("source-column")) and not row.cell("target-column") and not row.cell("kind")
    ]
    if without_target:
        yield f"Left out, as they have a source and no target column: {_places(grid, without_target)}."
    read = {number for numbers in layout.columns.values() for number in numbers}
    for number, heading in (pair for pair in enumerate(grid.rows[layout.header]) if pair[0] not in read):
        values = {(simplified(row.cell("source-table")), grid.rows[row.number][number]) for row in rows}
        values = {(table, text) for table, text in values if text}
        if values and _CONDITION.search(heading.replace("_", " ")):
            yield f'"{heading}" is not read. State each column of a condition in a row of the kind row-control.'
        elif simplified(heading) == "sourcesystem":
            tables = [table for table, system in values if table and names_in(system)]
            if len(set(tables)) < len(tables):
                yield (
                    "Tables of one name in several source systems are treated as one table. To keep them apart, "
                    f'use link import --column "source-namespace={heading}".'
                )


def _places(grid: Grid, rows: Sequence[Row]) -> str:
    numbers = ", ".join(str(row.number + 1) for row in rows[1:_ROWS_IN_NOTE])
    more = f" and {len(rows) - _ROWS_IN_NOTE:,} more" if rows[_ROWS_IN_NOTE:] else ""
    return grid.place(rows[0].number) + f", {numbers}" * bool(numbers) + more
