"""Puts in the values of variables: those that the user gives, and those that the script sets itself."""

import re
from collections.abc import Iterator, Mapping

from provgraph.model.errors import InputError
from provgraph.readers.sql.preprocess.lines import Edit, Text, edited, starting_at
from provgraph.readers.sql.preprocess.scanning import Assignment, Use, scan, uses_in

_MAX_DEPTH = 10  # of values that hold variables
_MAX_VALUE = 2**20
_PSQL_WORD = re.compile(r"'((?:[^']|'')*)'|(\S+)")


def substituted(text: str, family: str, given: Mapping[str, str], notes: list[str], defaults: bool) -> Text:
    """With `defaults`, a variable that has no value takes the one that is written in it, as in `${x:-1}`."""
    result = starting_at(text)
    for _ in range(_MAX_DEPTH):
        edits = list(_Values(result.text, family, given, notes, defaults).edits())
        if not edits:
            return result
        start, end, _value = edits[0]
        written, line = result.text[start:end], result.source_line(result.text.count("\n", 0, start) + 1)
        result = result.then(edited(result.text, edits))
    raise InputError(f"the value of {written} refers to itself, or holds variables more than {_MAX_DEPTH} deep.", line)


class _Values:
    """As in every client, what the script sets wins over the command line from there on."""

    def __init__(self, text: str, family: str, given: Mapping[str, str], notes: list[str], defaults: bool) -> None:
        self._text = text
        self._family = family
        self._given = {name.lower(): value for name, value in given.items()} | dict(given)
        self._own: dict[tuple[str, str], str | None] = {}
        self._notes = notes
        self._defaults = defaults

    def edits(self) -> Iterator[Edit]:
        for found in scan(self._text, self._family):
            if isinstance(found, Assignment):
                self._assign(found)
            elif (value := self._value(found)) is not None and value != self._text[found.start : found.end]:
                yield found.start, found.end, value

    def _value(self, use: Use) -> str | None:
        names = [use.name]
        if use.sigil == "${" and ":" not in use.name:
            names = [f"{prefix}:{use.name}" for prefix in ("hivevar", "var", "hiveconf")]
        value = _first(self._own.get(_key(use.sigil, name)) for name in names)
        if value is None and not use.doubtful:
            value = self._given_value(*names, use.name, use.name.partition(":")[2])
        if value is None and self._defaults:
            value = use.default
        if value is None or not use.quote:
            return value
        return use.quote + value.replace(use.quote, use.quote * 2) + use.quote

    def _given_value(self, *names: str) -> str | None:
        return _first(self._given.get(name) for name in (*names, *map(str.lower, names)))

    def _assign(self, assignment: Assignment) -> None:
        _, _, sigil, name, written = assignment
        value = None if written is None else self._evaluated(written, sigil)
        if self._text[assignment.start : assignment.end].lstrip()[:3].lower() == "col":
            self._notes.append(f"The value that NEW_VALUE puts into &{name} is not followed.")
        if value is not None:
            if len(value) > _MAX_VALUE:
                line = self._text.count("\n", 0, assignment.start) + 1
                raise InputError(f"the value of {name} is over {_MAX_VALUE:,} characters, which is the limit.", line)
            given = self._given_value(name, name.partition(":")[2])
            bare = name.rpartition(":")[2]
            if any(use.name in (name, bare) for use in uses_in(value, self._family)):
                value = None  # it is made from its own earlier value, which is not known
            elif given is not None and f":{{?{name}}}" in self._text:
                value = given  # psql's way to give a default
            elif given not in (None, value):
                self._notes.append(f"The script sets {bare} itself, which wins over the value that was given.")
        self._own[_key(sigil, name)] = value

    def _evaluated(self, written: str, sigil: str) -> str | None:
        written = written.strip()
        if sigil == ":":
            if "`" in written:
                return None
            words = _PSQL_WORD.findall(written)
            return "".join(self._expanded(bare, sigil) if bare else quoted.replace("''", "'") for quoted, bare in words)
        if sigil != "${":
            quoted = re.match(r"""(["'])((?:(?!\1).|\1\1)*)\1""", written)
            if quoted:
                written = quoted[2].replace(quoted[1] * 2, quoted[1])
            elif written:
                written = written.split()[0].rstrip(";")
            else:
                return None
        return self._expanded(written, sigil)

    def _expanded(self, text: str, sigil: str) -> str:
        uses = [use for use in uses_in(text, self._family) if use.sigil == sigil]
        values = ((use.start, use.end, value) for use in uses if (value := self._value(use)) is not None)
        return edited(text, values).text


def _key(sigil: str, name: str) -> tuple[str, str]:
    """SQL*Plus and sqlcmd ignore the case of names, and the others do not."""
    return sigil, name.lower() if sigil in ("&", "$(") else name


def _first(values: Iterator[str | None]) -> str | None:
    return next((value for value in values if value is not None), None)
