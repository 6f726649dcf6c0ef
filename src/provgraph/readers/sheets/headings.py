"""Finds a sheet's header row, and what each of its columns holds."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from provgraph.readers.files.spreadsheets import column_number

SIDES = ("source", "target")
LEVELS = ("namespace", "database", "schema", "table", "column")
DETAILS = ("transformation", "kind", "reason", "owner", "evidence")
ROLES = (*(f"{side}-{level}" for side in SIDES for level in LEVELS), *DETAILS)
SEARCHED_ROWS = 50

_SYNONYMS = {
    "source": "source src from input origin legacy upstream oltp",
    "target": "target tgt trg to dest destination output downstream dw dwh edw warehouse",
    "namespace": "namespace",
    "database": "database db catalog",
    "schema": "schema",
    "table": "table tbl entity dataset view object file",
    "column": "column col field attribute element",
    "transformation": "transformation transform rule logic expression formula derivation calculation",
    "kind": "kind",
    "reason": "reason rationale justification",
    "owner": "owner steward author",
    "evidence": "evidence ticket",
    "": "name nm alias physical technical data etl sql business mapping link edge of the",
}
_MEANINGS = {word: meaning for meaning, words in _SYNONYMS.items() for word in words.split()}
_JOINED = re.compile(f"({'|'.join(sorted(_MEANINGS, key=len, reverse=True))})s?")
_LABEL = re.compile(f"({'|'.join(SIDES)})?({'|'.join(LEVELS[:-1])})(?:name)?|(reason|owner|evidence)")
_LOGICAL = re.compile("business|attribute|element|entity|object|file", re.IGNORECASE)
_DEFAULT_SHEET = re.compile(r"(?:sheet|tabelle|feuil|hoja|foglio|planilha|blad|лист|工作表)\s*\d*", re.IGNORECASE)

Rows = Sequence[Sequence[str]]


class Layout(NamedTuple):
    """Where a sheet's header row is, and which columns have which role."""

    header: int  # the index of the header row
    columns: dict[str, list[int]]  # by role; a row may have several source columns

    @property
    def complete(self) -> bool:
        """Whether it has enough roles for its rows to state links."""
        has = self.columns.keys()
        of_columns = "target-column" in has and ("source-column" in has or "transformation" in has)
        return of_columns or ({"source-table", "target-table"} <= has and "source-column" not in has)


def simplified(text: str) -> str:
    """Return the text in lower case, with only its letters and digits."""
    return "".join(re.findall(r"[^\W_]+", text.casefold()))


def is_default_name(sheet: str) -> bool:
    """Return whether a sheet has no name, or one that the spreadsheet program gave it, such as Sheet1."""
    return not sheet or bool(_DEFAULT_SHEET.fullmatch(sheet))


@lru_cache(maxsize=4096)
def meanings(heading: str) -> tuple[str, ...] | None:
    """Return the meaning of each word of a heading, or None if any word is unknown. Typos are tolerated.

    >>> meanings("Souce TableName"), meanings("SRC_COL"), meanings("Source Data Type")
    (('source', 'table'), ('source', 'column'), None)
    """
    if len(heading) > 80:
        return None
    word_meanings = []
    for word in re.findall(r"[^\W_\d]+", re.sub(r"\(.*?\)", " ", heading).lower()):
        if not _JOINED.sub("", word):
            word_meanings += [_MEANINGS[part] for part in _JOINED.findall(word)]
        elif len(word) > 4 and (near := get_close_matches(word, _MEANINGS, 1, 0.82)) and near[0][0] == word[0]:
            word_meanings.append(_MEANINGS[near[0]])
        else:
            return None
    return tuple(dict.fromkeys(filter(None, word_meanings)))


def find_layout(rows: Rows, chosen: Mapping[str, Sequence[str]]) -> Layout:
    """Return the layout of the row that has the most roles.

    `chosen` holds the headings, or column letters, that the user gave for some roles.
    """
    layouts = [layout_at(rows, number, chosen) for number in range(min(len(rows), SEARCHED_ROWS)) if any(rows[number])]
    best = max(layouts, key=lambda layout: (layout.complete, len(layout.columns)), default=Layout(0, {}))
    return Layout(
        best.header, {role: [_data_column(rows, best.header, n) for n in ns] for role, ns in best.columns.items()}
    )


