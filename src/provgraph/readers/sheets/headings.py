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
    header: int  # the row
    columns: dict[str, list[int]]  # by role; a row may have several source columns

    @property
    def complete(self) -> bool:
        """Whether its rows can state links."""
        has = self.columns.keys()
        of_columns = "target-column" in has and ("source-column" in has or "transformation" in has)
        return of_columns or ({"source-table", "target-table"} <= has and "source-column" not in has)


def simplified(text: str) -> str:
    return "".join(re.findall(r"[^\W_]+", text.casefold()))


def is_default_name(sheet: str) -> bool:
    return not sheet or bool(_DEFAULT_SHEET.fullmatch(sheet))


@lru_cache(maxsize=4096)
def meanings(heading: str) -> tuple[str, ...] | None:
    """What each word of a heading means, or None if one means something else.

    >>> meanings("Souce TableName"), meanings("SRC_COL"), meanings("Source Data Type")
    (('source', 'table'), ('source', 'column'), None)
    """
    if len(heading) > 80:
        return None
    found = []
    for word in re.findall(r"[^\W_\d]+", re.sub(r"\(.*?\)", " ", heading).lower()):
        if not _JOINED.sub("", word):
            found += [_MEANINGS[part] for part in _JOINED.findall(word)]
        elif len(word) > 4 and (near := get_close_matches(word, _MEANINGS, 1, 0.82)) and near[0][0] == word[0]:
            found.append(_MEANINGS[near[0]])
        else:
            return None
    return tuple(dict.fromkeys(filter(None, found)))


def find_layout(rows: Rows, chosen: Mapping[str, Sequence[str]]) -> Layout:
    """The row that names the most roles. `chosen` gives the headings of some, or their columns' letters."""
    layouts = [layout_at(rows, number, chosen) for number in range(min(len(rows), SEARCHED_ROWS)) if any(rows[number])]
    best = max(layouts, key=lambda one: (one.complete, len(one.columns)), default=Layout(0, {}))
    return Layout(
        best.header, {role: [_shifted(rows, best.header, n) for n in ns] for role, ns in best.columns.items()}
    )


def layout_at(rows: Rows, number: int, chosen: Mapping[str, Sequence[str]]) -> Layout:
    row = rows[number]
    given = {role: [n for text in texts for n in _chosen(row, text)] for role, texts in chosen.items()}
    taken = {n for numbers in given.values() for n in numbers}
    above = next((rows[n] for n in reversed(range(number)) if any(rows[n])), ())
    bands = _bands(above, len(row))
    if any(bands):  # a heading beside the bands may be merged over both rows
        row = [
            own or upper * (set(meanings(upper) or ()) <= set(DETAILS)) for own, upper in zip(row, above, strict=True)
        ]
    found: dict[str, list[int]] = {}
    bare: dict[str, list[int]] = {}
    sideless: dict[str, list[int]] = {}
    for n, heading in enumerate(row):
        said = () if n in taken else meanings(heading) or ()
        side = next((one for one in said if one in SIDES), "")
        rest = [one for one in said if one != side]
        if len(rest) == 1 and rest[0] in DETAILS and not (side and rest[0] != "transformation"):
            found.setdefault(rest[0], [n])
        elif rest and rest[-1] in LEVELS and rest in (rest[-1:], ["table", "column"], ["schema", "table"]):
            if side or bands[n]:
                found.setdefault(f"{side or bands[n]}-{rest[-1]}", []).append(n)
            else:
                sideless.setdefault(rest[-1], [n])
        elif side and not rest:
            bare.setdefault(side, []).append(n)
    for role, numbers in found.items():
        physical = [n for n in numbers if not _LOGICAL.search(row[n])]
        others = [n for n in numbers if n not in physical and not (physical and role.endswith("-column"))]
        found[role] = physical + others
    for side, numbers in bare.items():  # "Source" alone holds whatever the others leave out
        found.setdefault(f"{side}-table" if f"{side}-column" in found else f"{side}-column", numbers)
    named = {role.partition("-")[0] for role in (*found, *given)} & set(SIDES)
    if len(named) == 1:  # "Column" beside "Source column" is the target
        other = SIDES[1 - SIDES.index(named.pop())]
        found |= {f"{other}-{level}": numbers for level, numbers in sideless.items()}
    found = {role: numbers for role, numbers in found.items() if role not in given}
    return Layout(number, found | {role: numbers for role, numbers in given.items() if numbers})


def _chosen(row: Sequence[str], text: str) -> list[int]:
    """The column with that heading, or else the only one whose heading starts so, or else the one of that letter."""
    key, headings = simplified(text), [simplified(cell) for cell in row]
    if key and key in headings:
        return [headings.index(key)]
    if re.fullmatch("[A-Z]{1,2}", text):
        return [column_number(text)] if column_number(text) < len(row) and row[column_number(text)] else []
    starting = [n for n, heading in enumerate(headings) if key and heading.startswith(key)]
    return starting if len(starting) == 1 else []


def _bands(above: Sequence[str], width: int) -> list[str]:
    """The side of each column, where the row above has "Source" and "Target" over groups of them."""
    sides = [""] * width
    for n, cell in enumerate(above):
        if cell:
            said = [_MEANINGS.get(word, "") for word in re.findall(r"[a-z]+", cell.lower())]
            named = {one for one in said if one in SIDES}
            fits = len(named) == 1 and (len(said) <= 3 or cell.lower().startswith(SIDES))
            sides[n:] = [named.pop() if fits else ""] * (width - n)
    return sides if set(SIDES) <= set(sides) else [""] * width


def _shifted(rows: Rows, header: int, column: int) -> int:
    """A heading that spans two columns may stand over a filler, with its data in the next."""
    if column + 1 < len(rows[header]) and not rows[header][column + 1]:
        own, beside = ({row[n] for row in rows[header + 1 :]} - {""} for n in (column, column + 1))
        if len(own) <= 1 and len(beside) > 2:
            return column + 1
    return column


def labels(rows: Rows) -> dict[str, str]:
    """What labelled cells say, as "Table name: dim_date" does. With no side, it is the target."""
    found: dict[str, str] = {}
    for row in rows:
        cells = [part.strip() for cell in row for part in cell.split(":", 1) if part.strip()]
        for label, value in zip(cells[::2], cells[1::2], strict=False):
            if said := _LABEL.fullmatch(simplified(label)):
                found.setdefault(said[3] or f"{said[1] or 'target'}-{said[2]}", value)
    return found
