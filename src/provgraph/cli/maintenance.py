"""The commands that maintain a store: `verify`, `rebuild`, `backup`, `restore`, `move` and `prune`."""

from collections.abc import Iterator
from typing import Any

import click

from provgraph.cli.common import command, emit, emit_list, format_option, global_option, invocation, open_space, say
from provgraph.exports.text import plain
from provgraph.model.maintenance import CopiedSpace, PrunedJob, Pruning


@command()
@click.option("--accept-loss", is_flag=True, help="Accept a log that was truncated or replaced.")
@format_option("text", "json")
def rebuild(accept_loss: bool, format: str) -> None:
    """Rebuild the graphs from the records.

    \b
    Example:
      provgraph rebuild
    """
    count = open_space().rebuild(accept_loss=accept_loss)
    emit(
        plain.as_json({"records": count})
        if format == "json"
        else f"Rebuilt the graphs from {plain.counted(count, 'record')}.\n"
    )


@command()
@click.option("--head", metavar="HASH", help="A head hash printed earlier, which the log must still contain.")
@format_option("text", "json")
def verify(head: str | None, format: str) -> None:
    """Check that a space's records are intact and match its graphs.

    \b
    Example:
      provgraph verify
    """
    space = open_space()
    result = space.verify(head)
    if format == "json":
        emit(plain.as_json(result))
    elif result.ok:
        pruned = f", and {result.pruned:,} pruned" if result.pruned else ""
        emit(f"The space {result.space} is sound: {plain.counted(result.records, 'record')}{pruned}.\n")
        emit(f"Head: {result.head}\n" if result.head else "")
    else:
        emit("".join(f"{fault.check}: {plain.printable(fault.message)}\n" for fault in result.faults))
        say(f"The space {result.space} is not sound.")
    if format == "text" and not global_option("space") and (others := set(space.space_names()) - {result.space}):
        say(f"Not checked: {', '.join(sorted(others))}. Give --space for each.")
    if not result.ok:
        raise SystemExit(1)


def _print_copied(spaces: list[CopiedSpace], format: str, message: str) -> None:
    emit_list(spaces, CopiedSpace, format, plain.field_names(CopiedSpace), "The store has no spaces.")
    say(message)


@command()
@click.argument("file")
@format_option("table", "json", "csv")
def backup(file: str, format: str) -> None:
    """Copy the whole store to a new file, even while it is in use.

    \b
    Example:
      provgraph backup lineage.backup
    """
    _print_copied(open_space().backup(file), format, f"Backed up to {file}.")


@command()
@click.argument("file")
@format_option("table", "json", "csv")
def restore(file: str, format: str) -> None:
    """Create a new store from a backup.

    \b
    Example:
      provgraph restore lineage.backup --store restored
    """
    space = open_space()
    _print_copied(space.restore(file), format, f"Restored to {space.folder}.")


@command()
@click.option("--log", metavar="URL", help="An empty PostgreSQL database for the records.")
@click.option("--graphs", metavar="URL", help="The query URL of a SPARQL 1.1 engine for the graphs.")
@click.option("--graphs-update", metavar="URL", help="The engine's update URL, if it differs.")
@format_option("table", "json", "csv")
def move(log: str | None, graphs: str | None, graphs_update: str | None, format: str) -> None:
    """Move the log to PostgreSQL, or the graphs to a SPARQL engine.

    \b
    Example:
      provgraph move --log postgresql://lineage@db/lineage --graphs http://engine:8890/sparql
    """
    space = open_space()
    moved = space.move(log=log, graphs=graphs, graphs_update=graphs_update)
    _print_copied(moved, format, f"Moved. The new location is in {space.folder}/store.toml.")


@command()
@click.option("--before", metavar="TIME", help="Erase records older than a time, or an age such as 90d.")
@click.option("--job", metavar="NAME", help="Erase this job's records.")
@click.option("--document", metavar="URI", help="Erase the records that name this document.")
@click.option("--namespace", metavar="NAME", help="The document's namespace.")
@click.option("--force", is_flag=True, help="Also erase records that current lineage depends on.")
@click.option("--dry-run", is_flag=True, help="Show what would be erased, and change nothing.")
@format_option("text", "json", "csv")
def prune(format: str, **options: Any) -> None:
    """Erase old or unwanted records permanently.

    Records that current lineage depends on are kept, unless --force is given.

    \b
    Example:
      provgraph prune --before 90d --dry-run
    """
    pruning = open_space().prune(**options)
    if format == "json":
        emit(plain.as_json(pruning))
    elif pruning.jobs or format == "csv":
        emit_list(pruning.jobs, PrunedJob, format, plain.field_names(PrunedJob), "")
    if format == "text":
        emit("".join(f"{plain.printable(line)}\n" for line in _pruning_lines(pruning, options["force"])))


def _pruning_lines(pruning: Pruning, forced: bool) -> Iterator[str]:
    erased, kept, lose = ("Would erase", "Would keep", "would lose") if pruning.dry_run else ("Erased", "Kept", "lost")
    files = f" and {plain.counted(pruning.originals, 'original file')}" if pruning.originals else ""
    yield f"{erased} {plain.counted(pruning.removed, 'record')}{files}."
    if pruning.kept:
        reason = "others still need." if forced else "current lineage depends on. --force erases those too."
        yield f"{kept} {plain.counted(pruning.kept, 'record')} that {reason}"
    if pruning.documents:
        more = f" and {len(pruning.documents) - 10:,} more" if len(pruning.documents) > 10 else ""
        yield f"These documents {lose} lineage: {', '.join(pruning.documents[:10])}{more}."
    if pruning.record:
        yield f"The pruning is recorded: {invocation()} records {pruning.record}"
