"""Reads the two sides of a change, one after the other, into a store that is thrown away."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from provgraph.index import namespaces as mappings
from provgraph.index.settings import declaration_records
from provgraph.ingest.catalog import Namespaces
from provgraph.ingest.discover import NO_FORMAT
from provgraph.ingest.kept_options import Asked
from provgraph.ingest.working_copies import as_loaded
from provgraph.model.errors import InputError, ProvgraphError
from provgraph.model.lineage import RETIRED, Settings
from provgraph.model.load_report import LoadReport
from provgraph.model.quality import Diff, Remark
from provgraph.quality.diff.compare import compare
from provgraph.quality.diff.sides import Sides
from provgraph.quality.diff.states import State
from provgraph.readers.files.text import decode
from provgraph.readers.projects.dbt.checkout import ANALYSIS, PART
from provgraph.storage.store import Store

_PROGRAM = re.compile(r"\.(?:py|ipynb|sh|bash|ksh|ps1|r|rb|php|js|ts|go|cs|java|kt|scala|xml|ya?ml)$", re.IGNORECASE)
_LARGEST_PROGRAM = 2**22  # bytes


@dataclass(frozen=True, slots=True)
class Reader:
    """How the files are read."""

    asked: Asked
    workers: int | None = None
    kept: Mapping[str, Settings] = field(default_factory=dict)  # by job, from a store that holds the same files
    namespaces: Namespaces = field(default_factory=dict)  # as that store declares them
    only: str | None = None  # the reader whose stored jobs the files replace, if not all of them


@contextmanager
def staged() -> Iterator[Path]:
    """Give a temporary folder that holds the folders `before` and `after`."""
    with TemporaryDirectory(prefix="provgraph-diff-") as name:
        for side in ("before", "after"):
            Path(name, side).mkdir()
        yield Path(name).resolve()


def compare_sides(scratch: Store, sides: Sides, labels: tuple[str, str], reader: Reader) -> Diff:
    """The second load reads only what differs, and what that reaches."""

    def read(folder: Path, wanted: Callable[[str], bool]) -> LoadReport:
        return as_loaded(scratch, folder, sides.prefix, reader.asked, reader.workers, wanted, reader.kept, reader.only)

    with scratch.writing() as snapshot:
        scratch.append(
            snapshot,
            declaration_records(
                snapshot.index, mappings.KIND, {name: dict(one) for name, one in reader.namespaces.items()}
            ),
            {},
        )
    earlier = read(sides.before, sides.wanted[0])
    with scratch.reading() as snapshot:
        before = State(snapshot, labels[0], keep=True)
    report = read(sides.after, sides.wanted[1])
    if not (has_jobs(earlier) or has_jobs(report)):
        raise ProvgraphError(f"Neither {labels[1]} nor {labels[0]} has a file that provgraph reads.")
    with scratch.reading() as new:
        after = State(new, labels[1])
        before.programs = programs_in(earlier, sides.before, sides.prefix)
        after.programs = programs_in(report, sides.after, sides.prefix)
        before.dbt_parts = dbt_parts_in(earlier, sides.before, sides.prefix)
        after.dbt_parts = dbt_parts_in(report, sides.after, sides.prefix)
        diff = compare(before, after, is_stored=False)
    unopened = _unstored_failures(report, after) - _unstored_failures(earlier, before)
    return replace(diff, unchecked=[*sides.unchecked, *sorted(unopened, key=str), *diff.unchecked])


def has_jobs(report: LoadReport) -> bool:
    return any(file.job and file.status not in ("skipped", RETIRED) for file in report.files)


def _unstored_failures(report: LoadReport, state: State) -> set[Remark]:
    """Return the failures that have left no job, such as that of a link to nothing."""
    files = (file for file in report.files if file.job not in state.attempts and file.status == "other-error")
    return {Remark(file.path, None, problem.message) for file in files for problem in file.problems}


def programs_in(report: LoadReport, folder: Path, prefix: str) -> dict[str, str]:
    """Return the text of the skipped files that may hold SQL or migrations, such as Python and shell scripts."""
    skipped = (file.path for file in report.files if any(note.startswith(NO_FORMAT) for note in file.notes))
    return _texts(filter(_PROGRAM.search, skipped), folder, prefix)


def dbt_parts_in(report: LoadReport, folder: Path, prefix: str) -> dict[str, str]:
    """Return the text of the files of dbt projects that are no jobs: macros, analyses, fixtures and some YAML."""
    skipped = (file for file in report.files if file.status == "skipped" and not file.path.endswith(".md"))
    parts = (file.path for file in skipped if {PART, ANALYSIS} & {*file.notes} or "/fixtures/" in file.path)
    return _texts(parts, folder, prefix)


def _texts(jobs: Iterable[str], folder: Path, prefix: str) -> dict[str, str]:
    texts: dict[str, str] = {}
    for job in jobs:
        path = folder / job.removeprefix(f"{prefix}/")
        with suppress(OSError, InputError):
            texts |= {job: decode(path.read_bytes())} if path.stat().st_size <= _LARGEST_PROGRAM else {}
    return texts
