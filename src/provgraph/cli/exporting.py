"""`export`: the space in other formats."""

import sys

import click

from provgraph.cli.common import command, opened, say
from provgraph.exports.records import FORMATS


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


COMMANDS = [export]
