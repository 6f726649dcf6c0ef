"""Times each feature through each interface, in a small store and in one ten times its size.

    python benchmarks/bench_features.py [FOLDER DIALECT]

The small store holds the SQL of a folder (by default MIMIC-IV), 500 fine documents and 200 OpenLineage events. The
large one holds ten copies of each, with the SQL in ten namespaces. Every question has the same answer in both, unless
it is about the whole space. The output is a Markdown table of milliseconds, small and then large, as in
features.md.
"""

import io
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, chdir, contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

from bench_page import FLAGS
from events import run_events
from measuring import corpus

import provgraph

DOCUMENTS, JOBS, RUNS = 500, 10, 10
INTERFACES = ("Python", "Command line", "Server", "Page")
LONG = 1.0  # seconds, from which work is timed only once


def record(space, numbers):
    with space.job("customers", granularity="fine") as job, job.step("map") as step:
        for number in numbers:
            step.record(f"/final/{number}.json", sources=[f"/raw/{number}.json"], properties={"name": "/fullName"})


def build(source, dialect, copies):
    """Fill the store of the working folder, and return what the features need to know of it."""
    given = SimpleNamespace(dialect=dialect, numbers=count(1), documents=count(DOCUMENTS * copies))
    with provgraph.open(".provgraph") as space:
        for copy in range(copies):
            space.load(shutil.copytree(source, f"sql{copy}"), dialect=dialect, namespace=f"n{copy}")
        record(space, range(DOCUMENTS * copies))
        space.emit(list(run_events(JOBS * copies, RUNS)))
        edges = [edge for edge in space.edges() if edge.target_namespace == "n0" and edge.kind == "data"]
        edges = [edge for edge in edges if edge.source_column and edge.target_column]
        given.source, given.target = (
            max(sorted(counts), key=counts.get)
            for counts in (Counter(edge.source_id for edge in edges), Counter(edge.target_id for edge in edges))
        )
        edge = next(edge for edge in edges if edge.source_id == given.source)
        given.next, given.file, given.word = edge.target_id, Path(edge.file), edge.source_column
        given.then = datetime.now(UTC).isoformat()
        edit(given)
        space.load("sql0")
        given.token = space.add_user("steward", ["admin"]).token
    return given


def edit(given):
    """Add a statement to one file, and return its folder."""
    with given.file.open("a", encoding="utf-8") as file:
        file.write(f"\n;\nCREATE VIEW added{next(given.numbers)} AS SELECT 1 AS x;\n")
    return "sql0"


def event(given):
    return next(run_events(1, 1, RUNS + next(given.numbers)))


def event_file(given):
    Path("event.json").write_text(json.dumps(event(given)))
    return "event.json"


def write_of(given):
    """Return the id of a document's record, which is that of its version."""
    with provgraph.open() as space:
        return space.iri(f"/final/{next(given.numbers)}.json")


