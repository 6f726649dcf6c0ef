"""Makes the next revision of a job from a reading that no reader produced, such as a manual link's or a term's.

As jobs of their own, links and terms get history, as-of views and retirement from the code that files use, and no load
can change them.
"""

from collections.abc import Mapping
from hashlib import sha256

from provgraph.index.jobs import failures, job_states
from provgraph.model.current_user import authenticated_user
from provgraph.model.lineage import RETIRED, Reading, Revision, Settings
from provgraph.readers.registry import edition_of
from provgraph.records.events import Encoded, encode_revision, timestamp
from provgraph.records.revisions import fingerprint
from provgraph.records.terms import script_iri
from provgraph.storage.replay import Snapshot


def revision_records(
    snapshot: Snapshot, readings: Mapping[str, tuple[Reading, bytes]], reader: str, settings: Settings | None = None
) -> tuple[list[Encoded], dict[str, bytes]]:
    """Return the records that revise some jobs, and their original files by digest. Append them under the same lock.

    A reading that repeats its job's latest revision gives no record. No other file is read again because of these.
    """
    iris = [script_iri(job) for job in readings]
    stored = job_states(snapshot.index, iris) | failures(snapshot.index)
    time, settings, user = timestamp(), settings or Settings(), authenticated_user.get()
    records: list[Encoded] = []
    originals = {}
    for iri, (job, (reading, original)) in zip(iris, readings.items(), strict=True):
        latest, content = stored.get(iri), sha256(original).hexdigest()
        if reading.status == RETIRED and (latest is None or latest.status == RETIRED):
            continue
        identity = (content, settings, fingerprint(reading, ()))
        if latest and (latest.content, latest.settings, latest.fingerprint) == identity:
            continue
        number, previous = (latest.number + 1, latest.revision) if latest else (1, None)
        records += encode_revision(
            Revision(job, number, previous, time, content, reader, edition_of(reader), settings, reading, user=user)
        )
        originals[content] = original
    return records, originals
