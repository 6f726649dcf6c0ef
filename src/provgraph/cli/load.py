"""`load` and `demo`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

from provgraph.cli.common import chosen, command, emit, format_option, invocation, opened, pairs, say
from provgraph.cli.load_summary import summary, tell_problems
from provgraph.exports.text import plain
from provgraph.exports.text.tree import as_tree
from provgraph.model.errors import StoreError
from provgraph.model.lineage import RETIRED
from provgraph.model.load_report import STORED, LoadReport

FILE_COLUMNS = ["path", "status", "line", "message", "fragment"]
_DEMO_ORIGIN = "dw.fact_revenue.amount_eur"
_DEMO_MODES = {
    "none": "where the value comes from",
    "limited": "that, and the lookups and filters that touch the column itself",
    "complete": "everything that can change it, however far back",
}


@command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "--dialect",
    metavar="NAME",
    help="The SQL dialect, such as postgres. Default: that of the namespace or space, or else each file's own.",
)
@click.option("--namespace", metavar="NAME", help="The database that the names belong to. Default: default.")
@click.option("--default-schema", metavar="NAME", help="The schema of tables that are named without one.")
@click.option("--encoding", metavar="NAME", help="The files' encoding, where it is not worked out rightly.")
@click.option("--var", "variables", metavar="NAME=VALUE", multiple=True, help="A variable's value. May be repeated.")
@click.option(
    "--target", metavar="PATTERN", help="The table of a bare SELECT, such as mart.{stem} or {grandparent}.{parent}."
)
@click.option("--rules", metavar="FILE", help="A TOML file of preprocessing rules.")
@click.option(
    "--option", "options", metavar="NAME=VALUE", multiple=True, help="An option of one format. May be repeated."
)
@click.option("--reset", is_flag=True, help="Options that are left out go back to their defaults.")
@click.option(
    "--workers", type=click.IntRange(1), metavar="N", help="Processes that parse. Default: all cores for a large load."
)
@format_option("text", "json", "csv")
def load(
    paths: tuple[str, ...],
    dialect: str | None,
    namespace: str | None,
    default_schema: str | None,
    encoding: str | None,
    variables: tuple[str, ...],
    target: str | None,
    rules: str | None,
    options: tuple[str, ...],
    reset: bool,
    workers: int | None,
    format: str,
) -> None:
    """Read files and folders, in any order.

    A changed file replaces its earlier edges, and a file that has left a folder loses them. Options that are left out
    keep their stored values. Exits with 3 if only part could be traced, and 1 if nothing.

    \b
    Example:
      provgraph load warehouse/ --dialect postgres
      provgraph load queries/ --target '{parent}.{stem}'
      provgraph load hive/ --var db=sales --rules rules.toml
    """
    with progress_bar() as progress:
        report = opened().load(
            paths,
            dialect=dialect,
            namespace=namespace,
            default_schema=default_schema,
            encoding=encoding,
            variables=dict(pairs(variables, "--var")),
            target=target,
            rules=rules,
            options=dict(pairs(options, "--option")),
            reset=reset,
            workers=workers,
            progress=progress,
        )
    finish_load(report, format, name_dialects=dialect is None)


def finish_load(report: LoadReport, format: str, name_dialects: bool = False) -> NoReturn:
    tell_problems(report)
    if format == "json":
        emit(plain.as_json(report))
    elif format == "csv":
        emit(plain.as_csv(FILE_COLUMNS, file_rows(report)))
    else:
        emit(summary(report, name_dialects))
    if not any(file.status in (*STORED, RETIRED) for file in report.files):
        if report.ok:
            say("Nothing was loaded: no file is in a format that provgraph reads.")
        sys.exit(1)
    sys.exit(0 if report.ok else 3)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        bar.console.show_cursor()  # Ctrl-C ends the process at once, and would leave it hidden
        task = bar.add_task("Finding files", total=None)

        def update(done: int, total: int, what: str) -> None:
            text = f"{done}/{total} {what.rpartition('/')[2]}" if total else what
            bar.update(task, completed=done if total else 1, total=total or 1, description=plain.shortened(text, 50))

        yield update


def file_rows(report: LoadReport) -> Iterator[list[object]]:
    for file in report.files:
        details = plain.rows_of(file.problems, ["line", "message", "fragment"])
        yield from ([file.path, file.status, *row] for row in details or [[None] * 3])


@command()
@format_option("text", "json")
def demo(format: str) -> None:
    """Load a sample warehouse and trace a column in each control mode.

    If the space holds other jobs, and was not named with --space, the space `demo` is used instead.

    \b
    Example:
      provgraph demo
    """
    space, aside = opened(), None
    try:
        if not chosen("space") and any(not job.name.startswith("demo/") for job in space.jobs()):
            space = opened(aside := "demo")
    except StoreError:
        pass  # nothing is there yet; any other trouble comes up again just below
    report = space.load_demo()
    traces = {mode: space.lineage(_DEMO_ORIGIN, mode, namespace="demo") for mode in _DEMO_MODES}
    if format == "json":
        emit(plain.as_json({mode: trace.to_dict() for mode, trace in traces.items()}))
        return
    call = invocation(aside)
    emit(f"Loaded {len(report.files)} files: accounting feeds staging, which feeds the dimensional warehouse dw.\n")
    for mode, meaning in _DEMO_MODES.items():
        emit(f"\n== Control {mode}: {meaning}\n$ {call} lineage {_DEMO_ORIGIN} --control {mode}\n\n")
        emit(as_tree(traces[mode], call))
    emit(
        f"\nNow try:\n  {call} explain {_DEMO_ORIGIN}\n  {call} impact accounting.customer.name --control complete\n"
        f"  {call} impact dim_date --control limited\n  {call} impact accounting.expense.gross\n"
    )
    if space.folder:
        say(f"The sample is in {space.folder}, in the space {space.name} and the namespace demo.")


COMMANDS = (demo, load)