def layout_at(rows: Rows, number: int, chosen: Mapping[str, Sequence[str]]) -> Layout:
    """Return the layout that results from taking one row as the header."""
    row = rows[number]
    given = {role: [n for text in texts for n in _chosen_columns(row, text)] for role, texts in chosen.items()}
    taken = {n for numbers in given.values() for n in numbers}
    above = next((rows[n] for n in reversed(range(number)) if any(rows[n])), ())
    group_sides = _group_sides(above, len(row))
    if any(group_sides):  # a heading outside the groups may be merged over both rows
        row = [
            lower or upper * (set(meanings(upper) or ()) <= set(DETAILS))
            for lower, upper in zip(row, above, strict=True)
        ]
    roles: dict[str, list[int]] = {}
    bare: dict[str, list[int]] = {}
    sideless: dict[str, list[int]] = {}
    for n, heading in enumerate(row):
        words = () if n in taken else meanings(heading) or ()
        side = next((word for word in words if word in SIDES), "")
        rest = [word for word in words if word != side]
        if len(rest) == 1 and rest[0] in DETAILS and not (side and rest[0] != "transformation"):
            roles.setdefault(rest[0], [n])
        elif rest and rest[-1] in LEVELS and rest in (rest[-1:], ["table", "column"], ["schema", "table"]):
            if side or group_sides[n]:
                roles.setdefault(f"{side or group_sides[n]}-{rest[-1]}", []).append(n)
            else:
                sideless.setdefault(rest[-1], [n])
        elif side and not rest:
            bare.setdefault(side, []).append(n)
    for role, numbers in roles.items():
        physical = [n for n in numbers if not _LOGICAL.search(row[n])]
        others = [n for n in numbers if n not in physical and not (physical and role.endswith("-column"))]
        roles[role] = physical + others
    for side, numbers in bare.items():  # "Source" alone holds whatever the others leave out
        roles.setdefault(f"{side}-table" if f"{side}-column" in roles else f"{side}-column", numbers)
    named = {role.partition("-")[0] for role in (*roles, *given)} & set(SIDES)
    if len(named) == 1:  # "Column" beside "Source column" is the target
        other = SIDES[1 - SIDES.index(named.pop())]
        roles |= {f"{other}-{level}": numbers for level, numbers in sideless.items()}
    roles = {role: numbers for role, numbers in roles.items() if role not in given}
    return Layout(number, roles | {role: numbers for role, numbers in given.items() if numbers})


def _chosen_columns(row: Sequence[str], text: str) -> list[int]:
    """Return the column that the user means: by its heading, else by a unique start of one, else by its letter."""
    key, headings = simplified(text), [simplified(cell) for cell in row]
    if key and key in headings:
        return [headings.index(key)]
    if re.fullmatch("[A-Z]{1,2}", text):
        return [column_number(text)] if column_number(text) < len(row) and row[column_number(text)] else []
    starting = [n for n, heading in enumerate(headings) if key and heading.startswith(key)]
    return starting if len(starting) == 1 else []


def _group_sides(above: Sequence[str], width: int) -> list[str]:
    """Return the side of each column, if the row above groups the columns under "Source" and "Target"."""
    sides = [""] * width
    for n, cell in enumerate(above):
        if cell:
            words = [_MEANINGS.get(word, "") for word in re.findall(r"[a-z]+", cell.lower())]
            named = {word for word in words if word in SIDES}
            fits = len(named) == 1 and (len(words) <= 3 or cell.lower().startswith(SIDES))
            sides[n:] = [named.pop() if fits else ""] * (width - n)
    return sides if set(SIDES) <= set(sides) else [""] * width


def _data_column(rows: Rows, header: int, column: int) -> int:
    """Return the column that holds a heading's data. A heading that spans two columns may have it in the second."""
    if column + 1 < len(rows[header]) and not rows[header][column + 1]:
        values, next_values = ({row[n] for row in rows[header + 1 :]} - {""} for n in (column, column + 1))
        if len(values) <= 1 and len(next_values) > 2:
            return column + 1
    return column


def labels(rows: Rows) -> dict[str, str]:
    """Return the values of labelled cells, such as "Table name: dim_date", by role. The default side is the target."""
    values: dict[str, str] = {}
    for row in rows:
        cells = [part.strip() for cell in row for part in cell.split(":", 1) if part.strip()]
        for label, value in zip(cells[::2], cells[1::2], strict=False):
            if match := _LABEL.fullmatch(simplified(label)):
                values.setdefault(match[3] or f"{match[1] or 'target'}-{match[2]}", value)
    return values
