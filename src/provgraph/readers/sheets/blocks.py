"""Cuts a sheet into blocks, as it may go on under another header, or about another table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from provgraph.readers.sheets.headings import Layout, Rows, labels, layout_at, simplified

_SIGNED = re.compile("(?:prepared|approved|reviewed|signedoff)by")  # under the last link


class Block(NamedTuple):
    layout: Layout
    labels: dict[str, str]  # what is said above it, by role
    numbers: list[int]  # of its rows that are not blank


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
