"""What the names in a template mean when it belongs to no project. This is called inside the sandbox."""

import json
import re
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from functools import cache, partial
from typing import Any

from jinja2 import BaseLoader, Environment, Template, TemplateNotFound

from provgraph.model.secrets import names_a_secret
from provgraph.readers.projects.jinja.compiler import compiled
from provgraph.readers.projects.jinja.environment import ENVIRONMENT
from provgraph.readers.projects.jinja.renderings import NO_SCHEMA, Renderings, TableName
from provgraph.readers.projects.jinja.runner import every_way, rendered
from provgraph.readers.projects.jinja.sandbox import Ask
from provgraph.readers.projects.jinja.unknown import Unknown, constant

NO_DEFAULT: Any = object()
_AIRFLOW = (
    "ti",
    "task_instance",
    "macros",
    "data_interval_start",
    "data_interval_end",
    "logical_date",
)  # no macros of SQL
_HOLDERS = ("params", "var.value", "var.json", "dag_run.conf")  # Airflow's ways to a variable


class _Table(TableName):
    def __init__(self, *parts: object) -> None:
        self.name = self.identifier = str(parts[-1])
        self._parts = parts

    def __str__(self) -> str:
        return ".".join(map(str, self._parts if self._parts[1:] else (NO_SCHEMA, *self._parts)))


class _Truth(str):
    """`--var full=false` is false in a condition, and is printed as it was typed."""

    def __bool__(self) -> bool:
        return self.lower() == "true"

    def __eq__(self, other: object) -> bool:
        return bool(self) == other if isinstance(other, bool) else str(self) == other

    __hash__ = str.__hash__


class _Count(int):
    """The command line does not say whether 5 is a number or a text."""

    def __eq__(self, other: object) -> bool:
        return str(self) == other if isinstance(other, str) else int(self) == other

    __hash__ = int.__hash__


class _Listable(str):
    """A loop over `a,b` is meant to go over its items, and not its letters."""

    def __iter__(self) -> Iterator[str]:
        return (item.strip(" '\"") for item in self.strip("[]").split(","))


class _Variable(Unknown):
    """A name without a value. Names that go on from it, such as `params.day`, may have one."""

    __slots__ = ("_given",)

    def __init__(self, text: str, given: Mapping[str, str]) -> None:
        super().__init__(text)
        self._given = given

    def __getitem__(self, key: object) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key == "get" and self._text in _HOLDERS:
            return partial(variable, self._given)
        if self._text in _HOLDERS:
            return variable(self._given, key)
        return variable(self._given, f"{self._text}.{key}")

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if self._text in ("var", "env_var"):
            keywords = {name: value for name, value in keywords.items() if name in ("name", "default")}
            return variable(self._given, *arguments, **keywords)
        if self._text in ("ref", "source") and arguments:
            return _Table(*arguments) if self._text == "source" else _Table(arguments[-1])
        return "" if self._text in ("config", "log", "print") else super().__call__(*arguments, **keywords)


def variable(given: Mapping[str, str], name: str, default: Any = NO_DEFAULT) -> Any:
    """The value that was given, in any letter case, or else the default. A secret's default stays unknown."""
    name = str(name)
    value = given.get(name, next((value for key, value in given.items() if key.lower() == name.lower()), None))
    if value is not None:
        return _typed(value)
    if name in _AIRFLOW:
        return constant(name)
    return _Variable(name, given) if default is NO_DEFAULT or names_a_secret(name) else default


def _typed(value: str) -> Any:
    if value.lower() in ("true", "false"):
        return _Truth(value)
    if re.fullmatch(r"0|[1-9][0-9]{0,2}", value):  # years and codes stay text
        return _Count(value)
    with suppress(ValueError, RecursionError):
        return json.loads(value) if value.startswith(("[", "{")) else _Listable(value)
    return _Listable(value)


class _Includes(BaseLoader):
    def __init__(self, ask: Ask) -> None:
        self._ask = cache(ask)

    def load(self, environment: Environment, name: str, globals: MutableMapping[str, Any] | None = None) -> Template:
        source = self._ask(str(name))
        if source is None:
            raise TemplateNotFound(str(name))
        return compiled(source)


def run_script(ask: Ask, source: str, given: Mapping[str, str]) -> Renderings:
    """`ask` gives the text of a file that the template includes."""
    ENVIRONMENT.loader = _Includes(ask)
    try:
        return every_way(lambda: rendered(source, partial(variable, given)))
    finally:
        ENVIRONMENT.loader = None
