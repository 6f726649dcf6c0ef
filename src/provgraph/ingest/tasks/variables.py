"""A task's variables in their three forms: true, as a record holds them, and as they are shown."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import asdict
from typing import Any

from provgraph.index.jobs import JobState, job_states
from provgraph.index.rows import search_key
from provgraph.index.settings import Value, declared
from provgraph.index.uses import dataset_uses, job_datasets
from provgraph.ingest.hidden_variables import WithheldValues, revealed_text
from provgraph.lineage.tasks import TASK, find_task, tasks_in
from provgraph.model.secrets import MASK, withheld_digest
from provgraph.model.tasks import Task
from provgraph.readers.redaction import variables_in
from provgraph.readers.secrets import masked_text
from provgraph.records.terms import script_iri
from provgraph.storage.store import Snapshot

Slot = tuple[int | None, str, bool]  # the rule's position or none, a name, and whether that is a variable's

# In a record, before a value that was found in a name. Older records hold every value bare, so that shows nothing.
_IN_NAME = "in-name:"


def true_values(snapshot: Snapshot) -> dict[str, Value]:
    """Return the tasks' declarations, with their true values."""
    return {name: _revealed(value, snapshot) for name, value in declared(snapshot.index, TASK).items()}


def task_to_run(snapshot: Snapshot, name: str) -> Task:
    """Return a task with its true values."""
    return Task(**_revealed(asdict(find_task(tasks_in(snapshot.index), name)), snapshot))


def recorded(value: Value, in_names: Collection[tuple[str, str]], withheld_values: WithheldValues) -> Value:
    """Return a declaration with a reference in place of each value that is not known to be part of a name."""

    def withheld(slot: Slot, text: str) -> str:
        _, name, is_variable = slot
        if is_variable and (name, text) not in in_names:
            return withheld_values.variable(name, text)
        stored = withheld_values.option(name, text)
        return _IN_NAME + text if is_variable and stored == text else stored

    return _mapped(value, withheld)


def shown_values(snapshot: Snapshot, values: Mapping[str, Value]) -> dict[str, Value]:
    """Return stored declarations with a mask for each value that is not known to be part of a name."""
    if not any(value.get("variables") or value.get("rules") for value in values.values()):
        return dict(values)
    states = job_states(snapshot.index).values()

    def shown(task: str, value: Value) -> Value:
        texts = _texts(value).items()
        doubted = {(slot[1], _true(slot, text, snapshot)) for slot, text in texts if not text.startswith(_IN_NAME)}
        in_names = _in_names(snapshot, [state for state in states if state.task == task], doubted)

        def text(slot: Slot, stored: str) -> str:
            (_, name, is_variable), true = slot, _true(slot, stored, snapshot)
            if not is_variable:
                return masked_text(true)
            is_known = stored.startswith(_IN_NAME) or ((name, true) in in_names and not withheld_digest(true))
            return true if is_known else MASK

        return _mapped(value, text)

    return {task: shown(task, value) for task, value in values.items()}


def _in_names(snapshot: Snapshot, states: list[JobState], pairs: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """Return the variables that a job's record holds bare, and that the names of its datasets or columns bear out."""
    bare = [(state, held) for state in states if (held := pairs.intersection(variables_in(state.settings)))]
    if not bare:
        return set()
    by_job = job_datasets(snapshot.index, [script_iri(state.name) for state, _ in bare])
    uses = dataset_uses(snapshot.index, {dataset for datasets in by_job.values() for dataset in datasets.named})
    names = "".join({_words(name) for _, use in uses for name in (".".join(use["parts"]), *use["columns"].values())})
    return {pair for pair in set().union(*(held for _, held in bare)) if _words(pair[1]) in names}


def _words(text: str) -> str:
    """Return the runs of letters and of digits, each between spaces, as a value may be the `2025` of `sales2025`."""
    return " {} ".format(" ".join(re.findall(r"[^\W\d_]+|\d+", search_key(text))) or text)


def shown_tasks(snapshot: Snapshot, tasks: Iterable[Task]) -> list[Task]:
    return [Task(**value) for value in shown_values(snapshot, {task.name: asdict(task) for task in tasks}).values()]


def unmasked(value: Value, stored: Value) -> tuple[Value, list[str]]:
    """Put stored values where a listing's masks have come back. Return the names of those that have none, too."""
    known, missing = _texts(stored), []

    def true_value(slot: Slot, text: str) -> str | None:
        _, name, is_variable = slot
        if not is_variable:
            return known[slot] if slot in known and text == masked_text(known[slot]) else text
        if text == MASK and slot not in known:
            missing.append(name)
        return known.get(slot) if text == MASK else text

    return _mapped(value, true_value), missing


def _texts(value: Value) -> dict[Slot, str]:
    texts: dict[Slot, str] = {}
    _mapped(value, texts.setdefault)
    return texts


def _revealed(value: Value, snapshot: Snapshot) -> Value:
    return _mapped(value, lambda slot, text: _true(slot, text, snapshot))


def _true(slot: Slot, stored: str, snapshot: Snapshot) -> str:
    is_marked = slot[2] and stored.startswith(_IN_NAME)
    return stored.removeprefix(_IN_NAME) if is_marked else revealed_text(stored, snapshot)


def _mapped(value: Value, change: Callable[[Slot, str], str | None]) -> Value:
    """Change each variable, or drop it for None, and each option of a rule that is text."""

    def variables(rule: int | None, given: Mapping[str, str]) -> dict[str, str]:
        changed = {name: change((rule, name, True), text) for name, text in given.items()}
        return {name: text for name, text in changed.items() if text is not None}

    def option(rule: int, name: str, given: Any) -> Any:
        if name == "values":
            return variables(rule, given)
        return change((rule, name, False), given) if isinstance(given, str) else given

    changed = dict(value)
    if "variables" in value:
        changed["variables"] = variables(None, value["variables"])
    if "rules" in value:
        rules = enumerate(value["rules"])
        changed["rules"] = [{name: option(at, name, setting) for name, setting in rule.items()} for at, rule in rules]
    return changed
