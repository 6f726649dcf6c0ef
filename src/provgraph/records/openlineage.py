"""An OpenLineage event as a record. `ontologies/openlineage.ttl` explains the terms."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

from msgspec.json import encode as to_json

from provgraph.model.events import ENDINGS, EventShape, LineageEvent, Parent, Ref, instant_at, shown_time
from provgraph.model.prov import ID, LABEL, PG, PROV, TYPE, Literal, Statement, make_relation
from provgraph.readers.openlineage.event_lineage import lineage_of_event
from provgraph.readers.openlineage.events import is_uuid, stored_event
from provgraph.readers.openlineage.names import Names
from provgraph.readers.openlineage.processes import DECLARED, OBSERVED
from provgraph.records.attributes import (
    DATE_TIME,
    Values,
    attributes_for,
    entity,
)
from provgraph.records.datasets import dataset_statements
from provgraph.records.processes import process_iri, process_statements
from provgraph.records.provo import term, write_quads
from provgraph.records.provxml import read_xml, write_xml, xml_elements, xml_text
from provgraph.records.slots import Template, fill, slot, template_of
from provgraph.records.terms import Iri, mint, object_iri

_END = b"</prov:entity>\n"
_DOCUMENT_END = b"</prov:document>\n"
_CACHED_LENGTH = 100_000


@lru_cache(maxsize=4096)
def job_iri(job: Ref, of_dataset: bool = False) -> Iri:
    """Return the IRI of an OpenLineage job. Dataset events get a job of their own, named after the dataset."""
    return mint("j", "openlineage-dataset" if of_dataset else "openlineage", job)


@lru_cache(maxsize=4096)
def run_iri(job: Ref | None, run: str) -> Iri:
    """Return the IRI of a run. A run id that is not a UUID may be used by several jobs, so the job counts too."""
    return mint("R", None if is_uuid(run) else job, run)


def event_iri(digest: str) -> Iri:
    return Iri(f"{ID}E{digest}")


def event_forms(event: LineageEvent) -> tuple[bytes, str, str]:
    """Return an event's PROV-XML, its own quads, and the quads that it shares with every event of its shape."""
    names = [
        event_iri(event.digest),
        _run_iri_of(Parent(event.job, event.run)),
        _run_iri_of(event.parent),
        _run_iri_of(event.root),
    ]
    slots = [name and name.removeprefix(ID) for name in names] + [shown_time(event.instant)]
    texts = [event.run, event.error, event.received and shown_time(event.received)]
    given = tuple(map(bool, slots + texts))
    pairs = len(event.shape.inputs) * len(event.shape.outputs)  # each may be an edge, and counts as 100 characters
    is_small = len(event.shape.text) + 100 * pairs < _CACHED_LENGTH
    templates, shared_forms = (_cached_templates, _cached_shared_forms) if is_small else (_templates, _shared_forms)
    repeated = event.shape, event.job, event.kind, event.producer, event.user
    xml, quads = templates(*repeated, event.type, given)
    shared_xml, shared_quads = shared_forms(*repeated)
    in_xml = [*slots, *(text and xml_text(text) for text in texts), _as_xml(event.text)]
    in_quads = [*slots, *(text and term(text)[1:-1] for text in texts), _as_literal(event.text)]
    return fill(xml, in_xml).encode() + shared_xml, fill(quads, in_quads), shared_quads


