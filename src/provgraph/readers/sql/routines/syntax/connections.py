"""A client's commands that connect to another database, each as the statement that has the same effect on names."""

import re
from functools import lru_cache
from pathlib import PurePosixPath

from provgraph.readers.sql.splitting import Text

_ARGUMENT = r"""(?!/\*|--)(?P<name>"(?:[^"\n]|"")+"|'[^'\n]+'|[^\s;]+)"""
_PSQL = rf"\\c(?:onnect)?[ \t]+(?:-reuse-previous=\w+[ \t]+)?{_ARGUMENT}"
_OPEN = rf"\.open[ \t]+(?:--\w+[ \t]+)*{_ARGUMENT}"
_COMMANDS = {
    family: re.compile(pattern, re.IGNORECASE)
    for family, pattern in {
        "postgres": _PSQL,
        "ansi": _PSQL,
        "mysql": rf"(?:\\[ur]|connect)[ \t]+{_ARGUMENT}",
        "oracle": r"conn(?:ect)?[ \t]+(?P<name>[\w$#]+)",
        "sqlite": _OPEN,
        "duckdb": _OPEN,
    }.items()
}
# There a script usually starts by connecting, and the other files of its database do not.
_ONLY_IF_SEVERAL = ("oracle", "sqlite", "duckdb")
_IN_SETTINGS = re.compile(r"\bdbname\s*=\s*'?([^\s']+)|://[^/]*/([^?]+)")


def switch_of(source: Text, start: int) -> str:
    """Return the `USE` that stands for the command at `start`, or nothing if it leaves the database as it is."""
    family = source.rules.family
    found = _COMMANDS[family].match(source.text, start) if family in _COMMANDS else None
    if found is None or (family in _ONLY_IF_SEVERAL and not _has_several(source.text, family)):
        return ""
    name = found["name"]
    if family == "oracle":
        return f"ALTER SESSION SET CURRENT_SCHEMA = {name}"
    name = name[1:-1].replace('""', '"') if name[0] in "\"'`" else name
    if family == "mysql":
        return f"USE `{name}`"
    if family in _ONLY_IF_SEVERAL:
        name = PurePosixPath(name).stem
    elif "=" in name or "://" in name:
        name = "".join(next(iter(_IN_SETTINGS.findall(name)), "-"))
    kind = "SCHEMA" if family in _ONLY_IF_SEVERAL else "CATALOG"
    return "" if name in ("-", "") else f'USE {kind} "' + name.replace('"', '""') + '"'


@lru_cache(maxsize=1)
def _has_several(text: str, family: str) -> bool:
    commands = (_COMMANDS[family].match(line.lstrip()) for line in text.split("\n"))
    return len({found["name"].lower() for found in commands if found} - {"sys", "system", "by"}) > 1
