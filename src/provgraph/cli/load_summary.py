"""What a load prints: a sample of its problems, what it found, and the change that would help most."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import chain, zip_longest

from provgraph.api.inputs import target_name
from provgraph.cli.common import say
from provgraph.cli.report import problem_lines
from provgraph.exports.text.plain import counted, printable
from provgraph.model.lineage import RETIRED, Problem
from provgraph.model.load_report import FileReport, LoadReport

_PROBLEMS_SHOWN = 20  # of the whole load; `report`, JSON and CSV have them all
_SAMPLE_SHOWN = 10  # if there are more than that
_NOTES_SHOWN = 8
_FILES_SHOWN = 10
_CAUSES_SHOWN = 4
_NAMES_SHOWN = 3
_SPECIFICS = re.compile(r"\"[^\"]*\"|\{\{.*?\}\}|\S*[._$/]\S+|\d+")
_ALWAYS_SHOWN = re.compile(r"moved from the namespace|^Another (?:project|clone)")  # notes on the whole load
_VARIABLE = re.compile(r"--var \"?([^\s=\"]+)=VALUE")
_MATCHED = re.compile(r"is assumed to fill (.+?), which other files read")
_DISPROVED = re.compile(r"is not assumed to fill (.+?), as it lacks")
_BY_FOLDER = ("{grandparent}.{parent}", "{great_grandparent}.{grandparent}.{parent}", "{parent}")
_BY_STEM = ("{parent}.{stem}", "{grandparent}.{parent}.{stem}", "{stem}")


def print_problems(report: LoadReport) -> None:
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
    guessed = [(path, note) for path, note in notes if "--encoding" in note][:_NAMES_SHOWN]
    important = [*guessed, *((path, note) for path, note in notes if _ALWAYS_SHOWN.search(note))]
    for path, note in notes if few else important:
        say(f"{path}: note: {note}")
    hidden = [counted(len(problems) - len(shown), "more problem")] if shown != problems else []
    if hidden := hidden + ([] if few else [counted(len(notes), "note")]):
        say(f"Not shown: {' and '.join(hidden)}. `provgraph report` and --format json list them all.")


def _sample(problems: Sequence[tuple[str, Problem]]) -> list[tuple[str, Problem]]:
    """Return a few problems of each kind, with failures first and then the commonest kinds."""
    kinds: defaultdict[tuple[bool, str], list[tuple[str, Problem]]] = defaultdict(list)
    for path, problem in problems:
        kinds[problem.status == "missing-metadata", _kind(problem.message)].append((path, problem))
    ranked = [kinds[kind] for kind in sorted(kinds, key=lambda kind: (kind[0], -len(kinds[kind])))]
    interleaved = chain.from_iterable(zip_longest(*(kind[:_SAMPLE_SHOWN] for kind in ranked)))
    return sorted(list(filter(None, interleaved))[:_SAMPLE_SHOWN], key=lambda pair: (pair[0], pair[1].line))


def _kind(message: str) -> str:
    return _SPECIFICS.sub("", message[:300])[:40]


def summary(report: LoadReport, name_dialects: bool) -> str:
    """Return the summary that ends a load's output."""
    files = report.files
    faulty = [file for file in files if file.problems]
    lines = [f"{file.status:<16} {file.path}" for file in faulty] if len(faulty) <= _FILES_SHOWN else []
    retired = [file for file in files if file.status == RETIRED]
    lines += (
        [f"{RETIRED:<16} {file.path}: {' '.join(file.notes)}" for file in retired]
        if len(retired) <= _FILES_SHOWN
        else []
    )
    lines += _skipped([file for file in files if file.status == "skipped"])
    lines += _findings(files)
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
        causes[_SPECIFICS.sub("", file.notes[0])].append(file.notes[0])
    ranked = sorted(causes.values(), key=len, reverse=True)
    for notes in ranked[:_CAUSES_SHOWN]:
        yield f"{'skipped':<16} {counted(len(notes), 'file')}{':' if len(set(notes)) == 1 else ', such as:'} {notes[0]}"
    if others := sum(map(len, ranked[_CAUSES_SHOWN:])):
        yield f"{'skipped':<16} {counted(others, 'file')} for other reasons; --format json lists them."


def _findings(files: Sequence[FileReport]) -> Iterator[str]:
    """Yield the counts of edges and failed statements. Unchanged files were not read, so they do not count."""
    findings = [file.findings for file in files if file.findings]
    edges, assumed = (
        sum(finding.column_edges for finding in findings),
        sum(finding.assumed_edges for finding in findings),
    )
    statements, failed = (
        sum(finding.statements for finding in findings),
        sum(finding.unread_statements for finding in findings),
    )
    written = len({name for finding in findings for name in finding.writes})
    certainty = f": {edges - assumed:,} certain, {assumed:,} assumed" if assumed else ", all certain" if edges else ""
    sentences = []
    if written:
        sentences.append(f"Found {counted(edges, 'column edge')} into {counted(written, 'dataset')}{certainty}.")
    if failed:
        sentences.append(f"Could not read {failed:,} of {counted(statements, 'statement')}.")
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
    tables = Counter(name for finding in findings for name in finding.undefined)
    commonest = [name for name, _ in tables.most_common(_NAMES_SHOWN)]
    more = f" and of {counted(len(tables) - len(commonest), 'more table')}" if len(tables) > len(commonest) else ""
    yield sum(bool(finding.undefined) for finding in findings), f"load the DDL of {', '.join(commonest)}{more}."
    yield from _target_advice(files)


def _target_advice(files: Sequence[FileReport]) -> Iterator[tuple[int, str]]:
    """Yield a `--target` pattern that renames no table in use, with the number of files that it would help."""
    taken: set[str] = set()
    matched, unnamed, has_tie = {}, [], False
    for file in files:
        text = " ".join([*(problem.message for problem in file.problems), *file.notes])
        taken.update(_DISPROVED.findall(text), file.findings.writes if file.findings else ())
        if match := _MATCHED.search(text):
            matched[file.path] = match[1]
        elif file.findings and file.findings.is_unnamed_query:
            unnamed.append(file.path)
            has_tie = has_tie or "with --target" in text
    if not (matched or has_tie or len(unnamed) > 1):
        return
    paths, taken = [*matched, *unnamed], {name.lower() for name in taken}
    by_folder = 2 * sum(path.endswith("/query.sql") for path in paths) > len(paths)
    usual, *others = _BY_FOLDER if by_folder else _BY_STEM
    schemas = sorted({label.rpartition(".")[0] for label in matched.values() if re.fullmatch(r"[\w.]+\.\w+", label)})
    others += (f"{schema}.{others[-1]}" for schema in schemas[:1])
    for pattern in (usual, *others) if matched else (usual,):
        if _is_safe(pattern, matched, unnamed, taken):
            yield len(paths), f"if bare SELECTs fill tables, name those with a pattern such as --target '{pattern}'."
            return


def _is_safe(pattern: str, matched: Mapping[str, str], unnamed: Sequence[str], taken: Set[str]) -> bool:
    """Return whether the matched files keep their tables, and each of the others gets a table that is free."""
    names = [name for path in unnamed if (name := target_name(pattern, path))]
    if names and "." not in pattern:  # `orders.sql` is as likely to read `orders` as to fill it
        return False
    keeps = all(target_name(pattern, path) == label.lower() for path, label in matched.items())
    return keeps and bool(matched or names) and len(set(names) - taken) == len(names)
