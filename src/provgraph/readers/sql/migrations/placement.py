"""Tells from a file's path and text whether it is a migration, of which series, and at which position in that."""

import posixpath
import re
from collections.abc import Collection
from typing import NamedTuple

from provgraph.model.migrations import CLEARS, CREATES, LOADS, REVISES, SeriesPosition
from provgraph.model.names import Column
from provgraph.readers.files.companions import Nearby
from provgraph.readers.sql import lexer

_FLYWAY = re.compile(r"(?P<kind>[VUB])(?P<version>\d+(?:[._]\d+)*)(?:__|\.\w+\Z)|R__")
_NUMBERED = re.compile(r"[vV]?\d")
_VERSION = re.compile(r"[vV]?(\d+(?:[._-]\d+(?![^\W_]))*)(.*)", re.DOTALL)
_TIMESTAMP = re.compile(r"(?:19|20)\d{12}|(?:19|20)\d\d-\d\d-\d\d-\d{6}")
_MIGRATIONS = re.compile(
    r"(?!data[-_ ]?m)(?:.*[-_. ]|db|sql|schema)?(?:migrations?|migrate|changelogs?|changesets?|evolutions)"
    r"|flyway|liquibase",
    re.IGNORECASE,
)
_UNDO = r"(?:down|undo|rollbacks?|revert)"
_UNDO_ENDING = re.compile(rf"(?:\A|\.){_UNDO}\.", re.IGNORECASE)
_UNDO_WORD = re.compile(rf"[-_]{_UNDO}\.", re.IGNORECASE)  # which `03_drill_down.sql` also has
_UP_ENDING = re.compile(r"(?:\A|\.)(?:up|do)\.|\Amigration\.", re.IGNORECASE)
_IN_OWN_FOLDER = re.compile(rf"(?:migration|up|{_UNDO})\.", re.IGNORECASE)
_UNDO_FOLDER = re.compile(_UNDO, re.IGNORECASE)
_DIRECTION_FOLDER = re.compile(rf"up|{_UNDO}", re.IGNORECASE)
_PART_OF_SERIES = re.compile(r"(?:v|(?:releases?|version|sprint)[-_]?v?)?\d[\d._x-]*", re.IGNORECASE)
_KIND_FOLDER = re.compile(r"versioned|repeatables?|tables|views|procedures|functions|triggers|ddl|dml", re.IGNORECASE)
_DATABASE = re.compile(
    r"postgres|\bpg\b|pgsql|mysql|maria|sqlite|oracle|mssql|sqlserver|\bh2\b|hsql|derby|db2|redshift|snowflake|bigquery"
    r"|clickhouse|cockroach|duckdb|hive|spark",
    re.IGNORECASE,
)
_SOURCE_SETS = ("main", "test", "tests")
_TOOL_MARK = re.compile(
    r"^(?:--|#)[ \t-]*(?:liquibase formatted sql|(?:\+goose |\+migrate |migrate:|!)ups?\b|//[ \t]*@undo\b"
    r"|create above / drop below)",
    re.IGNORECASE | re.MULTILINE,
)
_TEARDOWN = re.compile(r"tear_?down|clean_?up|reset|destroy|uninstall|drop_?all|rollback", re.IGNORECASE)
_NOT_RUN = re.compile(
    rf"{lexer.COMMENT}|{lexer.STRING}|({lexer.DOLLAR_TAG}).*?(?:\1|\Z)"
    r"|\b(?:proc|procedure|function|trigger|package)\s[^;$]{0,2000}?\bbegin\b"
    r".*?(?:^ *(?:go|/|delimiter .*?)[ \r]*$|\Z)",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
_LOAD = re.compile(
    r"\s*(?:(?:merge|copy|\\copy|unload|load|bulk|export|with|call|exec(?:ute)?(?!\s+sp_rename))\s|select\s.*\sfrom\s"
    r"|(?:insert|create\s+(?:\w+\s+){0,4}?table)\s.*\bselect\b)",
    re.IGNORECASE | re.DOTALL,
)
_DEFINITION = re.compile(
    r"\b(?P<verb>create|drop|alter|rename|replace)\s+(?:\w+\s+){0,3}?(?:table|view|proc|procedure|function|trigger)\s+"
    r"(?:if\s+(?:not\s+)?exists\s+|only\s+)*(?:[^\s(;]*\.)?\W?(?P<name>\w+)|\bsp_rename\b",
    re.IGNORECASE,
)
_COMMENT = re.compile(lexer.COMMENT, re.DOTALL)
_STATEMENT_END = re.compile(r";|^[ \t]*go[ \t\r]*$", re.IGNORECASE | re.MULTILINE)


class Placement(NamedTuple):
    """A file's position among migrations, as far as its path and text show it."""

    place: SeriesPosition
    certain: bool  # otherwise it is only numbered, as the scripts of a pipeline are too
    undoes: bool = False


def natural(text: str) -> str:
    """Return a key under which V2 comes before V10."""
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), text)


