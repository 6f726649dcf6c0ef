"""Derives a table's name from a file's path, by convention or by a `--target` pattern."""

import posixpath
import re
from typing import NamedTuple

from provgraph.model.errors import InputError, UsageError

# A file with such a name takes its table's name from its folder, as in `mart/fares/query.sql`.
GENERIC_STEMS = ("query", "view", "materialized_view", "select", "model", "main", "index", "definition")
_PLACEHOLDERS = ("stem", "parent", "grandparent", "great_grandparent")
_PLACEHOLDER = re.compile(r"\{(\w*)\}")
_PART = r"""(?:"[^"]+"|`[^`]+`|(?:[\w$#-]|\{\w*\})+)"""
_ORDINAL = re.compile(r"\A\d+[-_. ]+(?=[^\W\d])")
_MAX_PARTS = 3


class TablePath(NamedTuple):
    """A path, read as the name of a table.

    >>> TablePath.of("sql/mart/fares/query.sql")
    TablePath(parts=('sql', 'mart', 'fares'), by_folder=True)
    >>> TablePath.of("02_mart.fares.sql")
    TablePath(parts=('mart', 'fares'), by_folder=False)
    """

    parts: tuple[str, ...]
    by_folder: bool

    @property
    def fixes_schema(self) -> bool:
        """Whether the parent folder gives the schema. That folder is not known if the load starts inside it."""
        return self.by_folder and len(self.parts) > 1

    @classmethod
    def of(cls, job: str) -> "TablePath":
        folders, stem = folders_of(job), stem_of(job)
        if stem.lower() in GENERIC_STEMS and folders:
            return cls(folders, True)
        return cls((*folders, *_ORDINAL.sub("", stem).split(".")), False)


def folders_of(job: str) -> tuple[str, ...]:
    """Return the names of the folders in a job's path."""
    return tuple(part for part in job.split("/")[:-1] if part not in ("", ".", ".."))


def stem_of(job: str) -> str:
    """Return the file's name without its extension, or without both in a template such as `fares.sql.j2`."""
    return re.sub(r"(?i)\.[hp]?s?ql\Z", "", posixpath.splitext(posixpath.basename(job))[0])


def check_target(pattern: str) -> None:
    """Raise `UsageError` unless the pattern can name a table."""
    known = ", ".join(f"{{{name}}}" for name in _PLACEHOLDERS)
    if unknown := [name for name in _PLACEHOLDER.findall(pattern) if name not in _PLACEHOLDERS]:
        raise UsageError(f"The target {pattern!r} has the unknown placeholder {{{unknown[0]}}}. Use {known}.")
    if not re.fullmatch(rf"{_PART}(?:\.{_PART}){{0,{_MAX_PARTS - 1}}}", pattern):
        raise UsageError(
            f"The target {pattern!r} is not a table's name of up to {_MAX_PARTS} parts, such as mart.{{stem}}. "
            f"It may hold {known}."
        )


def target_parts(pattern: str, job: str) -> list[tuple[str, bool]]:
    """Return the parts of the name that the pattern gives the file, each with whether it is quoted.

    >>> target_parts('"DW".{parent}_{stem}', "mart/fares.sql")
    [('DW', True), ('mart_fares', False)]
    """
    values = dict(zip(_PLACEHOLDERS, (stem_of(job), *reversed(folders_of(job))), strict=False))
    if missing := [name for name in _PLACEHOLDER.findall(pattern) if name not in values]:
        raise InputError(
            f"the target {pattern} needs a {{{missing[0]}}} folder, and the path {job} has none. "
            "Load from further up, or write that part of the name out."
        )
    parts = []
    for part in re.findall(_PART, pattern):
        text = _PLACEHOLDER.sub(lambda match: values[match[1]], part.strip('"`'))
        parts += [(text, True)] if part[0] in '"`' else [(piece, False) for piece in text.split(".") if piece]
    if not 0 < len(parts) <= _MAX_PARTS:
        raise InputError(f"the target {pattern} gives this file a name of {len(parts)} parts. A table has 1 to 3.")
    return parts
