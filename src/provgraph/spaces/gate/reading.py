"""Reads the two sides of a change, one after the other, into a store that is thrown away."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from provgraph.model.errors import InputError, ProvgraphError
from provgraph.model.quality import Diff, Remark
from provgraph.model.reports import LoadReport
from provgraph.model.revisions import RETIRED, Settings
from provgraph.readers.text import decode
from provgraph.spaces.differences import compare
from provgraph.spaces.discovery import NO_FORMAT
from provgraph.spaces.gate.sides import Sides
from provgraph.spaces.gate.states import State
from provgraph.spaces.kept_options import Asked
from provgraph.spaces.working_copies import as_loaded
from provgraph.storage.store import Store

_LARGEST_PROGRAM = 2**22  # bytes


@dataclass(frozen=True, slots=True)
class Reader:
    """How the files are read."""

    asked: Asked
    workers: int | None = None
    kept: Mapping[str, Settings] = field(default_factory=dict)  # by job, from a store that holds the same files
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

    earlier = read(sides.before, sides.wanted[0])
    with scratch.reading() as snapshot:
        before = State(snapshot, labels[0], keep=True)
    report = read(sides.after, sides.wanted[1])
    if not any(file.job and file.status not in ("skipped", RETIRED) for file in (*earlier.files, *report.files)):
        raise ProvgraphError(f"Neither {labels[1]} nor {labels[0]} has a file that provgraph reads.")
    with scratch.reading() as new:
        after = State(new, labels[1])
        diff = compare(before, after, programs=programs_in(report, sides.after, sides.prefix))
    unopened = _unstored_failures(report, after) - _unstored_failures(earlier, before)
    return replace(diff, unchecked=[*sides.unchecked, *sorted(unopened, key=str), *diff.unchecked])


def _unstored_failures(report: LoadReport, state: State) -> set[Remark]:
    """Return the failures that have left no job, such as that of a link to nothing."""
    files = (file for file in report.files if file.job not in state.attempts and file.status == "other-error")
    return {Remark(file.path, None, problem.message) for file in files for problem in file.problems}


def programs_in(report: LoadReport, folder: Path, prefix: str) -> dict[str, str]:
    """Return the text of the skipped files that a rule could take SQL out of, such as Python and shell scripts."""
    programs: dict[str, str] = {}
    for file in report.files:
        if any(note.startswith(NO_FORMAT) and note != NO_FORMAT for note in file.notes):
            path = folder / file.path.removeprefix(f"{prefix}/")
            with suppress(OSError, InputError):
                programs |= {file.path: decode(path.read_bytes())} if path.stat().st_size <= _LARGEST_PROGRAM else {}
    return programs