def placement_of(job: str, text: str = "", nearby: Nearby | None = None) -> Placement | None:
    """Return the file's placement, or None if nothing suggests that it is a migration.

    >>> placement_of("db/V2__x.sql").place < placement_of("db/V10__x.sql").place < placement_of("db/R__x.sql").place
    True
    """
    *folders, name = job.split("/")
    if match := _FLYWAY.match(name):
        return _flyway(folders, name, match)
    named = any(map(_MIGRATIONS.fullmatch, folders[-3:]))
    undoes = bool(_UNDO_ENDING.search(name))
    certain = named or undoes or bool(_UP_ENDING.search(name))
    if folders and _IN_OWN_FOLDER.match(name):
        name = folders.pop()
    elif folders and _DIRECTION_FOLDER.fullmatch(folders[-1]):
        undoes, certain = folders.pop().lower() != "up", True
    marked = bool(_TOOL_MARK.search(text))
    if not (marked or _NUMBERED.match(name)):
        return None
    certain = certain or marked or bool(_TIMESTAMP.match(name))
    if certain and nearby and not (undoes or marked or _UP_ENDING.search(name)):
        undoes = _undoes_another(name, nearby)
    path = [name]
    while certain and folders and _PART_OF_SERIES.fullmatch(folders[-1]):
        path.insert(0, folders.pop())
    return Placement(SeriesPosition(_series(folders), "1" + "\1".join(map(_order, path))), certain, undoes)


def _undoes_another(name: str, nearby: Nearby) -> bool:
    """Return whether a forward migration has this file's number. Otherwise `2_scale_down.sql` is a plain one."""
    version = _VERSION.match(name)
    if not (version and _UNDO_WORD.search(name)):
        return False
    forward = _UNDO_WORD.sub(".", name).lower()
    return any(
        other.lower() == forward or not (_UNDO_WORD.search(other) or _UNDO_ENDING.search(other))
        for other in nearby(f"{name[: version.end(1)]}*{posixpath.splitext(name)[1]}")
        if (number := _VERSION.match(other)) and number[1] == version[1]
    )


def _order(name: str) -> str:
    """Return a sort key for a file's name, under which version 1 comes before 1.1, whatever follows it."""
    version = _VERSION.match(name)
    if version is None:
        return natural(name)
    return natural(re.sub(r"[_-]", ".", version[1])) + " " + natural(version[2])


def _flyway(folders: list[str], name: str, match: re.Match[str]) -> Placement:
    """Return the placement of a Flyway file.

    Flyway searches its folder to any depth, and runs the repeatable files last, in the order of their names.
    """
    root = max((n + 1 for n, folder in enumerate(folders) if _MIGRATIONS.fullmatch(folder)), default=0)
    undoes = match["kind"] == "U" or any(map(_UNDO_FOLDER.fullmatch, folders[root or -2 :]))
    if root:
        folders = folders[:root] + list(filter(_DATABASE.search, folders[root:]))
    while folders and (_PART_OF_SERIES.fullmatch(folders[-1]) or _KIND_FOLDER.fullmatch(folders[-1])):
        folders.pop()
    if match["kind"]:  # a baseline restates all up to its version
        order = f"1{natural(match['version'].replace('_', '.'))} {int(match['kind'] == 'B')}"
    else:
        order = "2" + name.rpartition(".")[0].replace("_", " ")
    return Placement(SeriesPosition(_series(folders), order), True, undoes)


def _series(folders: list[str]) -> str:
    return "/".join(folders) or "."


def are_twins(series: str, other: str) -> bool:
    """Return whether two series build the same schema, for different databases or for tests.

    >>> are_twins("db/migration/h2", "db/migration/postgresql"), are_twins("shop/migrations", "crm/migrations")
    (True, False)
    """
    first, second = (
        [word for word in re.split(r"[-_./]", path.lower()) if not (_DATABASE.search(word) or word in _SOURCE_SETS)]
        for path in (series, other)
    )
    return first == second


def votes_of(job: str, text: str, order: str) -> tuple[Column, ...]:
    """Return a numbered file's votes: that it loads data, as a pipeline does, or else what it creates and revises."""
    if _TEARDOWN.search(job.rpartition("/")[2]) or any(map(_LOAD.match, _STATEMENT_END.split(_NOT_RUN.sub(" ", text)))):
        return (Column(LOADS, ""),)
    votes: dict[Column, None] = {}
    for match in _DEFINITION.finditer(_COMMENT.sub(" ", text)):
        verb = (match["verb"] or "").lower()
        kind = CREATES if verb == "create" else CLEARS if verb == "drop" and "exists" in match[0].lower() else REVISES
        votes[Column(kind, (match["name"] or "").lower(), order)] = None
    return tuple(votes)


def is_series(votes: Collection[Column]) -> bool:
    """Return whether no file loads data, and some file changes what an earlier one, or none of them, has created."""
    first: dict[str, str] = {}
    for kind, name, order in sorted(votes):
        if kind == LOADS:
            return False
        if kind == CREATES:
            first.setdefault(name, order)
    return any(first.get(name, order if kind == CLEARS else "") < order for kind, name, order in votes)
