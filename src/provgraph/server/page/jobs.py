"""What the pages of a job and of a task list: datasets and records."""

from starlette.responses import Response

from provgraph.index.rows import job_states
from provgraph.lineage.jobs import find_jobs
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import pairs
from provgraph.records.terms import PG
from provgraph.server.page.paging import Offset, page_response
from provgraph.server.routing import InSpace


def datasets(space: InSpace, job: str = "", task: str | None = None, offset: Offset = 0) -> Response:
    """For the web page: the datasets that a job, or the jobs of a task, write and read."""
    with space._reading() as snapshot:
        if task is None:
            jobs = find_jobs(snapshot.log, snapshot.space, job)
        else:
            jobs = [iri for iri, state in job_states(snapshot.graphs).items() if state.task == task]
        found = set(pairs(snapshot.graphs, "index/job-datasets", "job", jobs))
        objects = Objects(snapshot.graphs)
        objects.fetch(iri for _, iri in found)
    items = [
        {"id": iri, "name": objects[iri].name, "namespace": objects[iri].namespace, "access": access.removeprefix(PG)}
        for access, iri in found
    ]
    return page_response(sorted(items, key=lambda one: (one["access"] != "writes", one["name"], one["id"])), offset)


def records(space: InSpace, job: str, offset: Offset = 0) -> Response:
    """For the web page: a job's records without their XML, newest first."""
    with space._reading() as snapshot:
        log, number = snapshot.log, snapshot.space
    found = [
        {"sequence": entry.sequence, "type": entry.header.type, "time": entry.header.time}
        for iri in find_jobs(log, number, job)
        for entry in log.entries(number, job=iri)
    ]
    return page_response(found[::-1], offset)
