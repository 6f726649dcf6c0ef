"""Turns what has been read into the next revision of its job."""

from hashlib import sha256

from provgraph.index.jobs import JobState
from provgraph.ingest.hidden_variables import Withholding
from provgraph.ingest.plan import Plan, Progress
from provgraph.ingest.read_file import Outcome
from provgraph.ingest.stored_files import difference
from provgraph.model.current_user import authenticated_user
from provgraph.model.lineage import RETIRED, Revision
from provgraph.readers.files.companions import digests
from provgraph.readers.registry import edition_of
from provgraph.records.backlog import Backlog
from provgraph.records.events import encode_revision, timestamp
from provgraph.records.revisions import fingerprint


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