def _as_xml(text: str) -> str:
    """Escape canonical JSON for XML. It has no control characters, so it seldom needs the slow general escape."""
    if "_x" in text or not text.isascii():
        return xml_text(text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _as_literal(text: str) -> str:
    """Escape canonical JSON for N-Quads. Only its quotes and backslashes need it, and JSON escapes those alike."""
    return to_json(text).decode()[1:-1]


def event_from(xml: bytes) -> LineageEvent:
    """Rebuild an event from its record. Only the first statement is read, as all the others follow from it."""
    values = Values(read_xml(xml[: xml.index(_END)] + _END + _DOCUMENT_END)[0])
    event, received = stored_event(values.first("original")), values.first("receivedTime", None)
    received = received and instant_at(datetime.fromisoformat(received.text))
    return event._replace(user=values.first("reportedBy", None), received=received)


def _run_iri_of(parent: Parent | None) -> Iri | None:
    return run_iri(parent.job, parent.run) if parent and parent.run else None


def _templates(
    shape: EventShape, job: Ref, kind: str, producer: str, user: str | None, event_type: str, given: tuple[bool, ...]
) -> tuple[Template, Template]:
    """Return the start of a record's XML and its own quads, with slots for what differs from run to run."""
    slots = [slot(number) if is_given else None for number, is_given in enumerate((*given, True))]
    event, run, parent, root = (Iri(ID + name) if name else None for name in slots[:4])
    time, run_id, error, received, original = slots[4:]
    iri, agents, names = job_iri(job, kind == "dataset"), _agents(producer, user), Names()
    attributes = attributes_for(
        "LineageEvent",
        ofJob=iri,
        ofRun=run,
        eventType=event_type if run else None,
        eventTime=Literal(str(time), DATE_TIME),
        receivedTime=Literal(received, DATE_TIME) if received else None,
        hasShape=Iri(f"{ID}S{shape.id}"),
        reportedBy=user,
        original=original,
    )
    statements = [entity(str(event), attributes)]
    if run:
        times = (time if event_type == "START" else None, time if event_type in ENDINGS else None)
        attributes = attributes_for("Run", ofJob=iri, runId=run_id, parentRun=parent, rootRun=root, error=error)
        statements.append(Statement("activity", run, times, tuple(attributes)))
        statements += (make_relation("wasAssociatedWith", run, agent.id) for agent in agents)
        statements += (make_relation("used", run, object_iri(names.of(dataset.ref))) for dataset in shape.inputs)
        for dataset in shape.outputs:
            relation_kind = "wasInvalidatedBy" if dataset.change == "DROP" else "wasGeneratedBy"
            statements.append(make_relation(relation_kind, object_iri(names.of(dataset.ref)), run))
    xml = write_xml(statements).removesuffix(_DOCUMENT_END).decode()
    return template_of(xml), template_of(write_quads(statements, iri))


def _shared_forms(shape: EventShape, job: Ref, kind: str, producer: str, user: str | None) -> tuple[bytes, str]:
    """Return the rest of a record's XML and quads, which every event of its shape and sender repeats."""
    iri = job_iri(job, kind == "dataset")
    shared = [
        entity(iri, attributes_for("Job", job.name, namespace=job.namespace)),
        *_agents(producer, user),
        *_shape_statements(shape, iri, OBSERVED if kind == "run" else DECLARED),
    ]
    return xml_elements(shared).encode() + _DOCUMENT_END, write_quads(shared, iri)


_cached_templates = lru_cache(maxsize=2048)(_templates)
_cached_shared_forms = lru_cache(maxsize=1024)(_shared_forms)


def _agents(producer: str, user: str | None) -> list[Statement]:
    agents = []
    if producer:
        software = ((LABEL, Literal(producer)), (TYPE, PROV + "SoftwareAgent"))
        agents.append(Statement("agent", mint("a", "producer", producer), (), software))
    if user:
        agents.append(Statement("agent", mint("a", "user", user), (), tuple(attributes_for("User", user))))
    return agents


def _shape_statements(shape: EventShape, job: Iri, basis: str) -> Iterator[Statement]:
    shape_processes, datasets = lineage_of_event(shape, basis)
    processes = {process_iri(job, process): process for process in shape_processes}
    attributes = attributes_for("EventShape", sql=shape.query.text if shape.query else None)
    attributes += [(PG + "statesProcess", process) for process in processes]
    yield entity(f"{ID}S{shape.id}", attributes)
    for dataset in datasets:
        yield from dataset_statements(dataset)
    for identifier, process in processes.items():
        yield from process_statements(process, identifier)
