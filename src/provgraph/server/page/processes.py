"""The panel below the web page's diagram, which explains one object."""

from starlette.responses import Response

from provgraph.api.hosting.browse import Browser, dataset_iri
from provgraph.api.inputs import decode
from provgraph.api.space import Space
from provgraph.exports.text import plain
from provgraph.model.results import Process
from provgraph.server.responses import json_response
from provgraph.server.routing import InSpace


def processes(
    space: InSpace, name: str, source: str | None = None, over: str | None = None, as_of: str | None = None
) -> Response:
    """For the web page: list the processes that write an object, each with all its steps and its record.

    `chosen` is the position of the process that gives the edge from `source`. Otherwise it is that of the first
    process that writes a value, which a DELETE does not. `over` is the edge's kind, or `unknown` if its columns are.
    """
    nearest = space.lineage(name, "limited", depth=1, as_of=as_of)
    origin, dataset = nearest.nodes[0], dataset_iri(nearest.nodes[0].id)
    explanation = space.explain(origin.id, as_of=as_of)
    whole = explanation if origin.id == dataset else space.explain(dataset, as_of=as_of)
    steps = {_process_key(process): process.steps for process in whole.processes}
    records = _records(space, dataset, origin.version, as_of)
    edges = [
        edge
        for edge in nearest.edges
        if source
        in (edge.source_id, dataset_iri(edge.source_id))  # an edge in the diagram may start at a collapsed dataset
        and over in (None, "unknown" if edge.opaque else edge.kind)
    ]
    chosen = [
        (-(process.line or 0), position)
        for position, process in enumerate(explanation.processes)
        if any(edge.job == process.job and (process.line or 0) <= (edge.line or 0) for edge in edges)
    ]
    described = [
        plain.as_plain(process)
        | {"all_steps": steps.get(_process_key(process), process.steps), "record": records.get(process.job)}
        for process in explanation.processes
    ]
    value_writers = (
        position
        for position, process in enumerate(explanation.processes)
        if any(step.decides == "value" for step in process.steps)
    )
    first = min(chosen)[1] if chosen else next(value_writers, 0)
    return json_response(
        {"name": explanation.origin, "processes": described, "chosen": first, "unread": explanation.unread}
    )


def _records(space: Space, dataset: str, version: int | None, as_of: str | None) -> dict[str, int]:
    """Return, by job, the record that wrote a document's version, or that holds a file's current revision."""
    if version is not None:
        changes = (change for change in space.history(dataset) if change.action in ("written", "merged"))
        return {change.job: change.record for change in changes if change.version == version}
    return Browser(space).writer_records(dataset, as_of)


def source(space: InSpace, record: int) -> Response:
    """For the web page: return the text of the file that a record was read from."""
    stored = space.find_record(record)
    if stored.type != "revision":
        return json_response({"message": "This process was not read from a file, so it has no source lines."})
    content, encoding = Browser(space).source_file(stored)
    if content.startswith(b"PK\x03\x04"):
        return json_response({"message": "The file is an archive. Get it with `provgraph original`."})
    return json_response({"text": decode(content, encoding)})


def _process_key(process: Process) -> tuple[object, ...]:
    return process.job, process.line, process.name, process.operation
