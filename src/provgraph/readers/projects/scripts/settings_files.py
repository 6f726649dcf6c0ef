"""Reads variables' defaults from the settings files of a project. Only a summary of them is ever stored."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any

from provgraph.model.errors import InputError
from provgraph.model.secrets import may_name_a_secret
from provgraph.readers.files import xml
from provgraph.readers.files.companions import Nearby
from provgraph.readers.files.text import decode
from provgraph.readers.files.yaml import parse_yaml
from provgraph.readers.projects.summaries import summary

_LEVELS = 8  # of folders above a script
_MAX_BYTES = 2**20
_MAX_VARIABLES = 100
_PLAIN_VALUE = re.compile(r"(?:\w+://)?[\w./=*-]{1,300}")

Pairs = Iterator[tuple[str, Any]]


def is_harmless(name: str, value: str) -> bool:
    """Return whether a value can be part of a name, and is not a secret."""
    return bool(_PLAIN_VALUE.fullmatch(value)) and not may_name_a_secret(name)


def project_defaults(nearby: Nearby, variables: Collection[str]) -> dict[str, dict[str, str]]:
    """Return the values that settings files give these variables, by file, nearest first."""
    return summary(nearby, "defaults", *sorted(variables)[:_MAX_VARIABLES])


def summarise_defaults(nearby: Nearby, wanted: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return the values of the wanted variables, by settings file. The nearest file wins for each."""
    by_file = {}
    for level in range(_LEVELS + 1):
        for name in _READERS:
            for path, content in _files(nearby, "../" * level + name).items():
                file_values = _values_in(name, content)
                if values := {
                    variable: file_values[_normalised(variable)]
                    for variable in wanted
                    if _normalised(variable) in file_values
                }:
                    by_file[path] = values
                    wanted = [variable for variable in wanted if variable not in values]
    return by_file


def _files(nearby: Nearby, pattern: str) -> dict[str, bytes]:
    try:
        return {path: content for path, content in nearby(pattern).items() if len(content) <= _MAX_BYTES}
    except InputError:  # the variable is then reported as having no value
        return {}


def _normalised(name: str) -> str:
    """Normalise a name, so that `sales.dataset`, `salesDataset` and `SALES_DATASET` are equal."""
    return re.sub(r"[\W_]", "", name).lower()


@lru_cache(maxsize=64)
def _values_in(kind: str, content: bytes) -> dict[str, str]:
    """Return the harmless values in a settings file, by normalised name. A file that cannot be parsed has none."""
    try:
        pairs = list(_READERS[kind](_document(posixpath.splitext(kind)[1], content)))
    except (InputError, ValueError, RecursionError):
        return {}
    texts = ((name, str(value).strip()) for name, value in pairs if type(value) in (str, int))
    return {_normalised(name): value for name, value in texts if is_harmless(name, value)}


def _document(suffix: str, content: bytes) -> Any:
    if suffix == ".sqlproj":
        return xml.parse(content)
    if suffix in (".yml", ".yaml"):
        return parse_yaml(content)
    if suffix in (".json", ".toml"):
        return (json.loads if suffix == ".json" else tomllib.loads)(decode(content))
    return dict(re.findall(r"(?m)^[ \t]*([\w.-]+)[ \t]*[=:][ \t]*(\S*)[ \t]*\r?$", decode(content)))


def _flattened(document: Any, prefix: str = "") -> Pairs:
    for key, value in document.items() if isinstance(document, dict) else ():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _under(*prefixes: str) -> Callable[[Any], Pairs]:
    """Return a function that yields a document's values under these key prefixes."""

    def pairs(document: Any) -> Pairs:
        for name, value in _flattened(document):
            yield from ((name.removeprefix(prefix), value) for prefix in prefixes if name.startswith(prefix))

    return pairs


def _bundle(document: Any) -> Pairs:
    """Yield the variables of a Databricks bundle: their defaults, and then the default target's overrides."""
    settings = dict(_flattened(document))
    chosen = [key.removesuffix("default") for key, on in settings.items() if on is True and key.startswith("targets.")]
    for name, value in _under("variables.")(document):
        yield from [(name.removesuffix(".default"), value)] if name.endswith(".default") else ()
    for name, value in _under(*(f"{target}variables." for target in chosen))(document):
        yield name.removesuffix(".default"), value


def _sqlcmd_variables(project: Any) -> Pairs:
    for variable in project.iter("SqlCmdVariable"):
        yield variable.get("Include", ""), (variable.findtext("DefaultValue") or "").strip()


_ANY_KEY = _under("", "vars.", "variables.", "params.", "parameters.")
_READERS: dict[str, Callable[[Any], Pairs]] = {
    "databricks.yml": _bundle,
    "snowflake.yml": _under("env."),
    "schemachange-config.yml": _under("vars."),
    "flyway.toml": _under("flyway.placeholders."),
    "flyway.conf": _under("flyway.placeholders."),
    "conf/flyway.conf": _under("flyway.placeholders."),
    "liquibase.properties": _under("parameter."),
    "job.properties": _ANY_KEY,
    "*.sqlproj": _sqlcmd_variables,
    **{
        f"{stem}.{suffix}": _ANY_KEY
        for stem in ("config", "config/config", "vars", "variables")
        for suffix in ("json", "yaml", "yml")
    },
}
