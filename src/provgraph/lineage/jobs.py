"""Jobs, and their records."""

from collections.abc import Iterator

from provgraph.lineage.index import job_states
from provgraph.model.answers import Job, Record
from provgraph.model.errors import AmbiguousNameError, UnknownNameError
from provgraph.storage.log import Entry, Log
from provgraph.storage.store import Snapshot


def jobs(snapshot: Snapshot) -> list[Job]:
    found = (
        Job(state.name, "script", state.status, state.number, state.time, state.dialect, state.edges, iri)
        for iri, state in job_states(snapshot.graphs).items()
    )
    return sorted(found, key=lambda job: job.name)


def find_job(log: Log, space: int, name: str) -> str:
    """A job's IRI, from that, its name, or an ending of its path with or without the file's suffix."""
    known = log.jobs(space)
    typed = name.replace("\\", "/").removeprefix("./").casefold()
    matches = [iri for iri, own in known.items() if name in (iri, own)] or [
        iri
        for iri, own in known.items()
        if any(f"/{path}".casefold().endswith(f"/{typed}") for path in (own, own.rpartition(".")[0]))
    ]
    if len(matches) > 1:
        names = sorted(known[iri] for iri in matches)
        raise AmbiguousNameError(f'"{name}" could be any of these jobs:\n  ' + "\n  ".join(names), names)
    if not matches:
        raise UnknownNameError(f'No job is named "{name}". List them with `provgraph jobs`.')
    return matches[0]


def records(log: Log, space: int, job: str | None) -> Iterator[Record]:
    return map(_record, log.entries(space, job=find_job(log, space, job) if job else None))


def record(log: Log, space: int, key: int | str) -> Record:
    """By its place in the log, or by its id."""
    if isinstance(key, int):
        entry = next(log.entries(space, key - 1, key), None) if 0 < key <= log.head(space).sequence else None
    else:
        entry = log.entry(space, key)
    if entry is None:
        raise UnknownNameError(f"There is no record {key}. List them with `provgraph records`.")
    return _record(entry)


def _record(entry: Entry) -> Record:
    header = entry.header
    return Record(
        entry.sequence,
        header.type,
        header.job_name,
        header.time,
        header.id,
        entry.digest,
        entry.chain,
        entry.xml.decode(),
    )
