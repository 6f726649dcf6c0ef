"""Edges between documents, with their details from the jobs' graphs."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from provgraph.lineage.documents.versions import latest_versions
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import pairs, run
from provgraph.model.lineage import DATA
from provgraph.model.results import Edge, edge_between
from provgraph.records.documents.names import property_stem
from provgraph.records.terms import PG, dataset_iri, is_column
from provgraph.storage.oxigraph import Graphs


def document_edges(objects: Objects, targets: Collection[str]) -> Iterator[Edge]:
    """Yield the edges into some versions and properties."""
    paths: defaultdict[tuple[str, str, str, str], list[str]] = defaultdict(list)
    rules = {}
    for target, source, job, step, path, rule in _derivations(objects.graphs, set(targets)):
        paths[source, target, job, step].append(path)
        rules[target] = rule
    jobs = dict(pairs(objects.graphs, "internal/job-names", "job", {key[2] for key in paths}))
    opaque = {
        (source, target)
        for target, predicate, source in run(objects.graphs, "lineage", "node", targets)
        if predicate == PG + "opaqueDataFrom"
    }
    objects.fetch(iri for key in paths for iri in key[:2])
    for (source, target, job, step), used in paths.items():
        if job in jobs and objects.has(source):  # imported PROV may speak of these IRIs too
            expression = "; ".join(sorted(filter(None, used))) + (f" (by {rules[target]})" if rules[target] else "")
            yield edge_between(
                objects[source],
                objects[target],
                kind=DATA,
                job=jobs[job],
                basis="observed",
                expression=expression or None,
                step=step or None,
                opaque=(source, target) in opaque,
            )


def _derivations(graphs: Graphs, targets: set[str]) -> Iterator[tuple[str, ...]]:
    """Yield each derivation of the targets: its target, source, job, step, path and rule."""
    sources = defaultdict(list)
    for version, source, job, step in run(graphs, "internal/derivations", "version", set(map(dataset_iri, targets))):
        sources[version, job].append((source, step))
        if version in targets:
            yield version, source, job, step, "", ""
    properties = set(filter(is_column, targets))
    paths = run(graphs, "internal/mapped-paths", "version", set(map(dataset_iri, properties)))
    several = {version for version, job, *_ in paths if len(sources[version, job]) > 1}
    numbers = {row[:3]: row[3] for row in run(graphs, "internal/source-numbers", "version", several)}
    by_number = {
        (version, job, numbers.get((version, job, source), "1")): (source, step)
        for (version, job), used in sources.items()
        for source, step in used
    }
    for version, job, key, number, source_key, path, rule in paths:
        if (target := property_stem(version) + key) in properties:
            source, step = by_number[version, job, number]
            yield target, property_stem(source) + source_key, job, step, path, rule
    mapped = {version for version, *_ in paths}
    unmapped = (iri for iri in properties if dataset_iri(iri) not in mapped)
    yield from run(graphs, "internal/property-derivations", "target", unmapped)


def current_edges(objects: Objects) -> Iterator[Edge]:
    """Yield the edges that the latest versions of documents derive from, except for removed documents."""
    versions = {latest for _, _, latest in latest_versions(objects.graphs).values()}
    objects.fetch(versions)
    versions = {version for version in versions if not objects.datasets[version]["removed"]}
    seen = set(versions)
    while versions:
        targets = [iri for version in versions for iri in (version, *objects.datasets[version]["written"])]
        edges = list(document_edges(objects, targets))
        yield from edges
        versions = {dataset_iri(edge.source_id) for edge in edges} - seen
        seen |= versions
