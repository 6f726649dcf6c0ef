"""A document with the lineage that it gives."""

from collections.abc import Iterator

from provgraph.model.lineage import Problem, Reading
from provgraph.model.names import Dataset, Name
from provgraph.model.prov import KINDS, LABEL, LOCATION, PG, PROV, ROLE, TYPE, VALUE, Document
from provgraph.model.schemas import Catalog
from provgraph.readers.marklogic.versions import chained
from provgraph.readers.prov.documents import read_document
from provgraph.readers.prov.lineage.entities import Entities
from provgraph.readers.prov.lineage.exported import Exported, divide
from provgraph.readers.prov.lineage.flows import flows
from provgraph.readers.prov.lineage.listed_edges import Standing, unlisted
from provgraph.readers.prov.lineage.processes import processes
from provgraph.readers.prov.names import Scope, check_count
from provgraph.readers.registry import Source

_ATTRIBUTES = (LABEL, LOCATION, ROLE, TYPE, VALUE)
_EVENTS = "Its {:,} OpenLineage events give no lineage in this form. Export them with --format records, and load that."


def reading_of(source: Source, catalog: Catalog) -> Reading:
    scope, namespace = Scope(source.job), source.settings.namespace
    document = read_document(source.content, scope, source.settings.encoding)
    # Checked here and not by the parsers, as a stored record must be read whatever its size.
    for count, one in enumerate(document.everything(), 1):
        check_count(count, one.line)
    standing, rest = Standing(document.everything(), namespace), unlisted(document)
    entities = Entities(rest, namespace, scope.namespace, catalog)
    own, foreign = divide(rest)
    statements = chained(foreign, entities)
    exported = Exported(own, namespace, entities)
    found = (
        *processes(statements, flows(statements, entities), entities),
        *exported.processes(),
        *standing.processes(),
    )
    datasets: dict[Name, Dataset] = {
        one.name: one for one in (*entities.datasets(), *exported.datasets(), *standing.datasets())
    }
    problems = tuple(dict.fromkeys(_misspellings(rest)))
    events = {one.id for one in own if one.values(PG + "original")}
    return Reading(
        "partial" if problems else "success",
        datasets=tuple(datasets.values()),
        definitions=tuple(entities.definitions),
        processes=found,
        problems=problems,
        document=document,
        notes=(_EVENTS.format(len(events)),) if events else (),
    )


def _misspellings(document: Document) -> Iterator[Problem]:
    """A relation may leave its object out. One that has a stray PROV term instead has probably lost an edge."""
    for one in document.everything():
        if one.kind in ("wasDerivedFrom", "used", "wasGeneratedBy", "hadMember") and None in one.arguments[:2]:
            missing = KINDS[one.kind].arguments[one.arguments.index(None)]
            for name in (name for name, _ in one.attributes if name.startswith(PROV) and name not in _ATTRIBUTES):
                stray = f"prov:{name.removeprefix(PROV)}"
                yield Problem(one.line, f"{one.kind} has {stray} but no {missing}, so it gives no edge.", stray)
