"""Translates commands that connect to another database into statements that have the same effect on names."""

import re
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from provgraph.readers.sql.dialect_syntax import Syntax
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.lexer import COMMENT, LINE_DOUBLE_QUOTED, LINE_STRING, SqlText

_QUOTED = rf"(?:{LINE_DOUBLE_QUOTED})+|{LINE_STRING}"
_WORD = rf"(?!/\*|--|\\)(?:{_QUOTED}|[^\s;]+)"
_NAME = rf"(?P<name>{_WORD})"
_PSQL = (
    rf"\\c(?:onnect)?[ \t]+(?:-reuse-previous=\w+[ \t]+)?{_NAME}"
    rf"(?:[ \t]+{_WORD}[ \t]+(?P<host>{_WORD})(?:[ \t]+(?P<port>{_WORD}))?)?"
)
_OPEN = rf"\.open[ \t]+(?:--\w+[ \t]+)*{_NAME}"
_COMMANDS = {
    family: re.compile(pattern, re.IGNORECASE)
    for family, pattern in {
        "postgres": _PSQL,
        "ansi": _PSQL,
        "mysql": rf"(?:\\[ur]|connect)[ \t]+{_NAME}(?:[ \t]+(?P<host>{_WORD}))?",
        "oracle": r"conn(?:ect)?[ \t]+(?!(?:to|by|reset)\b)(?P<name>[\w$#]+)(?:\S*@(?P<host>[^\s;@]+)(?![^\s;]))?",
        "tsql": rf":connect[ \t]+(?P<host>{_WORD})",
        "sqlite": _OPEN,
        "duckdb": _OPEN,
    }.items()
}
_GAP = rf"(?>(?:\s|{COMMENT})+)"
_OPERAND = rf"(?>{_QUOTED}|(?:(?!/\*|--)[^\s;])+)"
# Standard SQL, as in Db2 and ECPG. In Oracle's CREATE DATABASE LINK the same words name a user.
_STATEMENT = re.compile(
    (
        rf"(?:exec sql )?(?:connect to (?!current_user\b)(?P<target>{_OPERAND})(?! identified\b)"
        rf"(?: as (?P<alias>{_OPERAND}))?(?: (?:user|using|identified by|new|confirm) {_OPERAND})*(?: in \w+ mode\b)?"
        rf"|set connection (?:(?:to|=) )?(?P<again>{_OPERAND})|connect reset\b|disconnect(?: \w+)?(?=(?: )?;))"
    ).replace(" ", _GAP),
    re.IGNORECASE,
)
_STARTS = re.compile(r"(?:^|;|\*/)[ \t]*+(?=[\\:.]|conn|exec\b|set\b)", re.IGNORECASE | re.MULTILINE)
_SETTING = re.compile(r"\b(dbname|host|port)(?:addr)?\s*=\s*'?([^\s'&]+)")
_ADDRESS = re.compile(r"://(?:\S*@)?(?P<host>[^/?]*?)(?::(?P<port>\d+))?(?:/(?P<dbname>[^?]*))?(?:\?|\Z)")
_SCHEMAS = {"postgres": "public", "ansi": "public", "tsql": "dbo"}  # where a database has schemas
_USUAL_PORT = "5432"


class _Connection(NamedTuple):
    database: str = ""
    host: str = ""
    port: str = ""

    @property
    def server(self) -> str:
        return self.host if self.port in ("", _USUAL_PORT) else f"{self.host}:{self.port}"


def statement_end(source: SqlText, start: int) -> int | None:
    """Return where the statement at `start` ends, if it is one such as `CONNECT TO`."""
    match = _STATEMENT.match(source.text, start)
    return match.end() if match else None


def use_statement(source: SqlText, start: int) -> str:
    """Return the `USE` statement with the effect of the command at `start`, or "" if it keeps the database."""
    family, syntax = source.rules.family, source.syntax
    is_statement = statement_end(source, start) is not None
    match = command.match(source.text, start) if (command := _COMMANDS.get(family)) else None
    if match is None and not is_statement:
        return ""
    script = _script(source.text, source.rules)
    if (is_statement or syntax.scripts_start_by_connecting) and not script.has_several:
        return ""
    connection = script.connections.get(start) or (match and _after_command(match, syntax, _Connection()))
    if not connection or not (connection.database or (script.by_server and connection.server)):
        return ""
    database = connection.database or "default"
    is_plain = re.fullmatch(r"[\w$#]+", database) and (syntax.connects_as_schema or is_statement)
    parts = [database if is_plain else _quoted(database, syntax)]
    if script.by_server and connection.server:
        parts.insert(0, _quoted(connection.server, syntax))
    if schema := _SCHEMAS.get(family):
        parts.append(schema)
    return ("ALTER SESSION SET CURRENT_SCHEMA = " if syntax.connects_as_schema else "USE SCHEMA ") + ".".join(parts)


class _Script(NamedTuple):
    connections: dict[int, _Connection]  # by the offset of the command, with the parts that it leaves as they were
    has_several: bool
    by_server: bool  # the names of its databases do not tell them apart


@lru_cache(maxsize=1)
def _script(text: str, rules: Rules) -> _Script:
    """Return all the connections that a script makes."""
    command, syntax = _COMMANDS.get(rules.family), rules.syntax
    connections: dict[int, _Connection] = {}
    named: dict[str, _Connection] = {}
    current = _Connection()
    for start in (mark.end() for mark in _STARTS.finditer(text)):
        if match := _STATEMENT.match(text, start):
            if match["target"]:
                connections[start] = current = _parse_target(_unquoted(match["target"]))
                named[_unquoted(match["alias"] or current.database).lower()] = current
            elif match["again"] and (known := named.get(_unquoted(match["again"]).lower())):
                connections[start] = current = known
        elif command and (match := command.match(text, start)):
            connections[start] = current = _after_command(match, syntax, current)
    administrators = ("sys", "system") if syntax.connects_as_schema else ()
    reached = {(connection.database.lower(), connection.server) for connection in connections.values()}
    reached = {(database, server) for database, server in reached if database not in administrators}
    return _Script(connections, len(reached) > 1, len(reached) > len({database for database, _ in reached}))


def _after_command(match: re.Match[str], syntax: Syntax, before: _Connection) -> _Connection:
    """Return the connection after a command. Parts that the command leaves out stay as they were."""
    name, host, port = (_unquoted(match.groupdict().get(key) or "") for key in ("name", "host", "port"))
    if syntax.file_databases:
        file = PurePosixPath(name)
        return _Connection(file.stem, "/".join(file.parent.parts))
    given = _parse_address(name) if "=" in name or "://" in name else _Connection(name, host.lower(), port)
    return _Connection(*(old if new in ("", "-") else new for new, old in zip(given, before, strict=True)))


def _parse_target(target: str) -> _Connection:
    """Read `database@host:port`, or an address."""
    if "://" in target:
        return _parse_address(target)
    database, _, server = target.partition("@")
    host, _, port = server.lower().partition(":")
    return _Connection(database, host, port)


def _parse_address(text: str) -> _Connection:
    """Read an address, or settings such as `host=h dbname=d`."""
    address = _ADDRESS.search(text)
    given = (address.groupdict("") if address else {}) | dict(_SETTING.findall(text))
    return _Connection(given.get("dbname", ""), given.get("host", "").lower(), given.get("port", ""))


def _unquoted(word: str) -> str:
    return word[1:-1].replace('""', '"') if word.startswith(('"', "'", "`")) else word


def _quoted(name: str, syntax: Syntax) -> str:
    quote = "`" if syntax.double_quoted_strings else '"'
    return quote + name.replace(quote, quote * 2) + quote
