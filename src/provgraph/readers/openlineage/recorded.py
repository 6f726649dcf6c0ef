"""The edges that one event gives by itself: those that it states, and those of its SQL. Its record holds them."""

import re
from functools import lru_cache

from provgraph.model.events import EventShape, Flow, Query, Ref
from provgraph.model.names import Dataset
from provgraph.model.revisions import Process
from provgraph.readers.openlineage.known import Known, Resolver, known_from
from provgraph.readers.openlineage.names import Names
from provgraph.readers.openlineage.processes import Parsed, processes_into
from provgraph.readers.openlineage.work import Output, Work, combined

MAX_LENGTH = 20_000  # of SQL that is parsed before an event is acknowledged
# Dates, times, ids and long numbers differ from run to run, and give no edge.
_VALUE = re.compile(r"'(?:\d[\d\s:.,/+TZ-]*|[0-9a-f]{8}-[0-9a-f-]{27})'|(?<=[=<>(,\s])\d{5,}(?=[\s),;]|\Z)")


def recorded(shape: EventShape, basis: str) -> tuple[list[Process], list[Dataset]]:
    """Return its processes, and the datasets that they and its schemas name."""
    names, work = Names(), combined([("", shape)])
    made = [process for ref in work.outputs for process in processes_into(ref, work, basis, names, Parsed())]
    if work.query and len(work.query.text) <= MAX_LENGTH:
        facts = {one.ref: one.facts for one in (*shape.inputs, *shape.outputs)}
        own = tuple(known_from(ref, facts.get(ref, {})) for ref in work.datasets())
        query = work.query._replace(text=_VALUE.sub(_plain, work.query.text))
        stated = tuple((ref, output.stated) for ref, output in work.outputs.items())
        parsed, columns = _parsed(query, own, tuple(work.inputs), stated)
        names.update(columns)
        added = (process for ref in work.outputs for process in processes_into(ref, work, basis, names, parsed)[1:])
        made += map(_bare, added if work.outputs else parsed.processes)
    processes = [process for process in made if process.links]
    named = [
        names.of(one.ref, column)
        for one in (*shape.inputs, *shape.outputs)
        for column in (None, *(name for name, *_ in (one.facts.get("schema") or {}).get("columns", ())))
    ]
    return processes, list(names.datasets(processes, named))


def _plain(value: re.Match[str]) -> str:
    return "'0'" if value[0][0] == "'" else "99999"


def _bare(process: Process) -> Process:
    """The texts of its steps would not be the event's, which `pg:sql` has."""
    return process._replace(steps=(), references=(), links=tuple(link._replace(steps=()) for link in process.links))


@lru_cache(maxsize=1024)
def _parsed(
    query: Query, own: tuple[Known, ...], inputs: tuple[Ref, ...], outputs: tuple[tuple[Ref, tuple[Flow, ...]], ...]
) -> tuple[Parsed, Names]:
    """The arguments are all that the reading depends on, so runs that differ only in values share one."""
    from provgraph.readers.openlineage.queries import parse_query

    work, names = Work(dict.fromkeys(inputs), {ref: Output({"lineage": flows}) for ref, flows in outputs}), Names()
    return parse_query(query, work, list(own), Resolver(own, lambda _: []), names), names