def features(g):
    """Return each feature as a call on a space, the words of a command, and the address of a page."""
    complete = ("--control", "complete")
    grounds = ("--owner", "ann", "--evidence", "none")
    return {
        "`lineage`": (
            lambda space: space.lineage(g.target),
            lambda: ["lineage", g.target],
            ("trace", {"name": g.target}),
        ),
        "`impact`, complete": (
            lambda space: space.impact(g.source, "complete"),
            lambda: ["impact", g.source, *complete],
            ("trace", {"name": g.source, "direction": "impact", "control": "complete"}),
        ),
        "`lineage --as-of`": (
            lambda space: space.lineage(g.target, as_of=g.then),
            lambda: ["lineage", g.target, "--as-of", g.then],
            ("trace", {"name": g.target, "as_of": g.then}),
        ),
        "`lineage` of a document": (
            lambda space: space.lineage("/final/0.json.name"),
            lambda: ["lineage", "/final/0.json.name"],
            ("trace", {"name": "/final/0.json.name"}),
        ),
        "`path`": (lambda space: space.path(g.source, g.next), lambda: ["path", g.source, g.next], None),
        "`explain`": (
            lambda space: space.explain(g.target),
            lambda: ["explain", g.target],
            ("trace", {"name": g.target, "select": g.target, "depth": 1}),
        ),
        "`describe`": (lambda space: space.describe(g.target), lambda: ["describe", g.target], None),
        "`history`": (
            lambda space: space.history(g.target),
            lambda: ["history", g.target],
            ("history", {"name": g.target}),
        ),
        "`search`": (
            lambda space: space.search(g.word, namespace="n0"),
            lambda: ["search", g.word, "--namespace", "n0"],
            ("search", {"text": g.word}),
        ),
        "`query`, one template": (
            lambda space: list(space.query(template="impact", parameters={"node": g.source})),
            lambda: ["query", "-t", "impact", "-p", f"node={g.source}"],
            None,
        ),
        "`tag`": (
            lambda space: space.tag(f"t{next(g.numbers)}", g.source),
            lambda: ["tag", "add", f"t{next(g.numbers)}", g.source],
            None,
        ),
        "`link`": (
            lambda space: space.link(g.source, g.target, reason=f"r{next(g.numbers)}", owner="ann", evidence="none"),
            lambda: ["link", "add", g.source, g.target, "--reason", f"r{next(g.numbers)}", *grounds],
            None,
        ),
        "`load`, unchanged": (lambda space: space.load("sql0"), lambda: ["load", "sql0"], None),
        "`load`, one edit": (lambda space: space.load(edit(g)), lambda: ["load", edit(g)], None),
        "`diff`, no edit": (lambda space: space.diff_folder("sql0"), lambda: ["diff", "sql0"], None),
        "`diff`, one edit": (lambda space: space.diff_folder(edit(g)), lambda: ["diff", edit(g)], None),
        "One event": (lambda space: space.emit(event(g)), lambda: ["load", event_file(g)], None),
        "100 documents": (lambda space: record(space, [next(g.documents) for _ in range(100)]), None, None),
        "`amend`": (
            lambda space: space.amend(write_of(g), reason="Missed", add_sources=["/raw/0.json"]),
            lambda: ["amend", write_of(g), "--reason", "Missed", "--add-source", "/raw/0.json"],
            None,
        ),
        "`prune --document`": (
            lambda space: space.prune(document=f"/final/{next(g.numbers)}.json", force=True),
            lambda: ["prune", "--document", f"/final/{next(g.numbers)}.json", "--force"],
            None,
        ),
        "Whole space: `edges`": (lambda space: space.edges(), lambda: ["edges"], None),
        "Whole space: `jobs`": (lambda space: space.jobs(), lambda: ["jobs"], ("jobs", {})),
        "Whole space: `report`": (lambda space: space.report(), lambda: ["report"], ("reports", {})),
        "Whole space: `check`": (lambda space: space.check(), lambda: ["check"], ("quality", {})),
        "Whole space: `export`, DataHub": (
            lambda space: space.export(io.BytesIO(), "datahub"),
            lambda: ["export", "--format", "datahub"],
            None,
        ),
    }


def timed(work):
    """Return the best time of up to three runs, or None for what an interface does not offer."""
    times = []
    while len(times) < 3 and sum(times) < LONG:
        start = time.perf_counter()
        try:
            work()
        except provgraph.ProvgraphError as error:
            if "not through the server" not in str(error):
                raise
            return None
        times.append(time.perf_counter() - start)
    return min(times)


def command(words):
    done = subprocess.run([sys.executable, "-m", "provgraph", *words()], capture_output=True, text=True)
    if done.returncode not in (0, 1, 3) or "Error" in done.stderr:  # findings and partial loads are answers
        sys.exit(done.stderr)


def visit(tab, url, page, view):
    """Return the time until a new page has the answer to its last request."""
    tab.goto("about:blank")
    tab.goto(f"{url}/#/{page}?{urlencode(view)}", wait_until="networkidle")
    return (
        tab.evaluate("Math.max(...performance.getEntriesByType('resource').map((entry) => entry.responseEnd))") / 1000
    )


@contextmanager
def served():
    words = [sys.executable, "-m", "provgraph", "serve", "--port", "0"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[1] for line in server.stderr if (found := re.search(r"Serving .* at (\S+)", line)))
        finally:
            server.terminate()


@contextmanager
def browser(url, token):
    """Yield a tab that is signed in, or None without Chromium."""
    if (chromium := shutil.which("chromium")) is None:
        yield None
        return
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium, args=[*FLAGS.split(), "--disable-sync"]).new_page()
        tab.set_default_timeout(300_000)
        tab.goto(f"{url}/?token={token}", wait_until="networkidle")
        yield tab


def measure(source, dialect, copies):
    """Return the seconds of each feature, by interface."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
        given = build(source, dialect, copies)
        table, rows = features(given), {}
        with provgraph.open() as space:
            for name, (call, words, _) in table.items():
                rows[name] = [timed(lambda call=call: call(space)), words and timed(lambda words=words: command(words))]
        url = stack.enter_context(served())
        tab, remote = stack.enter_context(browser(url, given.token)), provgraph.open(url, token=given.token)
        for name, (call, _, page) in table.items():
            rows[name] += [timed(lambda call=call: call(remote)), tab and page and visit(tab, url, *page)]
        return rows


def main(source, dialect):
    small, large = (measure(source, dialect, copies) for copies in (1, 10))
    print(f"| Feature | {' | '.join(INTERFACES)} |\n|{'---|' * (len(INTERFACES) + 1)}")
    for name, times in small.items():
        pairs = zip(times, large[name], strict=True)
        cells = (f"{1000 * first:,.0f} / {1000 * second:,.0f}" if first else "" for first, second in pairs)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*((Path(sys.argv[1]).absolute(), sys.argv[2]) if sys.argv[1:] else (corpus("sql/mimic"), "postgres")))
