"""Reads a space's set-up: its profile, its tasks and their runs."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from provgraph.index.settings import Value, declaration_history, declared
from provgraph.model.errors import UnknownNameError
from provgraph.model.tasks import Task, TaskRun
from provgraph.storage.database import Database
from provgraph.storage.store import Snapshot

# Kinds of declaration. There is one profile, which is named as its kind.
PROFILE, TASK, TASK_RUN = "space", "task", "task-run"


def stored_profile(index: Database) -> Value:
    return declared(index, PROFILE).get(PROFILE, {})


def tasks_in(index: Database) -> dict[str, Task]:
    return {name: Task(name, **value) for name, value in declared(index, TASK).items()}


def find_task(tasks: Mapping[str, Task], name: str) -> Task:
    if name not in tasks:
        near = get_close_matches(name, tasks, 3)
        advice = f"Did you mean {' or '.join(near)}?" if near else "List them with `provgraph task list`."
        raise UnknownNameError(f'No task is named "{name}". {advice}', near)
    return tasks[name]


def in_folder(tasks: Iterable[Task], folder: str | None) -> list[Task]:
    prefix = f"{folder.strip('/')}/".casefold().lstrip("/") if folder else ""
    return [task for task in tasks if f"{task.folder or ''}/".casefold().startswith(prefix)]


def all_runs(snapshot: Snapshot, task: str | None = None) -> list[TaskRun]:
    """Return the runs of one task or of all, oldest first. A run is declared as it starts and again as it ends."""
    runs = {}
    for declaration in declaration_history(snapshot, TASK_RUN):
        if declaration.value and task in (None, declaration.name):
            run = TaskRun(**{name: value for name, value in declaration.value.items() if name != "highest"})
            runs[run.task, run.number] = run
    return list(runs.values())
