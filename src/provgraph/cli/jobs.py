"""`jobs`: what has been read, and what has run."""

import click

from provgraph.cli.common import command, emit, format_option, opened, say
from provgraph.exports.text import plain
from provgraph.exports.text.jobs import as_text
from provgraph.model.job_summaries import JobSummary


@command()
@click.option(
    "--runs",
    type=click.IntRange(0),
    default=5,
    show_default=True,
    metavar="N",
    help="The latest runs of each job that the tree shows; 0 for all.",
)
@format_option("table", "json", "csv")
def jobs(runs: int, format: str) -> None:
    """List the jobs: files with their revisions, flows with their steps, and OpenLineage runs as a tree.

    \b
    Example:
      provgraph jobs
    """
    found = opened().jobs()
    if format == "json":
        emit(plain.as_json(found))
    elif format == "csv":
        names = [name for name in plain.field_names(JobSummary) if name not in ("errors", "steps", "notes", "runs")]
        emit(plain.as_csv(names, plain.rows_of(found, names)))
    elif found:
        emit(as_text(found, runs))
    else:
        say("The space has no jobs.")


COMMANDS = [jobs]
