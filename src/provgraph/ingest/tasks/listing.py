"""The tasks in force."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from provgraph.index.settings import declared
from provgraph.model.errors import UnknownNameError
from provgraph.model.tasks import Task
from provgraph.storage.database import Database

KIND = "task"  # of their declarations


def tasks_in(index: Database) -> dict[str, Task]:
    return {name: Task(name, **value) for name, value in declared(index, KIND).items()}


def find_task(tasks: Mapping[str, Task], name: str) -> Task:
    if name not in tasks:
        near = get_close_matches(name, tasks, 3)
        advice = f"Did you mean {' or '.join(near)}?" if near else "List them with `provgraph task list`."
        raise UnknownNameError(f'No task is named "{name}". {advice}', near)
    return tasks[name]


def in_folder(tasks: Iterable[Task], folder: str | None) -> list[Task]:
    prefix = f"{folder.strip('/')}/".casefold().lstrip("/") if folder else ""
    return [task for task in tasks if f"{task.folder or ''}/".casefold().startswith(prefix)]
