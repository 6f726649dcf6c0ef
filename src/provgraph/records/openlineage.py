"""An OpenLineage event as a record. `ontologies/openlineage.ttl` explains the terms."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

from provgraph.model.events import ENDINGS, EventShape, LineageEvent, Parent, Ref, instant_at, shown_time
from provgraph.readers.openlineage.events import is_uuid, stored_event
from provgraph.readers.openlineage.names import Names
from provgraph.readers.openlineage.processes import DECLARED, OBSERVED
from provgraph.readers.openlineage.recorded import recorded
from provgraph.records.attributes import Values, described
from provgraph.records.datasets import dataset_statements
from provgraph.records.processes import process_iri, process_statements
from provgraph.records.provo import term, write_quads
from provgraph.records.provxml import read_xml, write_xml, xml_text
from provgraph.records.slots import Form, filled, form_of, slot
from provgraph.records.statements import LABEL, TYPE, Attributes, Statement, Typed
from provgraph.records.terms import ID, PG, PROV, Iri, mint, object_iri

_END = b"</prov:entity>\n"
_CACHED_LENGTH = 100_000


@lru_cache(maxsize=4096)
def job_iri(job: Ref, of_dataset: bool = False) -> Iri:
    """The events about a dataset alone have a job of their own, which bears its name."""
    return mint("j", "openlineage-dataset" if of_dataset else "openlineage", job)


@lru_cache(maxsize=4096)
def run_iri(job: Ref | None, run: str) -> Iri:
    """An id that is no UUID may be used by several jobs."""
    return mint("R", None if is_uuid(run) else job, run)


def event_iri(digest: str) -> Iri:
    return Iri(f"{ID}E{digest}")


def event_forms(event: LineageEvent) -> tuple[bytes, str, str]:
    """Its PROV-XML, its own quads, and those that it shares with every event of its shape."""
    names = [event_iri(event.digest), _run(Parent(event.job, event.run)), _run(event.parent), _run(event.root)]
    slots = [name and name.removeprefix(ID) for name in names] + [shown_time(event.instant)]
    texts = [event.run, event.error, event.received and shown_time(event.received)]
    given = tuple(map(bool, slots + texts))
    pairs = len(event.shape.inputs) * len(event.shape.outputs)  # each may be an edge, as 100 characters may
    form = _remembered if len(event.shape.text) + 100 * pairs < _CACHED_LENGTH else _form
    xml, quads, shared = form(event.shape, event.job, event.kind, event.type, event.producer, event.user, given)
    in_xml = [*slots, *(text and xml_text(text) for text in texts), _as_xml(event.text)]
    in_quads = [*slots, *(text and term(text)[1:-1] for text in texts), _as_literal(event.text)]
    return filled(xml, in_xml).encode(), filled(quads, in_quads), shared


def _as_xml(text: str) -> str:
    """Canonical JSON has no control characters, so it seldom needs the general escape, which is slow."""
    if "_x" in text or not text.isascii():
        return xml_text(text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _as_literal(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')


def event_from(xml: bytes) -> LineageEvent:
    """All else in the record follows from its first statement."""
    values = Values(read_xml(xml[: xml.index(_END)] + _END + b"</prov:document>")[0])
    event, received = stored_event(values.one("original")), values.one("receivedTime", None)
    received = received and instant_at(datetime.fromisoformat(received.text))
    return event._replace(user=values.one("reportedBy", None), received=received)


def _run(parent: Parent | None) -> Iri | None:
    return run_iri(parent.job, parent.run) if parent and parent.run else None


def _form(
    shape: EventShape, job: Ref, kind: str, event_type: str, producer: str, user: str | None, given: tuple[bool, ...]
) -> tuple[Form, Form, str]:
    """A record with slots for what differs from run to run."""
    slots = [slot(number) if is_given else None for number, is_given in enumerate((*given, True))]
    event, run, parent, root = (Iri(ID + one) if one else None for one in slots[:4])
    time, run_id, error, received, original = slots[4:]
    iri, agents, names = job_iri(job, kind == "dataset"), _agents(producer, user), Names()
    attributes = described(
        "LineageEvent",
        ofJob=iri,
        ofRun=run,
        eventType=event_type if run else None,
        eventTime=Typed(str(time), "dateTime"),
        receivedTime=Typed(received, "dateTime") if received else None,
        hasShape=Iri(f"{ID}S{shape.id}"),
        reportedBy=user,
        original=original,
    )
    own = [Statement("entity", str(event), (), attributes)]
    if run:
        times = (time if event_type == "START" else None, time if event_type in ENDINGS else None)
        attributes = described("Run", ofJob=iri, runId=run_id, parentRun=parent, rootRun=root, error=error)
        own.append(Statement("activity", run, times, attributes))
        own += (Statement("wasAssociatedWith", "", (run, agent.id), []) for agent in agents)
        own += (Statement("used", "", (run, object_iri(names.of(one.ref))), []) for one in shape.inputs)
        for one in shape.outputs:
            relation = "wasInvalidatedBy" if one.change == "DROP" else "wasGeneratedBy"
            own.append(Statement(relation, "", (object_iri(names.of(one.ref)), run), []))
    shared = [
        Statement("entity", iri, (), described("Job", job.name, namespace=job.namespace)),
        *agents,
        *_shape_statements(shape, iri, OBSERVED if run else DECLARED),
    ]
    return form_of(write_xml(own + shared).decode()), form_of(write_quads(own, iri)), write_quads(shared, iri)


_remembered = lru_cache(maxsize=1024)(_form)


def _agents(producer: str, user: str | None) -> list[Statement]:
    agents = []
    if producer:
        software: Attributes = [(LABEL, producer), (TYPE, Iri(PROV + "SoftwareAgent"))]
        agents.append(Statement("agent", mint("a", "producer", producer), (), software))
    if user:
        agents.append(Statement("agent", mint("a", "user", user), (), described("User", user)))
    return agents


def _shape_statements(shape: EventShape, job: Iri, basis: str) -> Iterator[Statement]:
    made, datasets = recorded(shape, basis)
    processes = {process_iri(job, process): process for process in made}
    attributes = described("EventShape", sql=shape.query.text if shape.query else None)
    attributes += [(PG + "statesProcess", process) for process in processes]
    yield Statement("entity", f"{ID}S{shape.id}", (), attributes)
    for dataset in datasets:
        yield from dataset_statements(dataset)
    for identifier, process in processes.items():
        yield from process_statements(process, identifier)
