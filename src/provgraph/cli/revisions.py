"""`revisions` and `original`."""

import sys

import click

from provgraph.cli.common import command, emit_list, format_option, opened
from provgraph.model.tasks import RevisionSummary


@command()
@click.argument("job")
@format_option("text", "json", "csv")
def revisions(job: str, format: str) -> None:
    """List each parse of a file, with its time, task run and user. JOB is its path, or an ending of that.

    \b
    Example:
      provgraph revisions load_orders.sql
    """
    shown = ["number", "time", "status", "task_run", "user", "companions"]
    emit_list(opened().revisions(job), RevisionSummary, format, shown, "It has no revisions.")


@command()
@click.argument("job")
@click.option("--revision", type=click.IntRange(1), metavar="N", help="Default: the last that had a file.")
@click.option("--companion", metavar="PATH", help="Print this file that was read with it instead.")
def original(job: str, revision: int | None, companion: str | None) -> None:
    """Print the file that a revision was read from, byte for byte.

    \b
    Example:
      provgraph original load_orders.sql --revision 2
    """
    sys.stdout.buffer.write(opened().original(job, revision, companion=companion))
    sys.stdout.buffer.flush()


COMMANDS = (revisions, original)
