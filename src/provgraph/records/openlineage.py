"""An OpenLineage event as a record. `ontologies/openlineage.ttl` explains the terms."""

from functools import lru_cache

from provgraph.model.events import ENDINGS, EventShape, LineageEvent, Parent, Ref, shown_time
from provgraph.readers.openlineage.events import is_uuid, stored_event
from provgraph.readers.openlineage.names import Names
from provgraph.readers.openlineage.processes import DECLARED, OBSERVED, Parsed, processes_into
from provgraph.readers.openlineage.work import combined
from provgraph.records.attributes import Values, described
from provgraph.records.datasets import dataset_statements
from provgraph.records.processes import process_statements
from provgraph.records.provxml import read_xml, xml_document, xml_elements, xml_text
from provgraph.records.quads import term, write_quads
from provgraph.records.statements import LABEL, TYPE, Attributes, Statement, Typed
from provgraph.records.terms import ID, PG, PROV, Iri, mint, object_iri

_BLANK = "\u2400"  # stands for the original, which would fill the writers' caches
_END = b"</prov:entity>\n"
_CACHED_LENGTH = 100_000


@lru_cache(maxsize=4096)
def job_iri(job: Ref, of_dataset: bool = False) -> Iri:
    """The events about a dataset alone have a job of their own, which bears its name."""
    return mint("j", "openlineage-dataset" if of_dataset else "openlineage", job)


@lru_cache(maxsize=4096)
def run_iri(job: Ref | None, run: str) -> Iri:
    """An id that is no UUID may be used by several jobs."""
    return mint("u", None if is_uuid(run) else job, run)


def event_iri(digest: str) -> Iri:
    return Iri(f"{ID}o{digest}")


def event_forms(event: LineageEvent) -> tuple[bytes, str, str]:
    """Its PROV-XML, its own quads, and those that it shares with every event of its shape."""
    job = job_iri(event.job, event.kind == "dataset")
    shared = _remembered if len(event.shape.text) < _CACHED_LENGTH else _shared
    elements, quads, inputs, outputs = shared(event.shape, event.job, event.kind, event.producer, event.user)
    entity = _entity(event, job)
    others = _run_statements(event, job, inputs, outputs) if event.run else []
    before, _, after = xml_elements([entity]).rpartition(_BLANK)
    xml = xml_document("".join([before, xml_text(event.text), after, xml_elements(others), elements]))
    before, _, after = write_quads([entity], job).rpartition(term(_BLANK))
    return xml, "".join([before, term(event.text), after, write_quads(others, job)]), quads


def event_from(xml: bytes) -> LineageEvent:
    """All else in the record follows from its first statement."""
    values = Values(read_xml(xml[: xml.index(_END)] + _END + b"</prov:document>")[0])
    return stored_event(values.one("original"))._replace(user=values.one("reportedBy", None))


def _entity(event: LineageEvent, job: Iri) -> Statement:
    attributes = described(
        "LineageEvent",
        ofJob=job,
        ofRun=run_iri(event.job, event.run) if event.run else None,
        eventType=event.type if event.run else None,
        eventTime=Typed(shown_time(event.instant), "dateTime"),
        hasShape=Iri(f"{ID}h{event.shape.id}"),
        reportedBy=event.user,
        original=_BLANK,
    )
    return Statement("entity", event_iri(event.digest), (), attributes)


def _run_statements(event: LineageEvent, job: Iri, inputs: list[Iri], outputs: list[Iri]) -> list[Statement]:
    assert event.run is not None
    run, time = run_iri(event.job, event.run), shown_time(event.instant)
    times = (time if event.type == "START" else None, time if event.type in ENDINGS else None)
    attributes = described(
        "Run", ofJob=job, runId=event.run, parentRun=_run(event.parent), rootRun=_run(event.root), error=event.error
    )
    agents = [agent.id for agent in _agents(event.producer, event.user)]
    dropped = {position for position, one in enumerate(event.shape.outputs) if one.change == "DROP"}
    return [
        Statement("activity", run, times, attributes),
        *(Statement("wasAssociatedWith", "", (run, agent), []) for agent in agents),
        *(Statement("used", "", (run, dataset), []) for dataset in inputs),
        *(
            Statement("wasInvalidatedBy" if position in dropped else "wasGeneratedBy", "", (dataset, run), [])
            for position, dataset in enumerate(outputs)
        ),
    ]


def _run(parent: Parent | None) -> Iri | None:
    return run_iri(parent.job, parent.run) if parent and parent.run else None


@lru_cache(maxsize=256)
def _agents(producer: str, user: str | None) -> list[Statement]:
    agents = []
    if producer:
        software: Attributes = [(LABEL, producer), (TYPE, Iri(PROV + "SoftwareAgent"))]
        agents.append(Statement("agent", mint("a", "producer", producer), (), software))
    if user:
        agents.append(Statement("agent", mint("a", "user", user), (), described("User", user)))
    return agents


def _shared(
    shape: EventShape, job: Ref, kind: str, producer: str, user: str | None
) -> tuple[str, str, list[Iri], list[Iri]]:
    iri, names, work = job_iri(job, kind == "dataset"), Names(), combined([("", shape)])
    basis = OBSERVED if kind == "run" else DECLARED
    made = (process for ref in work.outputs for process in processes_into(ref, work, basis, names, Parsed()))
    processes = {mint("p", iri, process): process for process in made if process.links}
    inputs, outputs = ([names.of(one.ref) for one in side] for side in (shape.inputs, shape.outputs))
    columns = [
        names.of(one.ref, column[0])
        for one in (*shape.inputs, *shape.outputs)
        for column in (one.facts.get("schema") or {}).get("columns", ())
    ]
    attributes = described("EventShape", sql=shape.query.text if shape.query else None)
    attributes += [(PG + "statesProcess", process) for process in processes]
    statements = [
        Statement("entity", iri, (), described("Job", job.name, namespace=job.namespace)),
        Statement("entity", f"{ID}h{shape.id}", (), attributes),
        *_agents(producer, user),
    ]
    for dataset in names.datasets(processes.values(), [*inputs, *outputs, *columns]):
        statements += dataset_statements(dataset)
    for identifier, process in processes.items():
        statements += process_statements(process, identifier)
    return (
        xml_elements(statements),
        write_quads(statements, iri),
        [*map(object_iri, inputs)],
        [*map(object_iri, outputs)],
    )


_remembered = lru_cache(maxsize=512)(_shared)
