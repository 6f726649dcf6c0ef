"""SQL text to edges on TPC-DS and MIMIC-IV, beside other lineage tools.

    python benchmarks/bench_sql.py [ROUNDS [PEERS]]

With 0 for PEERS, only sqlglot.lineage with its quickest options is compared, and nothing is installed.
Every tool gets the same CREATE TABLE AS statements and the columns of every table, in a new process for each round.
A tool is compared on the scripts that it gives edges for.
"""

import json
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measuring import arguments, corpus, verdict

import provgraph
from provgraph.index.jobs import job_states

HERE = Path(__file__).resolve().parent
CORPORA = {"TPC-DS": corpus("sql/tpcds"), "MIMIC-IV": corpus("sql/mimic")}
PINS = {
    "datahub": ["acryl-datahub[sql-parser]==1.7.0.17"],  # which pins sqlglot, and its compiled form
    "sqllineage": ["sqllineage==1.5.9", "sqlfluff==4.5.0"],
    "openlineage": ["openlineage-sql==1.56.0"],
    "polyglot": ["polyglot-sql==0.13.4"],
}
BASELINES = {  # with their targets
    "sqlglot-quickest": ("sqlglot.lineage, copy=False and trim_selects=False", 1.5),
    "sqlglot": ("sqlglot.lineage, default options", 1.5),
    "datahub": ("DataHub's parser", 10),
    "sqllineage": ("sqllineage", 100),
    "openlineage": ("openlineage-sql, which takes no schemas", None),
    "polyglot": ("polyglot-sql", None),
}
LOAD_TARGET = 1.5  # times the quickest sqlglot.lineage


def interpreter(tool):
    """A tool that pins other libraries gets an environment of its own. None if that cannot be made."""
    if tool not in PINS:
        return sys.executable
    folder = HERE.parent / ".tools" / "baselines" / tool
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text().split() != PINS[tool]:
        print(f"Installing {' '.join(PINS[tool])} into .tools/baselines/{tool}", flush=True)
        for command in ([sys.executable, "-m", "venv", folder], [python, "-m", "pip", "install", "-q", *PINS[tool]]):
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                cause = (done.stderr + done.stdout).strip().rpartition("\n")[2]
                print(f"{BASELINES[tool][0]} is NOT MEASURED, as it could not be installed: {cause}")
                return None
        installed.write_text("\n".join(PINS[tool]))
    return python


def prepared(folder):
    """The columns of all tables, the statement that makes each derived table, and the number of linked column pairs."""
    with provgraph.open(":memory:") as space:
        assert space.load(folder, dialect="postgres").ok
        pairs = {
            (edge.source_id, edge.target_id) for edge in space.edges() if edge.source_column and edge.target_column
        }
        with space._reading() as snapshot:
            made = [one for state in job_states(snapshot.index).values() for one in state.definitions]
    tables = {
        ".".join(one.dataset.dataset): {column.key: column.type or "text" for column in one.columns}
        for one in made
        if one.action == "create"
    }
    found = (re.search(r"CREATE TABLE (\S+) AS\b.*", path.read_text(), re.DOTALL) for path in folder.rglob("*.sql"))
    return tables, dict(sorted((match[1], match[0]) for match in found if match)), len(pairs)


def run(python, tool, corpora):
    command = [python, HERE / "sql_tools.py", tool]
    given = json.dumps({name: (tables, scripts) for name, (tables, scripts, _) in corpora.items()})
    return json.loads(subprocess.run(command, input=given, text=True, stdout=subprocess.PIPE, check=True).stdout)


def total(rounds, name, scripts):
    return statistics.median(sum(one[name][script][0] for script in scripts) for one in rounds)


def whole_load(folder):
    start = time.process_time()
    with provgraph.open(":memory:") as space:
        space.load(folder, dialect="postgres", workers=1)
    return time.process_time() - start


def main(rounds, peers):
    corpora = {name: prepared(folder) for name, folder in CORPORA.items()}
    results = {"provgraph": [], "sqlglot-quickest": []}
    loads = {name: [] for name in corpora}
    for _ in range(rounds):  # those that are close take turns
        for name, own in loads.items():
            own.append(whole_load(CORPORA[name]))
        for tool, own in results.items():
            own.append(run(sys.executable, tool, corpora))
    for tool in [tool for tool in BASELINES if peers and tool not in results]:
        if python := interpreter(tool):
            results[tool] = [run(python, tool, corpora)]
    ours = results.pop("provgraph")
    for name, (_, scripts, pairs) in corpora.items():
        edges = [count for _, count in ours[0][name].values()]
        assert all(edges), "provgraph failed on a script"
        print(f"{name}, {len(scripts)} scripts, in processor time")
        print(f"  {total(ours, name, scripts):6.2f} s  provgraph: {sum(edges):,} edges of data and control")
        print(
            f"{'':12}{pairs:,} pairs of columns, by data or column control, which is nearest to what the others count"
        )
        load = statistics.median(loads[name])
        ratio = load / total(results["sqlglot-quickest"], name, scripts)
        print(f"  {load:6.2f} s  a whole load into memory, with DDL, records and graphs")
        print(f"{'':12}{ratio:.1f} times the quickest sqlglot.lineage; {verdict(LOAD_TARGET, ratio <= LOAD_TARGET)}")
        for tool, own in results.items():
            (label, target), given = BASELINES[tool], own[0][name]
            answered = [script for script, (_, count) in given.items() if count]
            if not answered:
                print(f"  {label} is NOT MEASURED, as it gave no edges")
                continue
            seconds = total(own, name, answered)
            ratio = seconds / total(ours, name, answered)
            edges = sum(count for _, count in given.values())
            print(f"  {seconds:6.2f} s  {label}: {edges:,} edges from {len(answered)} of {len(given)} scripts")
            outcome = f"; {verdict(target, ratio >= target)}" if target else ""
            print(f"{'':12}provgraph is {ratio:.2f} times as fast on those{outcome}")


if __name__ == "__main__":
    main(*arguments(5, 1))
