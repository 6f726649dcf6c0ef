"""Walks the rows under a header, and fills in what a row leaves to those above it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from provgraph.readers.files.spreadsheets import Grid
from provgraph.readers.sheets.cells import names_in
from provgraph.readers.sheets.headings import LEVELS, SIDES, Layout, Rows, labels, layout_at, meanings, simplified

_HOLDERS = [f"{side}-{level}" for side in SIDES for level in LEVELS[:-1]]
_MERGED = ("target-column", "transformation")
_ALIASED = re.compile(r"([\w$#.]+) (?:as )?(\w+)(?=\s*(?:[,;\n]|$))", re.IGNORECASE)
_Cells = dict[str, list[str]]  # by role
_SIGNED = re.compile("(?:prepared|approved|reviewed|signedoff)by")  # under the last link
RETIRED_SHEET = re.compile(r"(?<![a-z])(?:deprecated|obsolete|do not use)(?![a-z])", re.IGNORECASE)
_RETIRED_ROW = re.compile("deprecated|obsolete|donotuse|deleted|removed|dropped|retired|inactive|cancell?ed|outofscope")
_STATUS = re.compile("(?:mapping|row)?status")
_CONDITION = re.compile(r"\b(?:joins?|filters?|where)\b", re.IGNORECASE)
_ROWS_IN_NOTE = 5


class Block(NamedTuple):
    layout: Layout
    labels: dict[str, str]  # what is said above it, by role
    numbers: list[int]  # of its rows that are not blank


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
    for layout, block_labels, numbers in blocks:
        general |= block_labels | dict(defaults)
        above |= {
            role: [general[role]]
            for role in _HOLDERS
            if role in block_labels or (role in general and role not in above)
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


def blocks(rows: Rows, layout: Layout, chosen: Mapping[str, Sequence[str]]) -> Iterator[Block]:
    headings = set(map(simplified, rows[layout.header])) - {""}
    leads = {_lead(row) for row in rows[: layout.header] if any(row)}
    block = Block(layout, labels(rows[: layout.header]), [])
    for number in (n for n in range(layout.header + 1, len(rows)) if any(rows[n])):
        line = rows[number]
        cells = [simplified(cell) for cell in line if cell]
        if sum(cell in headings for cell in cells) * 2 > len(cells) and (
            found := _header(rows, number, block.layout, chosen)
        ):
            titles: list[Sequence[str]] = []
            while block.numbers and _lead(rows[block.numbers[-1]]) in leads:
                titles.insert(0, rows[block.numbers.pop()])
            yield block
            block = Block(found, labels(titles), [])
        elif ":" in next(filter(None, line)) and (said := labels([line])):
            yield block
            block = Block(block.layout, said, [])
        elif not (_SIGNED.fullmatch(_lead(line)) and block.numbers[-1:] != [number - 1]):
            block.numbers.append(number)
    yield block


def _lead(row: Sequence[str]) -> str:
    return simplified(next(filter(None, row)).partition(":")[0])


def _header(rows: Rows, number: int, last: Layout, chosen: Mapping[str, Sequence[str]]) -> Layout | None:
    if list(map(simplified, rows[number])) == list(map(simplified, rows[last.header])):
        return last
    found = layout_at(rows, number, chosen)
    return found if found.complete and not chosen else None


def is_retired(grid: Grid, layout: Layout, row: Row) -> bool:
    pairs = zip(grid.rows[layout.header], grid.rows[row.number], strict=True)
    return any(_STATUS.fullmatch(simplified(a)) and _RETIRED_ROW.fullmatch(simplified(b)) for a, b in pairs if b)


def omissions(grid: Grid, layout: Layout, rows: Sequence[Row]) -> Iterator[str]:
    if retired := [row for row in rows if is_retired(grid, layout, row)]:
        yield f"Left out, as their status is out of use: {_places(grid, retired)}."
    aimless = [
        row
        for row in rows
        if names_in(row.one("source-column")) and not row.one("target-column") and not row.one("kind")
    ]
    if aimless:
        yield f"Left out, as they have a source and no target column: {_places(grid, aimless)}."
    read = {number for numbers in layout.columns.values() for number in numbers}
    for number, heading in (pair for pair in enumerate(grid.rows[layout.header]) if pair[0] not in read):
        said = {(simplified(row.one("source-table")), grid.rows[row.number][number]) for row in rows}
        said = {(table, text) for table, text in said if text}
        if said and _CONDITION.search(heading.replace("_", " ")):
            yield f'"{heading}" is not read. State each column of a condition in a row of the kind row-control.'
        elif simplified(heading) == "sourcesystem":
            tables = [table for table, system in said if table and names_in(system)]
            if len(set(tables)) < len(tables):
                yield (
                    "Tables of one name in several source systems are taken for one. To keep them apart, "
                    f'give link import --column "source-namespace={heading}".'
                )


def _places(grid: Grid, rows: Sequence[Row]) -> str:
    numbers = ", ".join(str(row.number + 1) for row in rows[1:_ROWS_IN_NOTE])
    more = f" and {len(rows) - _ROWS_IN_NOTE:,} more" if rows[_ROWS_IN_NOTE:] else ""
    return grid.place(rows[0].number) + f", {numbers}" * bool(numbers) + more
