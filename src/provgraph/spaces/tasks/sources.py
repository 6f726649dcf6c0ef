"""What a task's source holds now."""

from dataclasses import replace
from pathlib import Path

from provgraph.model.errors import ProvgraphError, require_extra
from provgraph.model.reports import FileReport
from provgraph.model.revisions import Problem, Settings
from provgraph.model.tasks import Task
from provgraph.readers.preprocessing.rules import rules_for_file
from provgraph.readers.registry import Source, kind_of
from provgraph.spaces.discovery import NO_FORMAT, Entry, EventFile, Found, discover_under
from provgraph.spaces.loading import job_of
from provgraph.spaces.planning import Progress
from provgraph.spaces.record_folders import gathered
from provgraph.spaces.tasks.patterns import chooser

_WITHHELD = "the database does not show its definition to this user. Grant the right to see it."


def entries_of(task: Task, settings: Settings, root: Path, progress: Progress) -> list[Entry]:
    """A source that is missing or empty is an error, as a failed mount or checkout looks just like that."""
    if task.is_live:
        entries = _harvested(task, settings, root, progress)
        if not entries:
            raise ProvgraphError(f"{task.source} has no table, view or routine that the task takes.")
        return entries
    source = root / task.source
    try:
        source.stat()
    except OSError as error:
        raise ProvgraphError(f"The source {source} cannot be read: {error.strerror}.") from None
    found = discover_under(source, task.name, settings, chooser(task.include, task.exclude))
    entries = [_of_kind(entry, task) for entry in gathered(found)]
    if all(isinstance(entry, FileReport) for entry in entries):
        matching = " that matches the task's patterns" if task.include or task.exclude else ""
        reports = (one for one in entries if isinstance(one, FileReport))
        causes = [f" {one.path}: {one.problems[0].message if one.problems else one.notes[0]}" for one in reports]
        causes.sort(key=lambda cause: NO_FORMAT in cause)  # any other says more
        raise ProvgraphError(f"The source {source} has no file of kind {task.kind}{matching}.{''.join(causes[:1])}")
    return entries


def _of_kind(entry: Entry, task: Task) -> Entry:
    if isinstance(entry, FileReport):
        return entry
    kind = "openlineage" if isinstance(entry, EventFile) else kind_of(entry.reader)
    if kind == task.kind or (task.kind == "database" and isinstance(entry, Found) and entry.reader == "sql"):
        return entry
    return FileReport(entry.path, "skipped", notes=[f"It is for a task of kind {kind}."], job=job_of(entry))


def _harvested(task: Task, settings: Settings, root: Path, progress: Progress) -> list[Entry]:
    require_extra("sqlalchemy", "databases", "Harvesting a live database")
    from provgraph.readers.database.harvest import harvest

    wanted = chooser(task.include, task.exclude)
    entries: list[Entry] = []
    for one in harvest(task.source, task.password_variable, task.schemas, root, lambda what: progress(0, 0, what)):
        job = f"{task.name}/{one.path}"
        if wanted(one.path):
            own = replace(
                settings,
                dialect=task.dialect or one.dialect,
                default_schema=task.default_schema or one.default_schema,
                encoding="utf-8",
                harvest=one.reader == "harvest",  # a routine's CREATE or ALTER says nothing of what is there now
                rules=rules_for_file(settings.rules, job),
            )
            if one.content is None:
                entries.append(FileReport(job, "other-error", [Problem(1, _WITHHELD)], job=job))
            else:
                entries.append(Found(job, one.reader, Source(job, one.content, own)))
    return entries
