"""`records` and `rebuild`: the store itself."""

import click

from provgraph.cli.common import command, emit, format_option, opened
from provgraph.exports import plain
from provgraph.model.answers import Record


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
    found = [space.find_record(int(key) if key.isdecimal() else key)] if key else space.records(job)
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
@format_option("text", "json")
def rebuild(format: str) -> None:
    """Make the graphs again from the records.

    \b
    Example:
      provgraph rebuild
    """
    count = opened().rebuild()
    emit(
        plain.as_json({"records": count})
        if format == "json"
        else f"Rebuilt the graphs from {plain.counted(count, 'record')}.\n"
    )


COMMANDS = [records, rebuild]
