"""Substitutes the values of variables: those that the user gives, and those that the script sets itself."""

import re
from collections.abc import Iterator, Mapping

from provgraph.model.errors import InputError
from provgraph.readers.sql.dialects import rules_for
from provgraph.readers.sql.lexer import STRING
from provgraph.readers.sql.preprocess.lines import Edit, MappedText, edited, starting_at
from provgraph.readers.sql.preprocess.variable_uses import Assignment, Use, scan, uses_in

_MAX_DEPTH = 10  # of values that hold variables
_MAX_VALUE = 2**20
_PSQL_WORD = re.compile(rf"({STRING})|(\S+)")


def substituted(text: str, dialect: str, given: Mapping[str, str], notes: list[str], defaults: bool) -> MappedText:
    """Return the text with its variables' values. With `defaults`, `${x:-1}` without a value becomes `1`."""
    result = starting_at(text)
    for _ in range(_MAX_DEPTH):
        edits = list(_Values(result.text, dialect, given, notes, defaults).edits())
        if not edits:
            return result
        start, end, _value = edits[0]
        written, line = result.text[start:end], result.source_line(result.text.count("\n", 0, start) + 1)
        result = result.then(edited(result.text, edits))
    raise InputError(f"the value of {written} refers to itself, or holds variables more than {_MAX_DEPTH} deep.", line)


class _Values:
    """One pass over a script. As in every client, what the script sets overrides the command line from there on."""

    def __init__(self, text: str, dialect: str, given: Mapping[str, str], notes: list[str], defaults: bool) -> None:
        self._text = text
        self._dialect = dialect
        self._syntax = rules_for(dialect).syntax
        self._given = {name.lower(): value for name, value in given.items()} | dict(given)
        self._set_by_script: dict[tuple[str, str], str | None] = {}
        self._notes = notes
        self._defaults = defaults

    def edits(self) -> Iterator[Edit]:
        for occurrence in scan(self._text, self._dialect):
            if isinstance(occurrence, Assignment):
                self._assign(occurrence)
            elif (value := self._value(occurrence)) is not None and value != self._text[
                occurrence.start : occurrence.end
            ]:
                yield occurrence.start, occurrence.end, value

    def _value(self, use: Use) -> str | None:
        names = [use.name]
        if use.sigil == "${" and ":" not in use.name:
            names = [f"{prefix}:{use.name}" for prefix in ("hivevar", "var", "hiveconf")]
        value = _first(self._set_by_script.get(_key(use.sigil, name)) for name in names)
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
            if any(use.name in (name, bare) for use in uses_in(value, self._syntax)):
                value = None  # it is made from its own earlier value, which is not known
            elif given is not None and f":{{?{name}}}" in self._text:
                value = given  # psql's way to give a default
            elif given not in (None, value):
                self._notes.append(f"The script sets {bare} itself, which wins over the value that was given.")
        self._set_by_script[_key(sigil, name)] = value

    def _evaluated(self, written: str, sigil: str) -> str | None:
        """Return the value that a client gives to a written one, or None if it is not known."""
        written = written.strip()
        if sigil == ":":
            if "`" in written:
                return None
            words = _PSQL_WORD.findall(written)
            return "".join(
                self._expanded(bare, sigil) if bare else quoted[1:-1].replace("''", "'") for quoted, bare in words
            )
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
        uses = [use for use in uses_in(text, self._syntax) if use.sigil == sigil]
        values = ((use.start, use.end, value) for use in uses if (value := self._value(use)) is not None)
        return edited(text, values).text


def _key(sigil: str, name: str) -> tuple[str, str]:
    """Return a variable's key. SQL*Plus and sqlcmd ignore the case of names, and the other clients do not."""
    return sigil, name.lower() if sigil in ("&", "$(") else name


def _first(values: Iterator[str | None]) -> str | None:
    return next((value for value in values if value is not None), None)
