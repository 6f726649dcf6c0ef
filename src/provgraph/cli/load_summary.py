"""What a load prints: a sample of its problems, and a few lines on what was found and what would help most."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from provgraph.cli.common import say
from provgraph.cli.report import problem_lines
from provgraph.cli.target_advice import target_advice
from provgraph.exports.text.plain import counted, printable
from provgraph.model.lineage import RETIRED, Problem
from provgraph.model.load_report import FileReport, LoadReport

_PROBLEMS_SHOWN = 20  # of the whole load; `report`, JSON and CSV have them all
_SAMPLE_SHOWN = 10  # if there are more than that
_NOTES_SHOWN = 8
_FILES_SHOWN = 10
_CAUSES_SHOWN = 4
_NAMES_SHOWN = 3
_PARTICULARS = re.compile(r"\"[^\"]*\"|\{\{.*?\}\}|\S*[._$/]\S+|\d+")
_OF_THE_LOAD = re.compile(r"moved from the namespace|^Another (?:project|clone)")  # shown however many notes there are
_VARIABLE = re.compile(r"--var \"?([^\s=\"]+)=VALUE")


def tell_problems(report: LoadReport) -> None:
    """Print the problems and notes, or a sample of their kinds if there are many."""
    problems = [(file.path, problem) for file in report.files for problem in file.problems]
    shown = problems if len(problems) <= _PROBLEMS_SHOWN else _sample(problems)
    for path, problem in shown:
        for line in problem_lines(path, [problem]):
            say(line)
    notes = [
        (file.path, note) for file in report.files if file.status not in ("skipped", RETIRED) for note in file.notes
    ]
    notes += ((file.path, note) for file in report.files if file.status == "skipped" for note in file.notes[1:])
    few = len(notes) <= _NOTES_SHOWN
    guessed = [one for one in notes if "--encoding" in one[1]][:_NAMES_SHOWN]
    for path, note in notes if few else [*guessed, *(one for one in notes if _OF_THE_LOAD.search(one[1]))]:
        say(f"{path}: note: {note}")
    hidden = [counted(len(problems) - len(shown), "more problem")] if shown != problems else []
    if hidden := hidden + ([] if few else [counted(len(notes), "note")]):
        say(f"Not shown: {' and '.join(hidden)}. `provgraph report` and --format json list them all.")


def _sample(problems: Sequence[tuple[str, Problem]]) -> list[tuple[str, Problem]]:
    """Return some of each kind in turn: failures first, and then the commonest."""
    kinds: defaultdict[tuple[bool, str], list[tuple[str, Problem]]] = defaultdict(list)
    for path, problem in problems:
        kinds[problem.status == "missing-metadata", _kind(problem.message)].append((path, problem))
    ranked = [kinds[kind] for kind in sorted(kinds, key=lambda kind: (kind[0], -len(kinds[kind])))]
    turns = chain.from_iterable(zip_longest(*(kind[:_SAMPLE_SHOWN] for kind in ranked)))
    return sorted([one for one in turns if one][:_SAMPLE_SHOWN], key=lambda one: (one[0], one[1].line))


def _kind(message: str) -> str:
    return _PARTICULARS.sub("", message[:300])[:40]


def summary(report: LoadReport, name_dialects: bool) -> str:
    """Return the last lines of a load."""
    files = report.files
    faulty = [file for file in files if file.problems]
    lines = [f"{file.status:<16} {file.path}" for file in faulty] if len(faulty) <= _FILES_SHOWN else []
    left = [file for file in files if file.status == RETIRED]
    lines += (
        [f"{RETIRED:<16} {file.path}: {' '.join(file.notes)}" for file in left] if len(left) <= _FILES_SHOWN else []
    )
    lines += _skipped([file for file in files if file.status == "skipped"])
    lines += _found(files)
    statuses = Counter(file.status for file in files)
    lines.append(f"{counted(len(files), 'file')}: " + ", ".join(f"{n:,} {status}" for status, n in statuses.items()))
    dialects = Counter(file.dialect for file in files if file.dialect)
    if name_dialects and dialects:
        listed = ", ".join(f"{name} ({count:,})" for name, count in dialects.most_common())
        lines.append(f"Read as {listed}; --dialect overrides that for SQL scripts.")
    if remedies := [remedy for remedy in _remedies(files, name_dialects) if remedy[0]]:
        helped, remedy = max(remedies, key=lambda remedy: remedy[0])
        lines.append(f"Would help most ({counted(helped, 'file')}): {remedy}")
    return "".join(printable(line) + "\n" for line in lines)


def _skipped(files: Sequence[FileReport]) -> Iterator[str]:
    causes: defaultdict[str, list[str]] = defaultdict(list)
    for file in files:
        causes[_PARTICULARS.sub("", file.notes[0])].append(file.notes[0])
    ranked = sorted(causes.values(), key=len, reverse=True)
    for notes in ranked[:_CAUSES_SHOWN]:
        yield f"{'skipped':<16} {counted(len(notes), 'file')}{':' if len(set(notes)) == 1 else ', such as:'} {notes[0]}"
    if others := sum(map(len, ranked[_CAUSES_SHOWN:])):
        yield f"{'skipped':<16} {counted(others, 'file')} for other causes; --format json lists them."


def _found(files: Sequence[FileReport]) -> Iterator[str]:
    """Files that are unchanged were not read, and are not counted."""
    findings = [file.findings for file in files if file.findings]
    edges, assumed = sum(one.column_edges for one in findings), sum(one.assumed_edges for one in findings)
    statements, failed = sum(one.statements for one in findings), sum(one.unread_statements for one in findings)
    written = len({name for one in findings for name in one.writes})
    certainty = f": {edges - assumed:,} certain, {assumed:,} assumed" if assumed else ", all certain" if edges else ""
    sentences = [f"Found {counted(edges, 'column edge')} into {counted(written, 'dataset')}{certainty}."] * bool(
        written
    )
    sentences += [f"Could not read {failed:,} of {counted(statements, 'statement')}."] * bool(failed)
    if sentences:
        yield " ".join(sentences)


def _remedies(files: Sequence[FileReport], guessed_dialect: bool) -> Iterator[tuple[int, str]]:
    """Yield each thing that the user could add, with the number of files that it would help."""
    messages = [" ".join([*(problem.message for problem in file.problems), *file.notes]) for file in files]
    findings = [file.findings for file in files if file.findings]
    if guessed_dialect:
        failed = sum(any(problem.status == "syntax-error" for problem in file.problems) for file in files)
        yield failed, "name the SQL dialect with --dialect."
    yield sum("dbt deps" in text for text in messages), "run `dbt deps`, so that the packages' macros are there."
    yield (
        sum("with --default-schema" in text for text in messages),
        "name the schema of short names with --default-schema.",
    )
    variables = Counter(name for text in messages for name in dict.fromkeys(_VARIABLE.findall(text)))
    for name, count in variables.most_common(1):
        yield count, f"give --var {name}=VALUE."
    tables = Counter(name for one in findings for name in one.undefined)
    commonest = [name for name, _ in tables.most_common(_NAMES_SHOWN)]
    more = f" and of {counted(len(tables) - len(commonest), 'more table')}" if len(tables) > len(commonest) else ""
    yield sum(bool(one.undefined) for one in findings), f"load the DDL of {', '.join(commonest)}{more}."
    yield from target_advice(files)
