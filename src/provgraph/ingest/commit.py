"""Turns what has been read into the next revision of its job."""

from collections.abc import Mapping
from hashlib import sha256

from provgraph.index.jobs import JobState, failures, job_states
from provgraph.ingest.hidden_variables import Withholding
from provgraph.ingest.plan import Plan, Progress
from provgraph.ingest.read_file import Outcome
from provgraph.ingest.stored_files import difference
from provgraph.model.current_user import authenticated_user
from provgraph.model.lineage import RETIRED, Reading, Revision, Settings
from provgraph.readers.files.companions import digests
from provgraph.readers.registry import edition_of
from provgraph.records.backlog import Backlog
from provgraph.records.events import Encoded, encode_revision, timestamp
from provgraph.records.revisions import fingerprint
from provgraph.records.terms import script_iri
from provgraph.storage.store import Snapshot

Records = tuple[list[Encoded], dict[str, bytes]]  # and the original files, by digest


def planned_records(plan: Plan, progress: Progress, run: str | None) -> tuple[Backlog, dict[str, bytes]]:
    """A job's revisions, failed ones too, make one chain. A failure comes last, so that it still shows."""
    time = timestamp()
    records, withholding = Backlog(), Withholding()
    originals = {}
    for done, job in enumerate(sorted(plan.outcomes)):
        progress(done, len(plan.outcomes), "Writing records")
        latest = plan.stored.latest(job)
        number, previous = (latest.number, latest.revision) if latest else (0, None)
        for outcome in filter(None, (plan.fallbacks.get(job), plan.outcomes[job])):
            (reader, source, task), consulted = outcome.input, tuple(outcome.told)
            repeats = latest and job not in plan.fallbacks and _same_file(latest, outcome)
            if latest and repeats and latest.fingerprint == fingerprint(outcome.reading, consulted):
                continue
            revision = Revision(
                job=job,
                number=(number := number + 1),
                previous=previous,
                time=time,
                content=sha256(source.content).hexdigest(),
                reader=reader,
                edition=edition_of(reader),
                settings=withholding.settings(outcome),
                reading=outcome.reading,
                consulted=consulted,
                companions=digests(outcome.companions),
                task=task,
                task_run=run,
                user=authenticated_user.get(),
            )
            encoded = encode_revision(revision)
            previous = encoded[0].header.id
            records.extend(encoded)
            originals[revision.content] = source.content
            for pattern, files in revision.companions:
                originals |= {digest: outcome.companions[pattern][path] for path, digest in files}
    return records, originals | withholding.originals


def _same_file(state: JobState, outcome: Outcome) -> bool:
    """A new edition makes a revision only if the reading differs, which an imported document cannot show."""
    return difference(state, outcome.input, any_edition=outcome.reading.document is None) is None


def confirmed(plan: Plan, records: Backlog) -> dict[str, list[str]]:
    """The revisions that a new edition has read alike, with that edition, so that it need not read them again."""
    jobs = plan.outcomes.keys() - {header.job_name for header in records.headers()}
    states = (state for job in jobs if (state := plan.stored.latest(job)) and state.status != RETIRED)
    return {one.name: [one.revision, edition] for one in states if (edition := edition_of(one.reader)) != one.edition}


def revising(
    snapshot: Snapshot, readings: Mapping[str, tuple[Reading, bytes]], reader: str, settings: Settings | None = None
) -> Records:
    """Ready-made readings and their originals as the next revisions of their jobs. Append them under the same lock.

    One that repeats its job's latest revision gives no record. No other file is read again because of them.
    """
    iris = [script_iri(job) for job in readings]
    stored = job_states(snapshot.index, iris) | failures(snapshot.index)
    time, settings = timestamp(), settings or Settings()
    records: list[Encoded] = []
    originals = {}
    for iri, (job, (reading, original)) in zip(iris, readings.items(), strict=True):
        latest, content = stored.get(iri), sha256(original).hexdigest()
        if reading.status == RETIRED and (latest is None or latest.status == RETIRED):
            continue
        said = (content, settings, fingerprint(reading, ()))
        if latest and (latest.content, latest.settings, latest.fingerprint) == said:
            continue
        number, previous = (latest.number + 1, latest.revision) if latest else (1, None)
        user = authenticated_user.get()
        records += encode_revision(
            Revision(job, number, previous, time, content, reader, edition_of(reader), settings, reading, user=user)
        )
        originals[content] = original
    return records, originals
