"""Reports what a load did with each file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from provgraph.ingest.discover import Entry, EventFile, SourceFile
from provgraph.ingest.plan import LoadResult
from provgraph.model.lineage import RETIRED, Reading
from provgraph.model.load_report import FileReport, Findings, LoadReport
from provgraph.model.names import Name

_UNREAD = ("syntax-error", "other-error")
_KEEPS_REVISION = "Its previous revision stays in force."
_READ_AGAIN = "Read again from its stored copy, because a table that it uses has other columns now."


def report_of(result: LoadResult, events: Mapping[str, FileReport]) -> LoadReport:
    """Return the report of a load: its entries, and then the other files that were read again."""
    plan = result.plan
    revised = {header.job_name for header in result.records.headers() if header.type != "declaration"}
    defined: defaultdict[tuple[str, str], list[Name]] = defaultdict(list)
    for name in plan.catalog.defined() if plan.outcomes else ():
        if name.is_table:
            defined[name.namespace, name.dataset[-1]].append(name)
    in_force = {job for job, state in plan.stored.in_force.items() if state.status != RETIRED}

    def report(path: str, job: str, notes: list[str]) -> FileReport:
        if job not in plan.outcomes:
            state = plan.stored.failed.get(job) or plan.stored.in_force[job]
            status = "unchanged" if state.status == "success" else state.status
            notes += [_KEEPS_REVISION] if job in in_force and job in plan.stored.failed else []
            return FileReport(path, status, list(plan.stored.problems.get(job, ())), notes, job, state.dialect)
        reading = plan.outcomes[job].reading
        if reading.status == RETIRED:
            return FileReport(path, RETIRED, notes=list(reading.notes), job=job)
        notes += [*reading.notes, *_namesake_notes(reading, defined, plan.catalog.key)]
        notes += [_KEEPS_REVISION] if job in in_force and not reading.usable else []
        status = "unchanged" if job not in revised and reading.status == "success" else reading.status
        findings = _findings_in(reading, lambda name: plan.catalog.shape(name, "").complete)
        return FileReport(path, status, list(reading.problems), notes, job, reading.dialect, findings)

    def of_entry(entry: Entry) -> FileReport:
        if isinstance(entry, SourceFile):
            return report(entry.path, entry.source.job, [])
        if isinstance(entry, EventFile):
            return events[entry.path]
        if entry.job in plan.outcomes and plan.outcomes[entry.job].reading.status == RETIRED:
            return replace(entry, status=RETIRED)
        if entry.job in in_force:
            return replace(entry, notes=[*entry.notes, _KEEPS_REVISION])
        return entry if entry.job in plan.outcomes else replace(entry, job=None)

    reports = [of_entry(entry) for entry in result.selection.entries]
    dependants = sorted(revised - {file.job for file in reports if file.status != "skipped"})
    return LoadReport(reports + [report(job, job, [_READ_AGAIN]) for job in dependants])


def with_notes(report: LoadReport, notes: Iterable[str]) -> LoadReport:
    """Add notes about the whole load to the first file that was read."""
    first = next((file for file in report.files if file.status not in ("skipped", RETIRED)), None)
    notes = list(dict.fromkeys(filter(None, notes)))
    return LoadReport([replace(file, notes=[*file.notes, *notes]) if file is first else file for file in report.files])


def namespace_moves(result: LoadResult) -> Iterator[str]:
    """Yield a note for each namespace that jobs have just moved out of."""
    states = ((result.plan.stored.live(job), given) for job, given in result.selection.inputs.items())
    moved = Counter((state.settings.namespace, given.source.settings.namespace) for state, given in states if state)
    for (old, new), count in moved.items():
        if old != new:
            yield (
                f'{count:,} job{"s" * (count > 1)} moved from the namespace "{old}" to "{new}". '
                "To keep both, add a task for each namespace with `provgraph task add`, or use another space."
            )


def _namesake_notes(
    reading: Reading, defined: Mapping[tuple[str, str], list[Name]], key_of: Callable[[Name], Name]
) -> list[str]:
    """Return notes on undefined tables that look like defined ones: `orders` is never taken for `sales.orders`."""
    notes = []
    for dataset in reading.datasets:
        name = key_of(dataset.name)
        namespace, key = name.namespace, name.dataset
        namesakes = defined.get((namespace, key[-1]), [])
        if name.is_table and name not in namesakes:
            alike = [other.dataset for other in namesakes if all(map(str.__eq__, key[::-1], other.dataset[::-1]))]
            if names := " or ".join(sorted(".".join(parts) for parts in alike)):
                notes.append(
                    f"{dataset.label} is not defined, and is kept apart from {names}. "
                    "If they are one table, load with --default-schema."
                )
    return notes


def _findings_in(reading: Reading, is_defined: Callable[[Name], bool]) -> Findings:
    """Count what a file holds, for the summary of a load. An edge is certain if any statement gives it so."""
    links = [link for process in reading.processes for link in process.edges if link.source.column]
    edges, certain = {link[:3] for link in links}, {link[:3] for link in links if not link.assumed}
    outputs = set(reading.outputs())
    written = [dataset for dataset in reading.datasets if dataset.name in outputs]
    lacking = "".join(f" {problem.message}" for problem in reading.problems if "DDL" in problem.message)
    undefined = [
        dataset.label
        for dataset in (reading.datasets if lacking else ())
        if dataset.name.is_table and not is_defined(dataset.name)
        if any(f" {dataset.label}{end}" in lacking for end in " .,")
    ]
    statements = [statement for statement in reading.statements if statement.moves_data or statement.status in _UNREAD]
    unread = sum(statement.status in _UNREAD for statement in statements)
    return Findings(
        writes=["".join(dataset.name.path) if dataset.type == "result" else dataset.label for dataset in written],
        column_edges=len(edges),
        assumed_edges=len(edges) - len(certain),
        statements=len(statements) or int(not reading.usable),
        unread_statements=unread or int(not reading.usable),
        undefined=undefined,
        is_unnamed_query=[dataset.type for dataset in written] == ["result"],
    )
