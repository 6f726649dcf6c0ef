"""What a sheet holds beside its links, and is left out. None of it goes without a note."""

import re
from collections.abc import Iterator, Sequence

from provgraph.readers.files.spreadsheets import Grid
from provgraph.readers.sheets.cells import names_in
from provgraph.readers.sheets.headings import Layout, simplified
from provgraph.readers.sheets.rows import Row

RETIRED_SHEET = re.compile(r"(?<![a-z])(?:deprecated|obsolete|do not use)(?![a-z])", re.IGNORECASE)
_RETIRED_ROW = re.compile("deprecated|obsolete|donotuse|deleted|removed|dropped|retired|inactive|cancell?ed|outofscope")
_STATUS = re.compile("(?:mapping|row)?status")
_CONDITION = re.compile(r"\b(?:joins?|filters?|where)\b", re.IGNORECASE)
_LISTED = 5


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
    numbers = ", ".join(str(row.number + 1) for row in rows[1:_LISTED])
    more = f" and {len(rows) - _LISTED:,} more" if rows[_LISTED:] else ""
    return grid.place(rows[0].number) + f", {numbers}" * bool(numbers) + more
