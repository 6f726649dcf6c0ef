"""The options that describe a task."""

from collections.abc import Callable
from typing import Any

import click

from provgraph.cli.common import pairs
from provgraph.cli.space import given
from provgraph.model.tasks import IMPORT_MODES, TASK_KINDS


def _repeated(flag: str, name: str, metavar: str, text: str) -> Any:
    return click.option(flag, name, metavar=metavar, multiple=True, help=f"{text} May be repeated.")


_OPTIONS = {
    "source": click.option("--source", metavar="PATH", help="A folder, a file, or a database's address."),
    "kind": click.option("--kind", type=click.Choice(TASK_KINDS, case_sensitive=False), help="Default: scripts."),
    "folder": click.option("--folder", metavar="NAME", help="The folder that it is listed in, such as finance/daily."),
    "include": _repeated("--include", "include", "PATTERN", "Take only files that match."),
    "exclude": _repeated("--exclude", "exclude", "PATTERN", "Leave out files that match."),
    "dialect": click.option("--dialect", "--engine", "dialect", metavar="NAME", help="The SQL dialect."),
    "namespace": click.option("--namespace", metavar="NAME", help="The database that the names belong to."),
    "default_schema": click.option("--default-schema", metavar="NAME", help="The schema of tables named without one."),
    "encoding": click.option("--encoding", metavar="NAME", help="The files' encoding, where the guess is wrong."),
    "variables": _repeated("--var", "variables", "NAME=VALUE", "A variable's value."),
    "target": click.option("--target", metavar="PATTERN", help="The table of a bare SELECT, such as mart.{stem}."),
    "rules": click.option("--rules", metavar="FILE", help="Preprocessing rules, which are copied into the task."),
    "options": _repeated("--option", "options", "NAME=VALUE", "An option of one format."),
    "mode": click.option("--mode", type=click.Choice(IMPORT_MODES, case_sensitive=False), help="Default: incremental."),
    "forced_binding": click.option(
        "--forced-binding/--no-forced-binding", default=None, help="Fail a file that names what is not harvested."
    ),
    "schemas": _repeated("--schema", "schemas", "NAME", "A schema of a live database to harvest. Default: all."),
    "password_variable": click.option(
        "--password-variable", metavar="NAME", help="The environment variable that holds the database's password."
    ),
    "runners": _repeated("--runner", "runners", "USER", "A user of the server who may run it."),
    "editors": _repeated("--editor", "editors", "USER", "A user of the server who may change it."),
}


def task_options(*left_out: str) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        for name in reversed(_OPTIONS):
            function = function if name in left_out else _OPTIONS[name](function)
        return function

    return decorate


def task_settings(options: dict[str, Any]) -> dict[str, Any]:
    settings = {name: list(value) if isinstance(value, tuple) else value for name, value in given(options).items()}
    for name, flag in (("variables", "--var"), ("options", "--option")):
        if name in settings:
            settings[name] = dict(pairs([text for text in settings[name] if text], flag))
    return settings
