"""Reads workbooks and delimited text as rows of strings."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from provgraph.model.errors import InputError, ProvgraphError, require_extra
from provgraph.readers.files.archives import is_archive
from provgraph.readers.files.text import decode

MAX_UNPACKED_BYTES = 200 * 2**20
MAX_CELLS = 20_000_000
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_TEXTS = {".csv", ".tsv", ".txt", ".psv"}
_OLE = b"\xd0\xcf\x11\xe0"  # the start of an .xls file
_SEPARATORS = ",;\t|"
_INVISIBLE = re.compile("[\u200b\u200e\u200f\ufeff]")
_CELL_REFERENCE = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_TRIED_ROWS = 60


class Grid(NamedTuple):
    """One sheet of a workbook, or a whole text file."""

    name: str  # of the sheet; empty for a text file
    rows: list[list[str]]  # all of one width, counted from the sheet's first row and column
    hidden: bool = False

    def place(self, row: int) -> str:
        """Describe a row for a message, numbered from 1 as in a spreadsheet."""
        return f'sheet "{self.name}", row {row + 1}' if self.name else f"row {row + 1}"


def may_be_grid(name: str) -> bool:
    """Return whether a file name has the extension of a workbook or of delimited text."""
    return PurePosixPath(name).suffix.lower() in _WORKBOOKS | _TEXTS


def is_workbook(content: bytes) -> bool:
    return is_archive(content) or content.startswith(_OLE)


def read_grids(
    content: bytes, encoding: str | None, score: Callable[[list[list[str]]], int], max_rows: int | None = None
) -> list[Grid]:
    """Return the sheets of a file.

    Text is split by the separator under which `score` rates its first rows highest, and may be cut at `max_rows`.
    """
    if is_workbook(content):
        return list(_read_sheets(content))
    return [_read_delimited(decode(content, encoding), score, max_rows)]


def _read_delimited(text: str, score: Callable[[list[list[str]]], int], max_rows: int | None) -> Grid:
    if fenced := re.fullmatch(r"```\w*(\n.*)```\s*", text, re.DOTALL):  # copied from a chat or a wiki
        text = fenced[1]
    if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's hint, which it does not show as a row
        return Grid("", _split(text[hint.end() :], hint[1], max_rows))

    def rating(separator: str) -> tuple[int, int]:
        head = _split(text[:100_000], separator, _TRIED_ROWS)
        return score(head), sum(bool(cell) for row in head for cell in row)

    return Grid("", _split(text, max(_SEPARATORS, key=rating), max_rows))


def _split(text: str, separator: str, max_rows: int | None = None) -> list[list[str]]:
    """Split text into rows of equal width. With `max_rows` it is only a trial, and malformed text is not an error."""
    rows: list[list[str]] = []
    try:
        for row in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True):
            rows.append([_cell_text(cell) for cell in row])
            if len(rows) == max_rows:
                break
    except csv.Error as error:
        if max_rows is None:
            raise InputError(f"row {len(rows) + 1}: {error}. Is a quotation mark left open?", len(rows) + 1) from None
    if max_rows is None and text.count('"') % 2 and rows and rows[-1] and "\n" in rows[-1][-1]:
        raise InputError(f"row {len(rows)}: a quotation mark is never closed.", len(rows))
    width = max(map(len, rows), default=0)
    _check_size(width * len(rows))
    return [row + [""] * (width - len(row)) for row in rows]


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return _INVISIBLE.sub("", str(cell)).replace("\xa0", " ").replace("\r\n", "\n").strip()


def _check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"a sheet spans more than {MAX_CELLS:,} cells, which is the limit.")


def _check_archive(content: bytes) -> None:
    """Refuse a workbook that is too large.

    A sheet is read as a full rectangle, so one stray cell far away could fill the memory.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"the workbook unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB, the limit.")
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            width = height = 0
            for cell in _CELL_REFERENCE.finditer(archive.read(name)):
                width = max(width, column_number(cell[1][:4].decode()) + 1)
                height = max(height, int(cell[2][:9]))
            _check_size(width * height)


def column_number(letters: str) -> int:
    """Return the index of the column with these letters. A is 0."""
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def _read_sheets(content: bytes) -> Iterator[Grid]:
    try:
        require_extra("python_calamine", "sheets", "Reading a workbook")
    except ProvgraphError as error:
        raise InputError(str(error)) from None
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        if is_archive(content):
            _check_archive(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for metadata in (sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet):
            sheet = book.get_sheet_by_name(metadata.name)
            rows = [[_cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in rows[
                    top + 1 : bottom + 1
                ]:  # fill down only: a cell merged across is a group heading or a title
                    row[left : left + 1] = rows[top][left : left + 1]
            yield Grid(metadata.name, rows, metadata.visible != SheetVisibleEnum.Visible)
    except (CalamineError, zipfile.BadZipFile, EOFError, OSError, NotImplementedError, RuntimeError) as error:
        raise InputError(f"the workbook cannot be opened: {error}. Is it damaged, or locked by a password?") from None
