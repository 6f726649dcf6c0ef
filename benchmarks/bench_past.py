"""`--as-of`, `amend` and `prune` of one document, beside a full load, in a store and in one ten times the size.

    python benchmarks/bench_past.py [SCALE] [KIND ...]

The kinds of store are files, documents, events and mixed. Each is loaded, and then a little more is. "Recent" traces as
of the time before that, and "midway" as of the middle of the load. Times are of calls in Python, in seconds of CPU.
"""

import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from events import run_events, table
from measuring import verdict
from warehouse import write_warehouse

import provgraph

SHARE, GROWTH = 20, 2
JOBS, TABLES, DOCUMENTS = 20, 8, 1000  # the jobs of any store, and the tables and documents of one unit of size
PROPERTIES = {f"field{n}": f"/source/field{n}" for n in range(5)}


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


class Files:
    def __init__(self, folder, size):
        self.folder, self.marts = folder / "sql", 2 * size
        write_warehouse(self.folder, self.marts, TABLES)

    def load(self, space, half):
        marts = range(half * self.marts // 2, (half + 1) * self.marts // 2)
        paths = [path for mart in marts for path in self.folder.glob(f"m{mart}_*")]
        space.load(paths, dialect="postgres", workers=1)
        self.midway = self.midway if half else datetime.now(UTC)

    def change(self, space):
        self.recent = datetime.now(UTC)
        (path := self.folder / "m0_t3.sql").write_text(path.read_text().replace("a.id,", "b.id,"))
        space.load(path, dialect="postgres", workers=1)

    def work(self, space):
        yield "as-of, recent", lambda _: space.lineage("m0_t3.c0", as_of=self.recent)
        yield "as-of, midway", lambda _: space.lineage("m0_t3.c0", as_of=self.midway)
        record = space.history("m0_t3")[0].record
        yield "amend, a note", lambda turn: space.amend(record, f"Checked {turn} times")


class Documents:
    def __init__(self, folder, size):
        self.count = DOCUMENTS * size

    def load(self, space, half):
        self.record(space, range(half * self.count // 2, (half + 1) * self.count // 2))
        self.midway = self.midway if half else datetime.now(UTC)

    def record(self, space, numbers):
        with space.job("customers", "fine") as job:
            with job.step("ingest", type="ingestion") as step:
                for n in numbers:
                    step.record(f"/staging/customer{n}.json", "customers.csv")
            with job.step("map", type="mapping") as step:
                for n in numbers:
                    step.record(f"/final/customer{n}.json", f"/staging/customer{n}.json", PROPERTIES)

    def change(self, space):
        self.recent = datetime.now(UTC)
        self.record(space, range(5))

    def work(self, space):
        yield "as-of, recent", lambda _: space.lineage("/final/customer1.json.field0", as_of=self.recent)
        yield "as-of, midway", lambda _: space.lineage("/final/customer1.json.field0", as_of=self.midway)
        records = [space.history(f"/staging/customer{10 + turn}.json")[0].record for turn in range(3)]
        yield (
            "amend, a source",
            lambda turn: space.amend(records[turn], "A slip", replace_sources={"customers.csv": "b"}),
        )
        uris = [f"/final/customer{20 + turn}.json" for turn in range(3)]
        yield "prune, dry run", lambda turn: space.prune(document=uris[turn], force=True, dry_run=True)
        yield "prune", lambda turn: space.prune(document=uris[turn], force=True)


class Events:
    def __init__(self, folder, size):
        self.runs = 50 * size
        self.halves = [list(run_events(JOBS, self.runs // 2, half * self.runs // 2)) for half in (0, 1)]
        self.midway = datetime.fromisoformat(self.halves[0][-1]["eventTime"])
        self.recent = datetime.fromisoformat(self.halves[1][-1]["eventTime"]) + timedelta(seconds=1)

    def load(self, space, half):
        space.emit(self.halves[half])

    def change(self, space):
        space.emit(list(run_events(JOBS, 1, self.runs)))

    def work(self, space):
        yield "as-of, recent", lambda _: space.lineage(f"{table(5)}.c0", as_of=self.recent)
        yield "as-of, midway", lambda _: space.lineage(f"{table(5)}.c0", as_of=self.midway)
        records = [record.id for record in space.records("job3")][-1:-6:-2]
        yield "amend, withdraw", lambda turn: space.amend(records[turn], "A test run", withdraw=True)


KINDS = {"files": [Files], "documents": [Documents], "events": [Events], "mixed": [Events, Documents, Files]}


def measure(kinds, size):
    """The seconds of the load, and the median of each piece of work."""
    with tempfile.TemporaryDirectory() as name, provgraph.open(Path(name) / "store") as space:
        parts = [kind(Path(name), size) for kind in kinds]
        load = sum(seconds(lambda: (part.load(space, half), space.jobs())) for half in (0, 1) for part in parts)  # noqa: B023
        times = {}
        for part in parts:
            part.change(space)
            for title, work in part.work(space):
                turns = range(1 if title == "prune" else 3)
                label = f"{title} ({type(part).__name__.lower()})" if len(parts) > 1 else title
                times[label] = statistics.median(seconds(lambda: work(turn)) for turn in turns)  # noqa: B023
        return load, times


def main(scale, names):
    for name in names:
        (_, small), (load, large) = (measure(KINDS[name], size) for size in (scale, 10 * scale))
        print(f"{name}: a full load of the larger store takes {load:.2f} s")
        for title, taken in large.items():
            share, growth = load / taken, taken / small[title]
            print(
                f"  {title:28}{small[title]:7.3f} s{taken:7.3f} s   1/{share:<4.0f} of a load, "
                f"{verdict(f'1/{SHARE}', share >= SHARE)};{growth:5.1f} times, {verdict(GROWTH, growth <= GROWTH)}"
            )


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:] if word.isdecimal()]
    main(numbers[0] if numbers else 1, [word for word in sys.argv[1:] if word in KINDS] or list(KINDS))
