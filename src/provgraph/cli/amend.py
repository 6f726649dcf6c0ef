"""`amend` and `amendments`."""

from io import BytesIO
from typing import Any, BinaryIO

import click

from provgraph.cli.common import command, emit, emit_list, format_option, opened
from provgraph.cli.maintenance import record_key
from provgraph.exports.text import plain
from provgraph.model.amendments import Amendment
from provgraph.model.errors import InputError, UsageError


@command()
@click.argument("record")
@click.option("--reason", required=True, metavar="TEXT", help="Why. Alone, it is a note on the record.")
@click.option("--add-source", "add_sources", metavar="URI", multiple=True, help="A source that was left out.")
@click.option("--remove-source", "remove_sources", metavar="URI", multiple=True, help="A source that was none.")
@click.option("--replace-source", nargs=2, metavar="OLD NEW", multiple=True, help="NEW takes over OLD's properties.")
@click.option("--namespace", metavar="NAME", help="That of a new source. Default: that of the others.")
@click.option("--withdraw", is_flag=True, help="Count this OpenLineage event no longer.")
@click.option("--event", type=click.File("rb"), metavar="FILE", help="Withdraw it, and store this event in its place.")
@click.option("--undo", is_flag=True, help="Let the record read as it did at first.")
@format_option("text", "json")
def amend(
    record: str, replace_source: tuple[tuple[str, str], ...], event: BinaryIO | None, format: str, **options: Any
) -> None:
    """Correct a record, by its number or id. The correction is a new record, and the original stays.

    \b
    Example:
      provgraph amend 1 --reason "Checked with its owner"
      provgraph amend 12 --replace-source /staging/c1.json /staging/c7.json --reason "Wrong id in the log"
    """
    if len(dict(replace_source)) < len(set(replace_source)):
        raise UsageError("A source can be replaced by only one other. Use --add-source for the rest.")
    options |= {"replace_sources": dict(replace_source), "event": _read(event) if event else None}
    made = opened().amend(record_key(record), **options)
    emit(plain.as_json(made) if format == "json" else f"Amended record {made.record}. Its original stays.\n")


def _read(file: BinaryIO) -> Any:
    from provgraph.readers.openlineage.files import events_in

    found = list(events_in(BytesIO(file.read())))
    for line, _, error, _ in found:
        if error:
            raise InputError(f"{file.name}:{line}: {error}")
    if len(found) != 1:
        raise InputError(f"{file.name} holds {len(found)} events, and must hold one.")
    if found[0][1] is None:  # which would pass for no event, and leave a mere note
        raise InputError(f"{file.name} holds null, and must hold an event.")
    return found[0][1]


@command()
@click.argument("record", required=False)
@format_option("table", "json", "csv")
def amendments(record: str | None, format: str) -> None:
    """List the amendments: all, or those to one record.

    \b
    Example:
      provgraph amendments
    """
    found = opened().amendments(record_key(record) if record else None)
    fields = ("record", "time", "user", "reason", "sources", "withdrawn")
    shown = [field for field in fields if any(getattr(one, field) for one in found)]
    emit_list(found, Amendment, format, shown, "There are no amendments.")


COMMANDS = (amend, amendments)
