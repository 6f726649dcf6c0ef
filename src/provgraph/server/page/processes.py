"""What the panel below the diagram shows of one object."""

from starlette.responses import Response

from provgraph.api.space import Space
from provgraph.exports.text import plain
from provgraph.index.rows import job_states
from provgraph.lineage.templates import pairs
from provgraph.model.results import Process
from provgraph.readers.files.text import decode
from provgraph.records.provxml import read_xml
from provgraph.records.revisions import revision_from
from provgraph.records.terms import dataset_iri
from provgraph.server.responses import json_response
from provgraph.server.routing import InSpace


def processes(
    space: InSpace, name: str, source: str | None = None, over: str | None = None, as_of: str | None = None
) -> Response:
    """For the web page: the processes that write an object, each with all its steps and its record.

    `chosen` is the one that gives the edge from `source`, or else the first that gives a value, as a DELETE does not.
    `over` is that edge's kind, or `unknown` if its columns are.
    """
    near = space.lineage(name, "limited", depth=1, as_of=as_of)
    origin, dataset = near.nodes[0], dataset_iri(near.nodes[0].id)
    own = space.explain(origin.id, as_of=as_of)
    whole = own if origin.id == dataset else space.explain(dataset, as_of=as_of)
    steps = {_place(process): process.steps for process in whole.processes}
    records = _records(space, dataset, origin.version, as_of)
    edges = [
        edge
        for edge in near.edges
        if source in (edge.source_id, dataset_iri(edge.source_id))  # a line may leave a closed box
        and over in (None, "unknown" if edge.opaque else edge.kind)
    ]
    chosen = [
        (-(process.line or 0), position)
        for position, process in enumerate(own.processes)
        if any(edge.job == process.job and (process.line or 0) <= (edge.line or 0) for edge in edges)
    ]
    found = [
        plain.as_plain(process)
        | {"all_steps": steps.get(_place(process), process.steps), "record": records.get(process.job)}
        for process in own.processes
    ]
    giving = (at for at, one in enumerate(own.processes) if any(step.decides == "value" for step in one.steps))
    first = min(chosen)[1] if chosen else next(giving, 0)
    return json_response({"name": own.origin, "processes": found, "chosen": first, "unread": own.unread})


def _records(space: Space, dataset: str, version: int | None, as_of: str | None) -> dict[str, int]:
    """By job: the record that wrote a document's version, or the revision of a file that is in force."""
    if version is not None:
        changes = (change for change in space.history(dataset) if change.action in ("written", "merged"))
        return {change.job: change.record for change in changes if change.version == version}
    with space._view(as_of, None) as view:
        snapshot = view.snapshots[space.name]
        writers = [job for _, job in pairs(snapshot.graphs, "index/writers", "dataset", [dataset])]
        states = job_states(snapshot.graphs, writers).values()
        entries = ((state.name, snapshot.log.entry(snapshot.space, state.revision)) for state in states)
        return {job: entry.sequence for job, entry in entries if entry}


def source(space: InSpace, record: int) -> Response:
    """For the web page: the text of the file that a record was read from."""
    found = space.find_record(record)
    if found.type != "revision":
        return json_response({"message": "This process was not read from a file, so it has no source lines."})
    revision, store = revision_from(read_xml(found.xml.encode())), space._store
    content = store.log().original(store.space_id(), revision.content)
    if content.startswith(b"PK\x03\x04"):
        return json_response({"message": "The file is an archive. `provgraph original` gives it back."})
    return json_response({"text": decode(content, revision.settings.encoding)})


def _place(process: Process) -> tuple[object, ...]:
    return process.job, process.line, process.name, process.operation
