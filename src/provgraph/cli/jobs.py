"""`jobs`: what has been read, and what has run."""

from provgraph.cli.common import command, emit, format_option, opened, say
from provgraph.exports import plain
from provgraph.exports.jobs import as_text
from provgraph.model.answers import JobSummary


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


COMMANDS = [jobs]
