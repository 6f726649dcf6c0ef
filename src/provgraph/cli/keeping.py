"""`jobs`, `records`, `export` and `rebuild`: the store itself."""

import sys

import click

from provgraph.cli.common import command, emit, format_option, opened, say
from provgraph.exports import plain
from provgraph.exports.jobs import as_text
from provgraph.exports.records import FORMATS
from provgraph.model.answers import JobSummary, Record


@command()
@format_option("table", "json", "csv")
def jobs(format: str) -> None:
    """List the jobs: each file with its current revision, and each execution of a flow with its steps.

    \b
    Example:
      provgraph jobs
    """
    found = opened().jobs()
    if format == "json":
        emit(plain.as_json(found))
    elif format == "csv":
        names = [name for name in plain.field_names(JobSummary) if name not in ("errors", "steps")]
        emit(plain.as_csv(names, plain.rows_of(found, names)))
    elif found:
        emit(as_text(found))
    else:
        say("The space has no jobs.")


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
@click.option("--format", type=click.Choice(FORMATS, case_sensitive=False), help="Default: by the ending of the path.")
@click.option("-o", "--output", metavar="PATH", help="A file, or a folder for records. Default: standard output.")
@click.option("--job", metavar="NAME", help="Only this job, or this flow's executions.")
def export(format: str | None, output: str | None, job: str | None) -> None:
    """Write the space as RDF, as one PROV document, or as one PROV-XML file for each event.

    \b
    Example:
      provgraph export --format trig -o lineage.trig
    """
    opened().export(sys.stdout.buffer if output in (None, "-") else output, format, job=job)
    if output not in (None, "-"):
        say(f"Wrote {output}.")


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


COMMANDS = (jobs, records, export, rebuild)
