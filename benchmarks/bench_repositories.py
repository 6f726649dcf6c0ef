"""Reads checked-out repositories with no option but the dialect, and prints how much of each gives column lineage.

python benchmarks/bench_repositories.py [--causes N] [--list] FOLDER[:DIALECT]...

Statements. Each that moves data counts, and so does each that fails, whatever it is. A file that fails whole counts
as one at least. CREATE TABLE without a query moves none, even if it has a LOCATION. A statement gives column edges if
an edge of it runs from a column to a column, or, for a DELETE, from a column. Two kinds that did not fail are left out,
as they can have no such edge: those that fill only a temporary table or a variable, and those that take no value from
any dataset, such as INSERT ... VALUES or a SELECT of COUNT(*) alone.

Tables. One that is read meets its file if another file defines or writes it. It is apart if it does not, although
a table or a query file elsewhere in the folder has its last name. That is an upper bound, as namesakes may differ.
All others come from outside the folder.
"""

import argparse
import re
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from pathlib import Path

from provgraph.ingest.discover import SourceFile, discover
from provgraph.ingest.load import inputs_of
from provgraph.ingest.plan import Plan, no_progress
from provgraph.ingest.stored_files import StoredFiles
from provgraph.model.lineage import DATA, Settings

FAILED = ("syntax-error", "other-error")
ABOUT_NAMES = re.compile(
    r"names hold it as it is written|is assumed to (?:fill|be the only)|names are assumed|its folder names"
)


def readings_of(folder, dialect):
    """What a load would store, by job."""
    entries = [
        entry for entry in discover([folder], folder, Settings(dialect=dialect)) if isinstance(entry, SourceFile)
    ]
    plan = Plan(StoredFiles(), lambda digest: b"", no_progress, 1)
    plan.read(inputs_of(entries), {})
    return {job: outcome.reading for job, outcome in sorted(plan.outcomes.items())}


def by_statement(statements, items):
    """Processes or problems, by the line on which their statement starts."""
    starts = sorted({statement.line for statement in statements})
    grouped = defaultdict(list)
    for item in items:
        grouped[starts[max(bisect_right(starts, item.line) - 1, 0)]].append(item)
    return grouped


def verdicts(reading):
    """Each statement's line, verdict (certain, assumed, none or left out) and first problem."""
    if not reading.statements:
        if not reading.usable:
            yield 1, "none", reading.problems[0].message
        return
    processes = by_statement(reading.statements, reading.processes)
    problems = by_statement(reading.statements, reading.problems)
    for line, operation, status, moves_data in reading.statements:
        if (not moves_data or operation == "CREATE TABLE") and status not in FAILED:
            continue
        links = [link for process in processes[line] for link in process.edges]
        columnar = [link for link in links if link.source.column and (link.target.column or operation == "DELETE")]
        lasting = any(process.targets for process in processes[line])
        takes_values = any(link.opaque or (link.kind == DATA and link.source.column) for link in links)
        gaps = [problem for problem in problems[line] if not ABOUT_NAMES.search(problem.message)]
        if columnar and status not in FAILED:
            verdict = "assumed" if any(link.assumed for link in columnar) else "certain"
        elif status in ("success", "missing-metadata") and not (lasting and (takes_values or gaps)):
            verdict = "left out"
        else:
            verdict = "none"
        causes = sorted(gaps, key=lambda problem: problem.status not in FAILED)
        yield line, verdict, causes[0].message if causes else f"{operation} has edges between datasets only"


def meetings(readings):
    """The labels of the tables that are read, by whether they meet their file, are apart from it, or have none."""
    makers, readers, namesakes, labels = defaultdict(set), defaultdict(set), defaultdict(set), {}
    for job, reading in readings.items():
        labels |= {dataset.name: dataset.label for dataset in reading.datasets}
        for name in {*reading.outputs(), *(definition.dataset for definition in reading.definitions)}:
            if name.dataset[0]:
                makers[name].add(job)
                namesakes[name.dataset[-1].lower()].add(job)
            elif name.dataset[1] == "result":
                path = Path(job)
                namesakes[(path.parent.name if path.stem == "query" else path.stem).lower()].add(job)
        for name in reading.inputs():
            if name.dataset[0]:
                readers[name].add(job)
    found = defaultdict(list)
    for name, jobs in readers.items():
        if not makers[name]:
            found["apart" if namesakes[name.dataset[-1].lower()] - jobs else "outside"].append(labels[name])
        elif len(makers[name] | jobs) > 1:
            found["met"].append(labels[name])
    return found


def share(part, whole):
    return f"{part:,} of {whole:,} ({part / whole:.1%})" if whole else "none"


def measure(folder, dialect, causes, listing):
    start = time.process_time()
    readings = readings_of(folder, dialect)
    seconds = time.process_time() - start
    judged = [(job, *verdict) for job, reading in readings.items() for verdict in verdicts(reading)]
    counts = Counter(verdict for _, _, verdict, _ in judged)
    traced, tables = counts["certain"] + counts["assumed"], meetings(readings)
    met, apart = len(tables["met"]), len(tables["apart"])
    print(f"{folder} as {dialect or 'any dialect'}: {len(readings):,} files, {seconds:.1f} s of processor time")
    print(f"  statements with column edges  {share(traced, traced + counts['none'])}")
    print(f"    some of them assumed        {counts['assumed']:,}; left out: {counts['left out']:,}")
    print(f"  tables that meet their file   {share(met, met + apart)}; from outside: {len(tables['outside']):,}")
    places = defaultdict(list)
    for job, line, verdict, cause in judged:
        if verdict == "none":
            places[re.sub(r'"[^"]*"|\S*[._$]\S+|\d+', "_", cause)[:90]].append(f"{job}:{line}: {cause[:200]}")
    for cause, lines in sorted(places.items(), key=lambda item: -len(item[1]))[:causes]:
        print(f"  {len(lines):5} {cause}", *lines[: None if listing else 2], sep="\n          ")
    if listing:
        print("  apart:", ", ".join(sorted(tables["apart"])))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", metavar="FOLDER[:DIALECT]")
    parser.add_argument("--causes", type=int, default=0, metavar="N", help="show the N commonest causes of failure")
    parser.add_argument("--list", action="store_true", help="list every such statement, and every table that is apart")
    arguments = parser.parse_args()
    if not arguments.folders:
        parser.print_help()
        return
    for given in arguments.folders:
        folder, _, dialect = given.partition(":")
        measure(Path(folder).resolve(), dialect or None, arguments.causes, arguments.list)


if __name__ == "__main__":
    main()
