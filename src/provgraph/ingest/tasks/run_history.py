"""The history of task runs. Each is declared as it starts and as it ends, so one that is cut short still shows."""

from dataclasses import asdict, fields

from provgraph.index.settings import Value, declaration_records, declared
from provgraph.lineage.tasks import TASK_RUN
from provgraph.model.current_user import authenticated_user
from provgraph.model.tasks import TaskRun
from provgraph.records.events import timestamp
from provgraph.storage.database import Database
from provgraph.storage.store import Store

_EVENT_FILES = "task-events"


def start_run(store: Store, task: str, mode: str) -> TaskRun:
    with store.writing() as snapshot:
        number = _highest(snapshot.index, task) + 1
        run = TaskRun(task, number, mode, "unfinished", timestamp(), user=authenticated_user.get())
        store.append(snapshot, declaration_records(snapshot.index, TASK_RUN, {task: _value(run, number)}), {})
    return run


def end_run(store: Store, run: TaskRun, event_files: dict[str, str] | None = None) -> None:
    with store.writing() as snapshot:
        records = declaration_records(
            snapshot.index, TASK_RUN, {run.task: _value(run, _highest(snapshot.index, run.task))}
        )
        if event_files is not None:
            records += declaration_records(snapshot.index, _EVENT_FILES, {run.task: event_files})
        store.append(snapshot, records, {})


def _highest(index: Database, task: str) -> int:
    """Runs may overlap, so the one that was declared last need not have the highest number."""
    return int(declared(index, TASK_RUN).get(task, {}).get("highest", 0))


def _value(run: TaskRun, highest: int) -> Value:
    whole = asdict(TaskRun(**{field.name: getattr(run, field.name) for field in fields(TaskRun)}))
    return whole | {"highest": highest}


def known_event_files(index: Database, task: str) -> dict[str, str]:
    """The digest of each file of events that the task has taken in, or nothing if that failed in part."""
    return declared(index, _EVENT_FILES).get(task, {})
