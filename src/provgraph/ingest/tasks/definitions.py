"""Tasks as they are declared: checking one, storing it, and finding it again."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from provgraph.index.settings import Value, declaration_records
from provgraph.ingest.hidden_variables import Withholding
from provgraph.ingest.load import check
from provgraph.ingest.tasks import fields, variables
from provgraph.ingest.tasks.name_variables import probed_names
from provgraph.lineage.tasks import TASK, find_task, tasks_in
from provgraph.model.errors import UsageError, require_choice
from provgraph.model.lineage import Rule, Settings, options_from
from provgraph.model.secrets import MASK, names_a_secret
from provgraph.model.tasks import IMPORT_MODES, TASK_KINDS, Task
from provgraph.readers.database.addresses import check_address
from provgraph.readers.sql.preprocess.rules import read_rules, rules_from, variables_from
from provgraph.storage.store import Store

_DEFAULTS = {name: value for name, value in asdict(Task("", "")).items() if name != "name"}


def task_value(name: str, given: Mapping[str, Any], folder: Path, root: Path) -> Value:
    """What is stored of a task, whose paths are given from `folder`: all that is not the default, and its kind."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise UsageError(f"{name!r} cannot name a task. Use up to 64 letters, digits, dots, hyphens and underscores.")
    value = {key: _checked(key, one, folder) for key, one in fields.known(given, _DEFAULTS, "A task").items()}
    if "source" not in value:
        raise UsageError("A task needs a source: a folder, a file, or the address of a database.")
    live = "://" in value["source"]
    task = Task(name, **{"kind": "database" if live else "scripts", **value})
    if live:
        check_address(task.source)
    value["source"] = moved(task.source, folder, root)
    _check_whole(task)
    value = {key: value[key] for key in _DEFAULTS if value.get(key) not in (None, _DEFAULTS[key])}
    return {"kind": task.kind} | value


def moved(source: str, before: Path, after: Path) -> str:
    """A source whose path is counted from one folder, as it is from another. Links are kept, as they may move on."""
    sqlite = re.match(r"sqlite(?:\+\w+)?:///(?:file:)?", source)
    if "://" in source and not sqlite:
        return source
    path, mark, query = source[sqlite.end() :].partition("?") if sqlite else (source, "", "")
    whole, start = (Path(os.path.normpath(one.absolute())) for one in (before / Path(path).expanduser(), after))
    near = whole.parts[: min(len(start.parts), 2)] == start.parts[:2]
    return (
        (sqlite[0] if sqlite else "")
        + (Path(os.path.relpath(whole, start)) if near else whole).as_posix()
        + mark
        + query
    )


def _checked(name: str, value: Any, folder: Path) -> Any:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if name == "rules":
        if not isinstance(value, str | list | tuple):
            raise UsageError('"rules" must be the name of a rules file, or a list of tables.')
        rules = read_rules(folder / value) if isinstance(value, str) else rules_from(value, folder=folder)
        return [_rule_table(rule) for rule in rules]
    if name == "variables":
        return dict(variables_from(fields.table(name, value)))
    if name == "options":
        options_from(fields.table(name, value))
        if secret := next(filter(names_a_secret, map(str, value)), None):
            raise UsageError(f'Options are stored, so "{secret}" cannot be one.')
        return json.loads(json.dumps(value))
    if name == "forced_binding":
        if not isinstance(value, bool):
            raise UsageError('"forced_binding" must be true or false.')
        return value
    if name == "dialect":
        return fields.dialect(value)
    if isinstance(_DEFAULTS[name], list):
        return fields.texts(name, value)
    if name == "folder":
        return "/".join(filter(None, fields.text(name, value).replace("\\", "/").split("/"))) or None
    return fields.text(name, value).lower() if name in ("kind", "mode") else fields.text(name, value)


def _rule_table(rule: Rule) -> dict[str, Any]:
    options = {name: dict(value) if name == "values" else value for name, value in rule.options}
    return dict(json.loads(json.dumps({"type": rule.type, **({"files": rule.files} if rule.files else {}), **options})))


def _check_whole(task: Task) -> None:
    require_choice("kind of task", task.kind, TASK_KINDS)
    require_choice("mode", task.mode, IMPORT_MODES)
    if task.is_live and task.kind != "database":
        raise UsageError("Only a task of kind database can have an address as its source.")
    if not task.is_live and (task.schemas or task.password_variable):
        raise UsageError('"schemas" and "password_variable" are for a live database. Choose files with "include".')
    if task.forced_binding and task.kind in ("database", "openlineage"):
        raise UsageError(f"A task of kind {task.kind} cannot have forced binding.")
    # The value is not repeated, in case it is the password.
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", task.password_variable or "NONE"):
        raise UsageError('"password_variable" must name an environment variable, in capitals, and not be the password.')
    check(settings_of(task), None)


def settings_of(task: Task) -> Settings:
    return Settings(
        task.namespace,
        task.dialect,
        task.default_schema,
        task.encoding,
        variables_from(task.variables),
        rules_from(task.rules),
        options_from(task.options),
        harvest=task.kind == "database",
        forced_binding=task.forced_binding,
        target=task.target,
    )


def changed_task(name: str, stored: Value, changes: Mapping[str, Any], root: Path) -> Value:
    """Paths in the changes are from the working folder."""
    source = {"source": moved(stored["source"], root, Path.cwd())} if stored else {}
    value, missing = variables.unmasked(task_value(name, {**stored, **source, **changes}, Path.cwd(), root), stored)
    if missing:
        raise UsageError(f'The value of "{missing[0]}" is {MASK}, as a listing hides it. Give its true value.')
    return value


def to_record(
    wanted: Mapping[str, Value], stored: Mapping[str, Value], root: Path
) -> tuple[dict[str, Value], dict[str, bytes]]:
    """Return the tasks that have changed, as their records hold them, and the files with their withheld values."""
    withholding, values = Withholding(), {}
    for name, value in wanted.items():
        if value != stored.get(name):
            task = Task(name, **value)
            values[name] = variables.recorded(value, probed_names(task, settings_of(task), root), withholding)
    return values, withholding.originals


def set_task(
    store: Store, name: str, changes: Mapping[str, Any], exists: bool | None = None, kind: str | None = None
) -> Task:
    """`exists` says whether it must be there already, or must not. A `kind` is one that it must have, or get."""
    root, changes = store.root(), {**changes, "kind": kind} if kind else changes
    if not store.exists() and not exists:
        changed_task(name, {}, changes, root)  # before a store is made
    else:
        store.space_id()
    with store.writing() as snapshot:
        stored = variables.true_values(snapshot)
        if exists:
            find_task(tasks_in(snapshot.index), name)
        elif exists is not None and name in stored:
            raise UsageError(f'The task "{name}" is there already. Change it with `provgraph task set`.')
        elif kind and name in stored and stored[name]["kind"] != kind:
            raise UsageError(f'"{name}" is a task of kind {stored[name]["kind"]}. Give this one another name.')
        value = changed_task(name, stored.get(name, {}), changes, root)
        values, originals = to_record({name: value}, stored, root)
        store.append(snapshot, declaration_records(snapshot.index, TASK, values), originals)
        return variables.shown_tasks(snapshot, [tasks_in(snapshot.index)[name]])[0]
