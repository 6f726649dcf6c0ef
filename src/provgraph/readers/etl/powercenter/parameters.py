"""Reads parameter files, and finds the values that apply to one session."""

import glob
import re
from collections.abc import Mapping, Sequence

from provgraph.model.errors import InputError
from provgraph.readers.etl.findings import Findings
from provgraph.readers.etl.variables import as_sql_variables, expanded
from provgraph.readers.files.text import decode

PARAMETER = re.compile(
    r"\$\$\$?\w+|(?<![\w$])\$(?:Param|DBConnection|AppConnection|InputFile|OutputFile|LookupFile|PM)\w*", re.IGNORECASE
)
_SUFFIXES = ("*.par", "*.prm", "*.parm", "*.param")

Sections = dict[str, dict[str, str]]  # by heading and by name, in lower case


def sections_of(text: str) -> Sections:
    """Return the sections of a parameter file. The first value of a name in a section wins.

    >>> sections_of("[Sales.WF:wf_Load]\\n$$Day=1\\n$$DAY=2")
    {'sales.wf:wf_load': {'$$day': '1'}}
    """
    sections: Sections = {}
    current: dict[str, str] = {}
    for line in map(str.strip, text.split("\n")):
        name, equals, value = line.partition("=")
        if line.startswith("[") and line.endswith("]"):
            current = sections.setdefault(line[1:-1].strip().lower(), {})
        elif equals and "$" in name and line[0] not in "#;":
            current.setdefault(name.strip().lower(), value.strip())
    return sections


def headings_for(folder: str, workflow: str, worklets: Sequence[str], session: str) -> list[str]:
    """Return the headings that apply to a session, from the widest to the narrowest."""
    path = [f"{folder}.wf:{workflow}"]
    for worklet in worklets:
        path.append(f"{path[-1]}.wt:{worklet}")
    narrow = [session, f"{folder}.{session}", f"{folder}.{workflow}.{session}", f"{path[-1]}.st:{session}"]
    return [heading.lower() for heading in ("global", *path, *narrow)]


def from_file(findings: Findings, path: str, headings: Sequence[str], line: int) -> dict[str, str]:
    """Return a session's values from a parameter file.

    The file is looked for by the last part of `path`. Without a path, it is the only one that has a heading for the
    session.
    """
    name = re.split(r"[\\/]", path)[-1]
    patterns = (glob.escape(name), f"**/{glob.escape(name)}", f"../*/{glob.escape(name)}") if name else _SUFFIXES
    contents: dict[str, bytes] = {}
    for pattern in patterns:
        if not (name and contents):
            contents |= findings.source.nearby(pattern)
    files = []
    for location, content in contents.items():
        try:
            files.append(sections_of(decode(content)))
        except InputError as error:
            findings.notes[f"The parameter file {location} is left out: {error}"] = None
    files = files if name else [sections for sections in files if sections.keys() & set(headings[1:])]
    if len(files) > 1:
        findings.report_missing(
            line, f"{' and '.join(contents)} could each be the parameter file, so none is read. Keep one."
        )
    elif name and not contents:
        findings.notes[f"The parameter file {name} is not beside it, so its values are not known."] = None
    if len(files) != 1:
        return {}
    headings = [*headings[:1], *(heading for heading in files[0] if heading.startswith("service:")), *headings[1:]]
    return {name: value for heading in headings for name, value in files[0].get(heading, {}).items() if value}


class Parameters:
    """The values of a session's parameters. One that the user gives wins, with or without its dollar signs."""

    def __init__(self, given: Sequence[tuple[str, str]], values: Mapping[str, str], prefix: str = "") -> None:
        self._given = given
        self._values = values
        self._prefix = prefix  # a mapplet's name, as a parameter file writes it before the mapplet's own

    def within(self, defaults: Mapping[str, str], prefix: str = "") -> "Parameters":
        return Parameters(self._given, {**defaults, **self._values}, prefix.lower())

    def value(self, name: str) -> str | None:
        key = name.lower()
        given = (value for given_name, value in self._given if given_name.lower() in (key, key.lstrip("$")))
        return next(given, self._values.get(f"{self._prefix}.{key}", self._values.get(key)))

    def expand(self, text: str) -> str:
        return expanded(text, PARAMETER, self.value)

    def for_sql(self, text: str) -> tuple[str, dict[str, str]]:
        return as_sql_variables(self.expand(text), PARAMETER)
