"""`report`."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

import click

from provgraph.cli.common import command, emit, format_option, open_space
from provgraph.exports.text import plain
from provgraph.model.lineage import Problem
from provgraph.model.load_report import JobReport, ParseReport

_PROBLEMS_SHOWN = 20  # of each file, when all files are shown
_CSV_HEADER = ["path", "file_status", "statement_line", "operation", "status", "line", "message", "fragment"]


@command()
@click.argument("job", required=False)
@format_option("text", "json", "csv")
def report(job: str | None, format: str) -> None:
    """Show which files and statements could not be parsed, and why.

    An unreadable file is listed until it is fixed. JOB is a file's path, or the end of it.

    \b
    Example:
      provgraph report
      provgraph report load_orders.sql --format csv
    """
    parsed = open_space().report(job)
    if format == "json":
        emit(plain.as_json(parsed))
    elif format == "csv":
        emit(plain.as_csv(_CSV_HEADER, (row for file in parsed.files for row in _rows(file))))
    else:
        emit(_text(parsed, in_full=job is not None))


def problem_lines(path: str, problems: Iterable[Problem]) -> Iterator[str]:
    for problem in problems:
        yield f"{path}:{problem.line}: {problem.message}"
        if problem.fragment:
            yield f"    {plain.shortened(problem.fragment, 120)}"


def _text(parsed: ParseReport, in_full: bool) -> str:
    lines: list[str] = []
    for file in parsed.files:
        if in_full or file.problems or file.notes:
            lines += (*_file_lines(file, None if in_full else _PROBLEMS_SHOWN), "")
    counts = [(status, n, parsed.statement_counts.get(status, 0)) for status, n in parsed.file_counts.items()]
    counts.append(("total", len(parsed.files), sum(parsed.statement_counts.values())))
    return "".join(plain.printable(line) + "\n" for line in lines) + plain.as_table(
        ["status", "files", "statements"], counts
    )


def _file_lines(file: JobReport, limit: int | None) -> Iterator[str]:
    facts = [file.status, *([f"read as {file.dialect}"] if file.dialect else [])]
    if file.statements:
        traced = sum(statement.status == "success" for statement in file.statements)
        facts.append(f"{traced:,} of {plain.counted(len(file.statements), 'statement')} traced in full")
    if file.revision_in_force != file.revision:
        facts.append(
            f"revision {file.revision_in_force} stays in force" if file.revision_in_force else "it has no edges"
        )
    yield f"{file.path}: {'; '.join(facts)}"
    yield from (f"  {line}" for line in problem_lines(file.path, file.problems[:limit]))
    if limit and (hidden := file.problems[limit:]):
        yield f"  {plain.counted(len(hidden), 'more problem')}; name the file to see them all."
    yield from (f"  note: {note}" for note in file.notes)


def _rows(file: JobReport) -> Iterator[list[object]]:
    """Yield a CSV row for each problem, with its statement, and one for each statement that has no problem."""
    statements = sorted(file.statements, key=lambda statement: statement.line)
    faulty = [position for position, statement in enumerate(statements) if statement.status != "success"]
    by_statement: defaultdict[int | None, list[Problem]] = defaultdict(list)
    for problem in file.problems:
        index = bisect_right(faulty, problem.line, key=lambda position: statements[position].line)
        last = bisect_right(statements, problem.line, key=lambda statement: statement.line) - 1
        within = index and statements[faulty[index - 1]].line == statements[last].line
        by_statement[faulty[index - 1] if within else None].append(problem)
    start = [file.path, file.status]
    for problem in by_statement[None]:
        yield [*start, None, None, problem.status, problem.line, problem.message, problem.fragment]
    for position, statement in enumerate(statements):
        details = plain.rows_of(by_statement[position], ["line", "message", "fragment"]) or [[None] * 3]
        yield from ([*start, statement.line, statement.operation, statement.status, *row] for row in details)
    if not statements and not file.problems:
        yield [*start, *[None] * 6]
