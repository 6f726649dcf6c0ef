"""Builds the `Reading` of a PROV file: its document, and the lineage that the document gives."""

from collections.abc import Iterator

from provgraph.model.lineage import Problem, Reading
from provgraph.model.names import Dataset, Name
from provgraph.model.prov import KINDS, PG, PROV, PROV_ATTRIBUTES, Document
from provgraph.model.schemas import Catalog
from provgraph.readers.marklogic.versions import chain_versions
from provgraph.readers.prov.documents import read_document
from provgraph.readers.prov.lineage.edges import edges_of
from provgraph.readers.prov.lineage.entities import Entities
from provgraph.readers.prov.lineage.exported import ExportedRecords, split_exported
from provgraph.readers.prov.lineage.listed_edges import ListedEdges, without_listed
from provgraph.readers.prov.lineage.processes import group_processes
from provgraph.readers.prov.names import Scope, check_count
from provgraph.readers.registry import Source

_EVENTS = "Its {:,} OpenLineage events give no lineage in this form. Export them with --format records, and load that."


def extract_reading(source: Source, catalog: Catalog) -> Reading:
    scope, namespace = Scope(source.job), source.settings.namespace
    document = read_document(source.content, scope, source.settings.encoding)
    # Checked here and not by the parsers, as a stored record must be read whatever its size.
    for count, statement in enumerate(document.everything(), 1):
        check_count(count, statement.line)
    listed, rest = ListedEdges(document.everything(), namespace), without_listed(document)
    entities = Entities(rest, namespace, scope.namespace, catalog)
    provgraphs, foreign = split_exported(rest)
    statements = chain_versions(foreign, entities)
    exported = ExportedRecords(provgraphs, namespace, entities)
    processes = (
        *group_processes(statements, edges_of(statements, entities), entities),
        *exported.processes(),
        *listed.processes(),
    )
    datasets: dict[Name, Dataset] = {
        dataset.name: dataset for dataset in (*entities.datasets(), *exported.datasets(), *listed.datasets())
    }
    problems = tuple(dict.fromkeys(_misspellings(rest)))
    events = {statement.id for statement in provgraphs if statement.values(PG + "original")}
    return Reading(
        "partial" if problems else "success",
        datasets=tuple(datasets.values()),
        definitions=tuple(entities.definitions),
        processes=processes,
        problems=problems,
        document=document,
        notes=(_EVENTS.format(len(events)),) if events else (),
    )


def _misspellings(document: Document) -> Iterator[Problem]:
    """Yield a problem for each relation that lacks its object and has an unknown `prov:` attribute.

    The object is optional, but such an attribute is probably the object misspelled, so an edge has been lost.
    """
    for statement in document.everything():
        if (
            statement.kind in ("wasDerivedFrom", "used", "wasGeneratedBy", "hadMember")
            and None in statement.arguments[:2]
        ):
            missing = KINDS[statement.kind].arguments[statement.arguments.index(None)]
            for name in (
                name for name, _ in statement.attributes if name.startswith(PROV) and name not in PROV_ATTRIBUTES
            ):
                stray = f"prov:{name.removeprefix(PROV)}"
                yield Problem(
                    statement.line, f"{statement.kind} has {stray} but no {missing}, so it gives no edge.", stray
                )
