"""The commands that look after the store itself."""

from collections.abc import Iterator
from typing import Any

import click

from provgraph.cli.common import chosen, command, emit, emit_list, format_option, invocation, opened, say
from provgraph.exports.text import plain
from provgraph.model.job_summaries import Record
from provgraph.model.maintenance import CopiedSpace, PrunedJob, Pruning


def record_key(text: str) -> int | str:
    """A record's number, or else its id."""
    return int(text) if text.isdecimal() and len(text) < 100 else text


@command()
@click.argument("key", metavar="[NUMBER]", required=False)
@click.option("--job", metavar="NAME", help="Only this job's records.")
@format_option("table", "json", "csv")
def records(key: str | None, job: str | None, format: str) -> None:
    """List the stored events, or print one as PROV-XML, by its number or id.

    \b
    Example:
      provgraph records 1
    """
    space = opened()
    found = [space.find_record(record_key(key))] if key else space.records(job)
    if format == "json":
        emit(plain.as_json(list(found)))
    elif format == "csv":
        names = [name for name in plain.field_names(Record) if name != "xml"]
        emit(plain.as_csv(names, plain.rows_of(found, names)))
    elif key:
        emit("".join(record.xml for record in found))
    else:
        names = ["sequence", "type", "time", "job"]
        emit(plain.as_table(names, plain.rows_of(found, names)))


@command()
@click.option("--accept-loss", is_flag=True, help="Go on with a log that was cut short or replaced.")
@format_option("text", "json")
def rebuild(accept_loss: bool, format: str) -> None:
    """Make the graphs again from the records.

    \b
    Example:
      provgraph rebuild
    """
    count = opened().rebuild(accept_loss=accept_loss)
    emit(
        plain.as_json({"records": count})
        if format == "json"
        else f"Rebuilt the graphs from {plain.counted(count, 'record')}.\n"
    )


@command()
@click.option("--head", metavar="HASH", help="A head hash printed earlier, which the log must still lead from.")
@format_option("text", "json")
def verify(head: str | None, format: str) -> None:
    """Check a space's digest chain, its records' form, and that its graphs agree with them.

    \b
    Example:
      provgraph verify
    """
    space = opened()
    found = space.verify(head)
    if format == "json":
        emit(plain.as_json(found))
    elif found.ok:
        pruned = f", and {found.pruned:,} pruned" if found.pruned else ""
        emit(f"The space {found.space} is sound: {plain.counted(found.records, 'record')}{pruned}.\n")
        emit(f"Head: {found.head}\n" if found.head else "")
    else:
        emit("".join(f"{fault.check}: {plain.printable(fault.message)}\n" for fault in found.faults))
        say(f"The space {found.space} is not sound.")
    if format == "text" and not chosen("space") and (others := set(space.space_names()) - {found.space}):
        say(f"Not checked: {', '.join(sorted(others))}. Give --space for each.")
    if not found.ok:
        raise SystemExit(1)


def _copied(spaces: list[CopiedSpace], format: str, done: str) -> None:
    emit_list(spaces, CopiedSpace, format, plain.field_names(CopiedSpace), "The store has no spaces.")
    say(done)


@command()
@click.argument("file")
@format_option("table", "json", "csv")
def backup(file: str, format: str) -> None:
    """Copy the whole store to a new file, while others go on writing.

    \b
    Example:
      provgraph backup lineage.backup
    """
    _copied(opened().backup(file), format, f"Backed up to {file}.")


@command()
@click.argument("file")
@format_option("table", "json", "csv")
def restore(file: str, format: str) -> None:
    """Make a new store from a backup.

    \b
    Example:
      provgraph restore lineage.backup --store restored
    """
    space = opened()
    _copied(space.restore(file), format, f"Restored to {space.folder}.")


@command()
@click.option("--log", metavar="URL", help="An empty PostgreSQL database for the records.")
@click.option("--graphs", metavar="URL", help="The query address of a SPARQL 1.1 engine for the graphs.")
@click.option("--graphs-update", metavar="URL", help="Its update address, if that is another.")
@format_option("table", "json", "csv")
def move(log: str | None, graphs: str | None, graphs_update: str | None, format: str) -> None:
    """Move the whole store's log to PostgreSQL, its graphs to a SPARQL engine, or both.

    \b
    Example:
      provgraph move --log postgresql://lineage@db/lineage --graphs http://engine:8890/sparql
    """
    space = opened()
    moved = space.move(log=log, graphs=graphs, graphs_update=graphs_update)
    _copied(moved, format, f"Moved. {space.folder}/store.toml says where to.")


@command()
@click.option("--before", metavar="TIME", help="Records older than a time, or than an age such as 90d.")
@click.option("--job", metavar="NAME", help="This job's records.")
@click.option("--document", metavar="URI", help="The records that name this document.")
@click.option("--namespace", metavar="NAME", help="The document's namespace.")
@click.option("--force", is_flag=True, help="Also those that current lineage rests on.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and change nothing.")
@format_option("text", "json", "csv")
def prune(format: str, **options: Any) -> None:
    """Erase records for good, by age, job or document. What current lineage rests on stays, unless forced.

    \b
    Example:
      provgraph prune --before 90d --dry-run
    """
    done = opened().prune(**options)
    if format == "json":
        emit(plain.as_json(done))
    elif done.jobs or format == "csv":
        emit_list(done.jobs, PrunedJob, format, plain.field_names(PrunedJob), "")
    if format == "text":
        emit("".join(f"{plain.printable(line)}\n" for line in _pruned(done, options["force"])))


def _pruned(done: Pruning, forced: bool) -> Iterator[str]:
    erased, kept, lose = ("Would erase", "Would keep", "would lose") if done.dry_run else ("Erased", "Kept", "lost")
    files = f" and {plain.counted(done.originals, 'original file')}" if done.originals else ""
    yield f"{erased} {plain.counted(done.removed, 'record')}{files}."
    if done.kept:
        reason = "others still need." if forced else "current lineage rests on. --force erases those too."
        yield f"{kept} {plain.counted(done.kept, 'record')} that {reason}"
    if done.documents:
        more = f" and {len(done.documents) - 10:,} more" if len(done.documents) > 10 else ""
        yield f"These documents {lose} lineage: {', '.join(done.documents[:10])}{more}."
    if done.record:
        yield f"This is on record: {invocation()} records {done.record}"


COMMANDS = [records, rebuild, verify, backup, restore, move, prune]
