"""Commands that connect to another database, each as the statement that has the same effect on names."""

import re
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from provgraph.readers.sql.lexer import Text

_WORD = r"""(?!/\*|--|\\)(?:"(?:[^"\n]|"")+"|'[^'\n]+'|[^\s;]+)"""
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
_GAP = r"(?:\s|/\*[\s\S]*?\*/|--[^\n]*)++"
_OPERAND = r"""(?>"(?:[^"\n]|"")+"|'[^'\n]+'|(?:(?!/\*|--)[^\s;])+)"""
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
# There a script usually starts by connecting, and the other files of its database do not.
_ONLY_IF_SEVERAL = ("oracle", "sqlite", "duckdb", "tsql")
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


def statement_end(source: Text, start: int) -> int | None:
    """Return where the statement at `start` ends, if it is one such as `CONNECT TO`."""
    found = _STATEMENT.match(source.text, start)
    return found.end() if found else None


def switch_of(source: Text, start: int) -> str:
    """Return the `USE` that stands for the command at `start`, or nothing if it leaves the database as it is."""
    family = source.rules.family
    is_statement = statement_end(source, start) is not None
    found = _COMMANDS[family].match(source.text, start) if family in _COMMANDS else None
    if found is None and not is_statement:
        return ""
    script = _script(source.text, family)
    if (is_statement or family in _ONLY_IF_SEVERAL) and not script.several:
        return ""
    own = script.connections.get(start) or (found and _commanded(found, family, _Connection()))
    if not own or not (own.database or (script.by_server and own.server)):
        return ""
    database = own.database or "default"
    is_plain = re.fullmatch(r"[\w$#]+", database) and (family == "oracle" or is_statement)
    parts = [database if is_plain else _quoted(database, family)]
    if script.by_server and own.server:
        parts.insert(0, _quoted(own.server, family))
    if family in _SCHEMAS:
        parts.append(_SCHEMAS[family])
    return ("ALTER SESSION SET CURRENT_SCHEMA = " if family == "oracle" else "USE SCHEMA ") + ".".join(parts)


class _Script(NamedTuple):
    connections: dict[int, _Connection]  # by the offset of the command, with the parts that it leaves as they were
    several: bool
    by_server: bool  # the names of its databases do not tell them apart


@lru_cache(maxsize=1)
def _script(text: str, family: str) -> _Script:
    connections: dict[int, _Connection] = {}
    named: dict[str, _Connection] = {}
    current = _Connection()
    for start in (mark.end() for mark in _STARTS.finditer(text)):
        if found := _STATEMENT.match(text, start):
            if found["target"]:
                connections[start] = current = _targeted(_unquoted(found["target"]))
                named[_unquoted(found["alias"] or current.database).lower()] = current
            elif found["again"] and (known := named.get(_unquoted(found["again"]).lower())):
                connections[start] = current = known
        elif family in _COMMANDS and (found := _COMMANDS[family].match(text, start)):
            connections[start] = current = _commanded(found, family, current)
    reached = {(one.database.lower(), one.server) for one in connections.values()}
    reached = {one for one in reached if one[0] not in ("sys", "system") or family != "oracle"}
    return _Script(connections, len(reached) > 1, len(reached) > len({database for database, _ in reached}))


def _commanded(found: re.Match[str], family: str, before: _Connection) -> _Connection:
    name, host, port = (_unquoted(found.groupdict().get(key) or "") for key in ("name", "host", "port"))
    if family in ("sqlite", "duckdb"):
        file = PurePosixPath(name)
        return _Connection(file.stem, "/".join(file.parent.parts))
    given = _described(name) if "=" in name or "://" in name else _Connection(name, host.lower(), port)
    return _Connection(*(old if new in ("", "-") else new for new, old in zip(given, before, strict=True)))


def _targeted(target: str) -> _Connection:
    """Read `database@host:port`, or an address."""
    if "://" in target:
        return _described(target)
    database, _, server = target.partition("@")
    host, _, port = server.lower().partition(":")
    return _Connection(database, host, port)


def _described(text: str) -> _Connection:
    """Read an address, or settings such as `host=h dbname=d`."""
    address = _ADDRESS.search(text)
    given = (address.groupdict("") if address else {}) | dict(_SETTING.findall(text))
    return _Connection(given.get("dbname", ""), given.get("host", "").lower(), given.get("port", ""))


def _unquoted(word: str) -> str:
    return word[1:-1].replace('""', '"') if word.startswith(('"', "'", "`")) else word


def _quoted(name: str, family: str) -> str:
    quote = "`" if family in ("mysql", "hive", "bigquery") else '"'
    return quote + name.replace(quote, quote * 2) + quote
