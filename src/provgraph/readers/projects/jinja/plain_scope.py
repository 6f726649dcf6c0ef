"""Resolves the names in a template that belongs to no project. This runs inside the sandbox."""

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
from provgraph.readers.projects.jinja.runner import rendered, run_all_branches
from provgraph.readers.projects.jinja.unknown import Unknown, constant
from provgraph.readers.sandbox import Ask

NO_DEFAULT: Any = object()
# Airflow's own objects, whose methods do not write SQL.
_AIRFLOW = ("ti", "task_instance", "macros", "data_interval_start", "data_interval_end", "logical_date")
_VARIABLE_CONTAINERS = ("params", "var.value", "var.json", "dag_run.conf")  # where Airflow keeps variables


class _Table(TableName):
    def __init__(self, *parts: object) -> None:
        self.name = self.identifier = str(parts[-1])
        self._parts = parts

    def __str__(self) -> str:
        return ".".join(map(str, self._parts if self._parts[1:] else (NO_SCHEMA, *self._parts)))


class _BooleanValue(str):
    """A boolean from `--var`: `full=false` is false in a condition, and prints as it was typed."""

    def __bool__(self) -> bool:
        return self.lower() == "true"

    def __eq__(self, other: object) -> bool:
        return bool(self) == other if isinstance(other, bool) else str(self) == other

    __hash__ = str.__hash__


class _NumberValue(int):
    """A small number from `--var`. It also equals its text, as the command line does not say which is meant."""

    def __eq__(self, other: object) -> bool:
        return str(self) == other if isinstance(other, str) else int(self) == other

    __hash__ = int.__hash__


class _TextValue(str):
    """A string from `--var`. A loop over `a,b` yields its items, not its letters."""

    def __iter__(self) -> Iterator[str]:
        return (item.strip(" '\"") for item in self.strip("[]").split(","))


class _Variable(Unknown):
    """A variable without a value. Its attributes, such as `params.day`, may have one."""

    __slots__ = ("_given",)

    def __init__(self, text: str, given: Mapping[str, str]) -> None:
        super().__init__(text)
        self._given = given

    def __getitem__(self, key: object) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key == "get" and self._text in _VARIABLE_CONTAINERS:
            return partial(variable, self._given)
        if self._text in _VARIABLE_CONTAINERS:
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
    """Return a variable's given value, in any letter case, or else its default. A secret's default stays unknown."""
    name = str(name)
    value = given.get(name, next((value for key, value in given.items() if key.lower() == name.lower()), None))
    if value is not None:
        return _typed(value)
    if name in _AIRFLOW:
        return constant(name)
    return _Variable(name, given) if default is NO_DEFAULT or names_a_secret(name) else default


def _typed(value: str) -> Any:
    if value.lower() in ("true", "false"):
        return _BooleanValue(value)
    if re.fullmatch(r"0|[1-9][0-9]{0,2}", value):  # years and codes stay text
        return _NumberValue(value)
    with suppress(ValueError, RecursionError):
        return json.loads(value) if value.startswith(("[", "{")) else _TextValue(value)
    return _TextValue(value)


class _Includes(BaseLoader):
    def __init__(self, ask: Ask) -> None:
        self._ask = cache(ask)

    def load(self, environment: Environment, name: str, globals: MutableMapping[str, Any] | None = None) -> Template:
        source = self._ask(str(name))
        if source is None:
            raise TemplateNotFound(str(name))
        return compiled(source)


def run_script(ask: Ask, source: str, given: Mapping[str, str]) -> Renderings:
    """Render a script along each of its branches. `ask` returns the text of a file that it includes."""
    ENVIRONMENT.loader = _Includes(ask)
    try:
        return run_all_branches(lambda: rendered(source, partial(variable, given)))
    finally:
        ENVIRONMENT.loader = None
