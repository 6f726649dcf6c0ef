"""`records`, `amend` and `amendments`: the log's records, and corrections to them."""

from typing import Any, BinaryIO

import click

from provgraph.api.inputs import single_event
from provgraph.cli.common import command, emit, emit_list, format_option, open_space
from provgraph.exports.text import plain
from provgraph.model.amendments import Amendment
from provgraph.model.errors import UsageError
from provgraph.model.job_summaries import Record


def _record_key(text: str) -> int | str:
    """Return a record's number if the text is one, and otherwise the text as an id."""
    return int(text) if text.isdecimal() and len(text) < 100 else text


@command()
@click.argument("key", metavar="[NUMBER]", required=False)
@click.option("--job", metavar="NAME", help="List only this job's records.")
@format_option("table", "json", "csv")
def records(key: str | None, job: str | None, format: str) -> None:
    """List the stored records, or print one as PROV-XML.

    A record is given by its number or id.

    \b
    Example:
      provgraph records 1
    """
    space = open_space()
    selected = [space.find_record(_record_key(key))] if key else space.records(job)
    if format == "json":
        emit(plain.as_json(list(selected)))
    elif format == "csv":
        names = [name for name in plain.field_names(Record) if name != "xml"]
        emit(plain.as_csv(names, plain.rows_of(selected, names)))
    elif key:
        emit("".join(record.xml for record in selected))
    else:
        names = ["sequence", "type", "time", "job"]
        emit(plain.as_table(names, plain.rows_of(selected, names)))


@command()
@click.argument("record")
@click.option("--reason", required=True, metavar="TEXT", help="Why the record is amended. On its own, it adds a note.")
@click.option("--add-source", "add_sources", metavar="URI", multiple=True, help="Add a missing source. Repeatable.")
@click.option(
    "--remove-source", "remove_sources", metavar="URI", multiple=True, help="Remove a wrong source. Repeatable."
)
@click.option(
    "--replace-source",
    nargs=2,
    metavar="OLD NEW",
    multiple=True,
    help="Replace a source, keeping its properties. Repeatable.",
)
@click.option("--namespace", metavar="NAME", help="A new source's namespace. Default: that of the other sources.")
@click.option("--withdraw", is_flag=True, help="Withdraw an OpenLineage event.")
@click.option("--event", type=click.File("rb"), metavar="FILE", help="Replace an OpenLineage event with this one.")
@click.option("--undo", is_flag=True, help="Cancel the record's earlier amendments.")
@format_option("text", "json")
def amend(
    record: str, replace_source: tuple[tuple[str, str], ...], event: BinaryIO | None, format: str, **options: Any
) -> None:
    """Correct a record. The original is kept.

    \b
    Example:
      provgraph amend 1 --reason "Checked with its owner"
      provgraph amend 12 --replace-source /staging/c1.json /staging/c7.json --reason "Wrong id in the log"
    """
    if len(dict(replace_source)) < len(set(replace_source)):
        raise UsageError("A source can be replaced by only one other. Use --add-source for the rest.")
    options |= {"replace_sources": dict(replace_source), "event": single_event(event) if event else None}
    amendment = open_space().amend(_record_key(record), **options)
    emit(
        plain.as_json(amendment) if format == "json" else f"Amended record {amendment.record}. The original is kept.\n"
    )


@command()
@click.argument("record", required=False)
@format_option("table", "json", "csv")
def amendments(record: str | None, format: str) -> None:
    """List all corrections, or those to one record.

    \b
    Example:
      provgraph amendments
    """
    listed = open_space().amendments(_record_key(record) if record else None)
    fields = ("record", "time", "user", "reason", "sources", "withdrawn")
    shown = [field for field in fields if any(getattr(amendment, field) for amendment in listed)]
    emit_list(listed, Amendment, format, shown, "There are no amendments.")
