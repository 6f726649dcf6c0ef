"""Chooses the two states that `diff` compares: times, revisions, or the store and a working folder."""

import os
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime
from pathlib import Path, PurePosixPath

from provgraph.lineage import index
from provgraph.lineage.jobs import find_job
from provgraph.lineage.past import as_of, scratch_store
from provgraph.model.errors import ProvgraphError, UsageError
from provgraph.model.quality import Diff
from provgraph.model.revisions import RETIRED
from provgraph.model.tasks import Task
from provgraph.model.times import moment
from provgraph.readers.registry import readers
from provgraph.records.events import timestamp
from provgraph.records.provxml import read_xml
from provgraph.records.revisions import revision_from
from provgraph.spaces.differences import State, compare
from provgraph.spaces.tasks.listing import tasks_in
from provgraph.spaces.working_copies import as_loaded, as_task
from provgraph.storage.store import Snapshot, Store

Point = int | str | date | None
When = datetime | int


def between(snapshot: Snapshot, before: Point, after: Point, job: str | None) -> Diff:
    """A number is a revision of the job. By default its latest is compared with the one before."""
    name, sequences = _revisions(snapshot, job) if job is not None else (None, {})
    if before is None:
        if name is None or not (after is None or isinstance(after, int)):
            raise UsageError("Say what to compare: a folder, a time with --from, or a file's revisions with --job.")
        before = (max(sequences) if after is None else after) - 1
        after = before + 1
    (first, first_label), (last, last_label) = (_point(snapshot, one, name, sequences) for one in (before, after))
    with as_of(snapshot, first) as old, as_of(snapshot, last) as new:
        today = [] if new is snapshot else [State(snapshot, "now")]
        return compare(State(old, first_label, name), State(new, last_label, name), today)


def _revisions(snapshot: Snapshot, job: str) -> tuple[str, dict[int, int]]:
    """The job's name, and the place in the log of each of its revisions. Revision 0 is the time before its first."""
    entries = snapshot.log.entries(snapshot.space, job=find_job(snapshot.log, snapshot.space, job))
    own = [(revision_from(read_xml(one.xml)), one.sequence) for one in entries if one.header.type == "revision"]
    if not own:
        raise UsageError(f'The job "{job}" has runs, and no revisions. Compare two times with --from and --to.')
    sequences = {revision.number: sequence for revision, sequence in own}
    return own[0][0].job, ({0: sequences[1] - 1} if 1 in sequences else {}) | sequences


def _point(snapshot: Snapshot, point: Point, job: str | None, sequences: dict[int, int]) -> tuple[When, str]:
    if point is None:
        return snapshot.head.sequence, "now"
    if not isinstance(point, int):
        return moment(point), timestamp(moment(point))
    if job is None:
        raise UsageError(f"{point} is the number of a revision. Say of which file, with --job.")
    if point not in sequences:
        raise UsageError(f"{job} has no revision {point}. Its latest is {max(sequences)}.")
    return sequences[point], f"revision {point} of {job}"


def with_folder(store: Store, folder: Path, against: str | None) -> Diff:
    """`against` is the task, or the loaded folder, that the folder is a working copy of."""
    if not folder.is_dir():
        raise ProvgraphError(f"{folder} is no folder." + " Name the folder that it is in." * folder.exists())
    with scratch_store(store) as scratch, scratch_store(store) as unchanged:
        with scratch.writing() as snapshot:
            tasks = tasks_in(snapshot.graphs)
            states = [*index.job_states(snapshot.graphs).values(), *index.failures(snapshot.graphs).values()]
        files = [one for one in states if one.status != RETIRED and one.reader in readers()]
        _copy_originals(store, scratch, files)
        for source, task, prefix in _counterparts(store.root(), folder, against, tasks, files):
            if task:
                as_task(scratch, source, task)
            else:
                usual = Counter(one.settings for one in _loaded_under(prefix, files)).most_common(1)[0][0]
                as_loaded(scratch, source, prefix, usual)
        with unchanged.reading() as old, scratch.reading() as new:
            return compare(State(old, "the store"), State(new, str(folder)))


def _copy_originals(store: Store, scratch: Store, files: list[index.JobState]) -> None:
    """A file is read again from its stored copy when a definition that it uses changes."""
    digests = {one.content for one in files}
    digests |= {digest for one in files for _, found in one.companions for _, digest in found}
    space = store.space_id()
    originals = {digest: store.log().original(space, digest) for digest in digests}
    scratch.log().append(scratch.space_id(), lambda _: [], originals)


def _loaded_under(prefix: str, files: list[index.JobState]) -> list[index.JobState]:
    inside = (one for one in files if one.task is None and PurePosixPath(one.name).is_relative_to(prefix))
    return [one for one in inside if prefix != "." or not one.name.startswith("../")]


def _counterparts(
    root: Path, folder: Path, against: str | None, tasks: dict[str, Task], files: list[index.JobState]
) -> Iterator[tuple[Path, str | None, str]]:
    """Each folder to read, with the task or else the loaded folder that it stands for."""

    def prefix_of(path: Path) -> str:
        return Path(os.path.relpath(path.absolute(), root)).as_posix()

    if against is not None:
        if against not in tasks and not _loaded_under(prefix_of(Path(against)), files):
            raise UsageError(f'"{against}" is neither a task nor a folder that has been loaded.')
        yield (folder, against, "") if against in tasks else (folder, None, prefix_of(Path(against)))
        return
    here, prefix = folder.resolve(), prefix_of(folder)
    sources = {name: (root / task.source).resolve() for name, task in tasks.items() if not task.is_live}
    own = {
        name: source
        for name, source in sources.items()
        if tasks[name].kind != "openlineage" and (source.is_relative_to(here) or here.is_relative_to(source))
    }
    yield from ((source, name, "") for name, source in own.items())
    loaded = _loaded_under(prefix, files)
    if own:  # the folder as a whole would take in the tasks' files a second time
        parents = {PurePosixPath(one.name).parent for one in loaded}
        outermost = sorted(one for one in parents if not parents.intersection(one.parents))
        yield from ((root / one, None, str(one)) for one in outermost)
    elif loaded:
        yield folder, None, prefix
    else:
        yield _likeliest(folder, files)


def _likeliest(folder: Path, files: list[index.JobState]) -> tuple[Path, str | None, str]:
    """The one task or loaded folder most of whose files are in this folder too, as in another checkout."""
    found: Counter[tuple[str | None, str]] = Counter()
    sizes: Counter[tuple[str | None, str]] = Counter()
    for one in files:
        path = PurePosixPath(one.name)
        for parent in [PurePosixPath(one.task)] if one.task else path.parents:
            sizes[one.task, str(parent)] += 1
            found[one.task, str(parent)] += (folder / path.relative_to(parent)).is_file()
    fitting = [key for key, count in found.most_common() if count * 2 >= sizes[key]]
    if not fitting or (fitting[1:] and found[fitting[0]] == found[fitting[1]]):
        raise UsageError(f"It is not clear which task or loaded folder {folder} is a copy of. Name it with --against.")
    return folder, *fitting[0]
