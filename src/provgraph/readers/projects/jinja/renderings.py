"""The results of running a template."""

from typing import NamedTuple

from provgraph.readers.sql.preprocess.lines import MappedText

NO_SCHEMA = "pg_target"  # qualifies a table whose schema is not known, so that no CTE of its name hides it


class TableName:
    """A value that a template prints as the name of a table."""


class UnknownCall(NamedTuple):
    """A call of a macro that is not defined, or that cannot be run."""

    cause: str
    texts: tuple[str, ...] = ()  # its arguments that may name columns
    tables: tuple[str, ...] = ()
    advice: str = ""


class Failure(NamedTuple):
    message: str
    line: int


class Renderings(NamedTuple):
    """A template's distinct outputs, with their lines mapped to the template's."""

    texts: list[MappedText]
    calls: dict[str, UnknownCall]  # by their placeholders in the texts
    failures: list[Failure]  # of the runs that failed while others succeeded
    all_branches: bool = True
    all_combinations: bool = True
    only_types_left: bool = False  # each branch that was not taken tests a column's type
