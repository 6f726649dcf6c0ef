"""`task` and `harvest`."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from provgraph.cli.common import Group, command, emit, emit_list, format_option, opened, say
from provgraph.cli.load import FILE_COLUMNS, file_rows, progress_bar
from provgraph.cli.load_summary import summary, tell_problems
from provgraph.cli.space import emit_fields
from provgraph.cli.task_options import task_options, task_settings
from provgraph.exports.text import plain
from provgraph.model.errors import UsageError
from provgraph.model.load_report import STORED, LoadReport
from provgraph.model.tasks import Task, TaskReport, TaskRun

_EDGES_SHOWN = 20


@click.group(cls=Group)
def task() -> None:
    """Keep a source traced: set how it is read once, and run that again and again.

    \b
    Example:
      provgraph task add nightly warehouse/ --dialect postgres --exclude tests/
      provgraph task run nightly
    """


@task.command()
@click.argument("name")
@click.argument("source")
@task_options("source")
@format_option("text", "json")
def add(name: str, source: str, format: str, **options: Any) -> None:
    """Add a task. SOURCE is a folder, a file, or a database's address. Nothing is read until it is run.

    \b
    Example:
      provgraph task add packages ssis/ --kind etl --folder finance
    """
    emit_fields(opened().add_task(name, source, **task_settings(options)), format)


@task.command("set")
@click.argument("name")
@task_options()
@format_option("text", "json")
def change(name: str, format: str, **options: Any) -> None:
    """Change a task. A repeated option replaces its whole list, and an empty value clears a setting.

    \b
    Example:
      provgraph task set nightly --forced-binding --exclude ''
    """
    emit_fields(opened().set_task(name, **task_settings(options)), format)


@task.command()
@click.argument("name")
@format_option("text", "json")
def show(name: str, format: str) -> None:
    """Show a task's settings.

    \b
    Example:
      provgraph task show nightly
    """
    emit_fields(opened().task(name), format)


@task.command("list")
@click.option("--folder", metavar="NAME", help="Only the tasks in this folder and below it.")
@format_option("text", "json", "csv")
def listing(folder: str | None, format: str) -> None:
    """List the tasks, in the order in which they run.

    \b
    Example:
      provgraph task list --folder finance
    """
    tasks = opened().tasks(folder)
    if format == "csv":
        names = [name for name in plain.field_names(Task) if name not in ("variables", "rules", "options")]
        emit(plain.as_csv(names, plain.rows_of(tasks, names)))
    else:
        shown = ["name", "folder", "kind", "source", "namespace", "mode"]
        emit_list(tasks, Task, format, shown, "There is no task. Add one with `provgraph task add`.")


@task.command()
@click.argument("name")
@format_option("text", "json")
def remove(name: str, format: str) -> None:
    """Remove a task, and retire the lineage of its files. Their history stays.

    \b
    Example:
      provgraph task remove nightly
    """
    report = opened().remove_task(name)
    tell_problems(report)
    retired = plain.counted(sum(file.status == "retired" for file in report.files), "file")
    emit(plain.as_json(report) if format == "json" else f"Removed {name}, and retired the lineage of {retired}.\n")


@task.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--all", "every", is_flag=True, help="Run every task: databases first, reports last.")
@click.option("--folder", metavar="NAME", help="Run the tasks in this folder and below it.")
@click.option("--full", is_flag=True, help="Read every file.")
@click.option("--incremental", is_flag=True, help="Read only what has changed, whatever the task's mode.")
@click.option("--failed", is_flag=True, help="Read only the files that were not traced in full.")
@click.option("--workers", type=click.IntRange(1), metavar="N", help="Processes that parse.")
@format_option("text", "json", "csv")
def run(
    names: tuple[str, ...], every: bool, folder: str | None, workers: int | None, format: str, **modes: bool
) -> None:
    """Import tasks' sources, and retire the lineage of files that have gone.

    Exits with 3 if only part could be traced, and 1 if a task failed.

    \b
    Example:
      provgraph task run nightly
      provgraph task run --all --failed
    """
    if sum(modes.values()) > 1:
        raise UsageError("Give only one of --full, --incremental and --failed.")
    if bool(names) + every + bool(folder) != 1:
        raise UsageError("Name the tasks to run, or give either --all or --folder.")
    space, mode = opened(), next((name for name, given in modes.items() if given), None)
    tasks = [space.task(name) for name in dict.fromkeys(names)] or space.tasks(folder)
    if not tasks:
        raise click.ClickException("There is no task to run. List them with `provgraph task list`.")
    reports = []
    for one in tasks:
        with progress_bar() as progress:
            reports.append(space.run_task(one.name, mode, workers=workers, progress=progress))
        _tell(reports[-1], format)
    _finish(reports, format)


def _tell(report: TaskReport, format: str) -> None:
    tell_problems(LoadReport(report.files))
    if report.error:
        say(f"{report.task}: {report.error}")
    if format == "text":
        emit(f"{report.task}, run {report.number} ({report.mode}): {report.status}\n")
        if report.files:
            emit(summary(LoadReport(report.files), name_dialects=False))
        if report.harvested:
            counts = (plain.counted(number, kind[:-1]) for kind, number in report.harvested.items())
            emit(f"Harvested: {', '.join(counts)}\n")


def _finish(reports: Sequence[TaskReport], format: str) -> None:
    files = [file for report in reports for file in report.files]
    if format == "json":
        runs = [{name: one for name, one in plain.as_plain(report).items() if name != "files"} for report in reports]
        emit(plain.as_json({"runs": runs, "files": files}))
    elif format == "csv":
        emit(plain.as_csv(FILE_COLUMNS, file_rows(LoadReport(files))))
    statuses = {report.status for report in reports}
    sys.exit(1 if "failed" in statuses else 3 if "partial" in statuses else 0)


@task.command("try")
@click.argument("name")
@click.option("--sample", type=click.IntRange(1), default=10, show_default=True, help="How many files to read.")
@task_options("folder", "mode", "runners", "editors")
@format_option("text", "json")
def trial(name: str, sample: int, format: str, **options: Any) -> None:
    """Read a few of a task's files and show their edges, without storing anything.

    Options change the task for this trial alone. With --source, it need not have been added.

    \b
    Example:
      provgraph task try nightly --sample 5 --dialect tsql
    """
    found = opened().try_task(name, sample, **task_settings(options))
    report = LoadReport(found.files)
    tell_problems(report)
    if format == "json":
        emit(plain.as_json(found))
    else:
        edges = Counter(edge.job for edge in found.edges)
        emit(
            plain.as_table(
                ["file", "status", "edges"], [(one.path, one.status, edges[one.job or ""]) for one in found.files]
            )
        )
        shown = [edge for edge in found.edges if edge.source_column] or found.edges
        names = ["source_dataset", "source_column", "target_dataset", "target_column", "kind"]
        names += (name for name in ("source_field", "target_field", "assumed") if any(getattr(e, name) for e in shown))
        emit("\n" + plain.as_table(names, plain.rows_of(shown[:_EDGES_SHOWN], names)) if shown else "")
        emit(f"... --format json lists all {len(found.edges):,} edges.\n" if shown[_EDGES_SHOWN:] else "")
        emit(f"\nTried {len(found.files):,} of {plain.counted(found.total, 'file')}. Nothing was stored.\n")
    sys.exit(0 if found.ok else 3 if any(file.status in STORED for file in found.files) else 1)


@task.command()
@click.argument("name", required=False)
@format_option("text", "json", "csv")
def runs(name: str | None, format: str) -> None:
    """List the runs of a task, or of all.

    \b
    Example:
      provgraph task runs nightly
    """
    found = opened().task_runs(name)
    if format == "json" or (format == "text" and not found):
        emit_list(found, TaskRun, format, [], "No task has been run.")
        return
    names = ["task", "number", "mode", "status", "started", "user", "parsed"]
    outcomes = (one.error or ", ".join(f"{n} {status}" for status, n in one.counts.items()) for one in found)
    rows = [[*row, outcome] for row, outcome in zip(plain.rows_of(found, names), outcomes, strict=True)]
    emit((plain.as_csv if format == "csv" else plain.as_table)([*names, "outcome"], rows))


@command()
@click.argument("name")
@click.argument("source")
@task_options("source", "kind", "forced_binding", "options")
@format_option("text", "json", "csv")
def harvest(name: str, source: str, format: str, **options: Any) -> None:
    """Read a database's tables, columns, comments, views and routines, live or from DDL files.

    It creates or updates the task NAME, and runs it. The database is only read.

    \b
    Example:
      provgraph harvest dw postgresql://reader@db/dw --password-variable DW_PASSWORD --namespace dw
      provgraph harvest crm ddl/ --dialect tsql
    """
    with progress_bar() as progress:
        report = opened().harvest(name, source, progress=progress, **task_settings(options))
    _tell(report, format)
    _finish([report], format)


COMMANDS = (task, harvest)
