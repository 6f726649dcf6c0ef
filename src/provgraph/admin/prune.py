"""Chooses records to erase, and erases them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from provgraph.admin.retention import DOCUMENT_TYPES, MILESTONE_TYPES, Documents, resting_in_job
from provgraph.index.amended_log import corrections, sources_in
from provgraph.index.jobs import manual_jobs
from provgraph.index.settings import declaration_records
from provgraph.lineage.jobs import find_jobs
from provgraph.lineage.originals import originals_of
from provgraph.model.errors import AmbiguousNameError, UnknownNameError, UsageError
from provgraph.model.lineage import Revision
from provgraph.model.maintenance import PrunedJob, Pruning
from provgraph.model.pipeline_events import Version
from provgraph.model.prov import instant
from provgraph.model.settings import Declaration
from provgraph.records.documents.names import document_iri
from provgraph.records.events import decode, timestamp
from provgraph.records.settings import declaration_job
from provgraph.storage.log import CORRECTION, PRUNE, Log, versions_digest
from provgraph.storage.store import Snapshot, Store

_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1), "y": timedelta(days=365)}
_LINEAGE_OF = {"revision": "datasets", "openlineage": "datasets", "write": "documents"}


@dataclass(frozen=True, slots=True)
class Choice:
    """A record must meet all that is given."""

    before: datetime | None
    job: str | None
    document: str | None
    namespace: str | None
    force: bool


class _Filed(NamedTuple):
    type: str
    job: str
    job_name: str


class _Plan(NamedTuple):
    answer: Pruning
    sequences: set[int]
    originals: set[str]
    document: str | None  # its IRI, which does not give its URI away
    cut: list[str]  # datasets, documents or both, if their current lineage loses records
    versions: str  # the digest of what the erased writes leave


def cutoff(given: str | datetime) -> datetime:
    """A time, or an age such as 90d. Text with no offset is in UTC, and a day stands for its start."""
    try:
        if isinstance(given, datetime):
            return given.astimezone(UTC)
        text = given.strip().upper()
        if age := re.fullmatch(r"([0-9]+) ?([HDWY])", text):
            return datetime.now(UTC) - int(age[1]) * _UNITS[age[2].lower()]
        return instant(text).astimezone(UTC)
    except (ValueError, OverflowError, AttributeError):
        raise UsageError(
            f"{given!r} is neither a time such as 2025-01-31, nor an age such as 12h, 90d or 2y."
        ) from None


def prune(store: Store, choice: Choice, dry_run: bool) -> Pruning:
    """Pipelines may record meanwhile. They name only the latest versions of documents, which stay unless forced."""
    if choice.before is None and choice.job is None and choice.document is None:
        raise UsageError("Say what to prune: by age (--before), --job or --document.")
    if "" in (choice.job, choice.document) or (choice.namespace is not None and choice.document is None):
        raise UsageError("A job or a document needs a name, and --namespace goes with --document.")
    store.space_id()  # which creates nothing
    if dry_run:
        with store.reading() as snapshot:
            return _planned(store.log(), snapshot, choice).answer
    record = None
    with store.writing() as snapshot:
        plan = _planned(store.log(), snapshot, choice)
        if plan.sequences:
            said = {
                "before": choice.before and timestamp(choice.before),
                "job": choice.job,
                "document": plan.document,
                "force": choice.force,
                "records": _ranges(plan.sequences),
                "versions": plan.versions,
            } | ({"cut": plan.cut} if plan.cut else {})
            (declared,) = declaration_records(snapshot.index, PRUNE, {str(snapshot.head.sequence): said})
            store.log().prune(snapshot.space, plan.sequences, plan.originals, declared)
            record = store.log().epoch(snapshot.space)
    with store.reading():  # which finds the graphs out of date, and so scrubs the log and makes them again
        pass
    store.log().scrub()  # with no lock held, as it may have to wait for a backup
    return replace(plan.answer, dry_run=False, record=record)


def _planned(log: Log, snapshot: Snapshot, choice: Choice) -> _Plan:
    """Records are chosen as they were written, and kept for what they say as corrected."""
    jobs = set(find_jobs(log, snapshot.space, choice.job)) if choice.job else None
    own_job, known = declaration_job(PRUNE)[0], dict[_Filed, _Filed]()
    filed: dict[int, _Filed] = {}
    written: dict[int, tuple[str | None, int | None]] = {}
    chosen, documents = set[int](), Documents()
    for entry in log.entries(snapshot.space):
        header = entry.header
        _ = entry.xml  # the graphs will be made again, so a damaged record must stop this now
        filed[entry.sequence] = known.setdefault(one := _Filed(*header[1:4]), one)
        if header.type in DOCUMENT_TYPES:
            documents.add(entry)
        wanted = header.job != own_job and (jobs is None or header.job in jobs)
        if wanted and (choice.before is None or instant(header.time) < choice.before):
            chosen.add(entry.sequence)
            if header.type == "write":
                written[entry.sequence] = header.document, header.version
    flows = {one.job for one in known if one.type in (*DOCUMENT_TYPES, *MILESTONE_TYPES)}
    if jobs and len(jobs) > 1 and jobs - flows:
        raise AmbiguousNameError(
            f'Several jobs are named "{choice.job}". Give the id of one:\n  ' + "\n  ".join(sorted(jobs)), sorted(jobs)
        )
    corrected = documents
    if snapshot.log is not log:
        corrected = Documents()
        for entry in snapshot.log.entries(snapshot.space):
            if entry.header.type in DOCUMENT_TYPES:
                corrected.add(entry)
    document = None
    if choice.document:
        naming = _naming(log, snapshot.space, documents)
        namespace = _namespace(naming.values(), choice.document, choice.namespace)
        document, named = document_iri(namespace, choice.document), (namespace, choice.document)
        chosen = {one for one in chosen if any(version[:2] == named for version in naming.get(one, ()))}
    removed = chosen - _staying(snapshot, choice, filed, chosen, corrected)
    removed |= _corrections(log, snapshot.space, removed)
    losing = {version.uri for version in corrected.losing(removed)} - {choice.document} if choice.force else set()
    originals = _orphans(log, snapshot.space, filed, removed)
    gone, kept = (Counter(filed[one].job_name for one in some) for some in (removed, chosen - removed))
    by_job = [PrunedJob(name, gone[name], kept[name]) for name in sorted(gone | kept)]
    answer = Pruning(True, len(removed), len(chosen - removed), len(originals), by_job, sorted(losing))
    resting = _staying(snapshot, replace(choice, force=False), filed, chosen, corrected) if choice.force else set()
    cut = {_LINEAGE_OF[kind] for one in removed & resting if (kind := filed[one].type) in _LINEAGE_OF}
    versions = versions_digest((one, *written[one]) for one in removed & written.keys())
    return _Plan(answer, removed, originals, document, sorted(cut), versions)


def _naming(log: Log, space: int, documents: Documents) -> dict[int, tuple[Version, ...]]:
    """The versions that each record names, or has ever been corrected to name."""
    named = dict(documents.named)
    for correction in corrections(log, space):
        if (sources := sources_in(correction.value or {})) and (target := log.entry(space, correction.name)):
            named[target.sequence] += tuple(version for version, _ in sources)
    return named


def _namespace(naming: Iterable[tuple[Version, ...]], uri: str, given: str | None) -> str:
    """Only a whole URI will do, as nothing can bring the wrong document back."""
    found = {version.namespace for named in naming for version in named if version.uri == uri}
    names = sorted(found if given is None else found & {given})
    if not names:
        where = f' in the namespace "{given}"' if given else ""
        raise UnknownNameError(f'No record names the document "{uri}"{where}. Give its whole URI.')
    if len(names) > 1:
        raise AmbiguousNameError(f'"{uri}" is in the namespaces {", ".join(names)}. Give --namespace.', names)
    return names[0]


def _staying(
    snapshot: Snapshot, choice: Choice, filed: dict[int, _Filed], chosen: set[int], documents: Documents
) -> set[int]:
    """Even by force, age alone spares what people have set. An execution's start stays with its work."""
    kept = set() if choice.force else documents.resting(chosen)
    jobs = {filed[one] for one in chosen}
    stated = manual_jobs(snapshot.index, ((job, name) for _, job, name in jobs))
    for kind, job, _ in jobs:
        by_hand = kind == "declaration" or (kind == "revision" and job in stated)
        protected = not choice.force or (by_hand and choice.job is None)
        if protected and kind not in (*DOCUMENT_TYPES, *MILESTONE_TYPES, "import"):
            kept |= resting_in_job(snapshot, job)
    left = {one.job for sequence, one in filed.items() if sequence in kept or sequence not in chosen}
    return kept | {one for one in chosen if filed[one].type in MILESTONE_TYPES and filed[one].job in left}


def _corrections(log: Log, space: int, removed: set[int]) -> set[int]:
    """They repeat what they correct, so they go with it. A withdrawal stays, in case its event is sent again."""
    found = set()
    for entry in log.entries(space, job=declaration_job(CORRECTION)[0]):
        event = decode(entry.header, entry.xml).event
        if isinstance(event, Declaration) and not (event.value or {}).get("withdrawn"):
            target = log.entry(space, event.name)
            if target and (target.sequence in removed or target.sequence in found):  # a note may be on a note
                found.add(entry.sequence)
    return found


def _orphans(log: Log, space: int, filed: dict[int, _Filed], removed: set[int]) -> set[str]:
    """The original files that only these records were read from."""
    files: dict[bool, set[str]] = {True: set(), False: set()}
    if any(filed[one].type == "revision" for one in removed):
        for job in {one.job for one in filed.values() if one.type == "revision"}:
            for entry in log.entries(space, job=job):
                if isinstance(event := decode(entry.header, entry.xml).event, Revision):
                    files[entry.sequence in removed] |= originals_of(event)
    return files[True] - files[False]


def _ranges(numbers: Iterable[int]) -> list[list[int]]:
    ranges: list[list[int]] = []
    for number in sorted(numbers):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ranges
