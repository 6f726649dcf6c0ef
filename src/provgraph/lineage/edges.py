"""Reads the details of edges and references from the index."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import count
from operator import attrgetter

from provgraph.index.assertions import identity_of
from provgraph.index.jobs import manual_jobs
from provgraph.index.rows import FILE, EdgeTraits
from provgraph.index.uses import references_in
from provgraph.lineage.documents.edges import current_edges, document_edges
from provgraph.lineage.excerpts import EdgeExpressions
from provgraph.lineage.objects import Objects
from provgraph.model.garbage_collection import rarer_collections
from provgraph.model.results import Edge, Reference
from provgraph.records.documents.names import is_versioned
from provgraph.records.terms import dataset_iri

Key = tuple[str, str, str]  # source, target, kind
_key = attrgetter("source_id", "target_id", "kind")


@rarer_collections()
def all_edges(objects: Objects, whole: bool = True, with_documents: bool = True) -> list[Edge]:
    """Return every current edge, by the name of its target. Long expressions are `whole`, or else excerpts."""
    objects.fetch()
    documents = [
        replace(edge, space=space) if space else edge
        for space, member in (objects.members if with_documents else ())
        for edge in current_edges(Objects(member) if space else objects)
    ]
    return sorted([*_indexed_edges(objects, None, None, whole), *documents], key=by_name)


def edges_into(objects: Objects, datasets: set[str]) -> list[Edge]:
    """Return the edges into some datasets, with whole expressions. The datasets at both ends must be fetched."""
    return _indexed_edges(objects, datasets, None, whole=True)


def detailed(objects: Objects, keys: Iterable[Key]) -> list[Edge]:
    """Return an edge for each job that gives one of the keys, in the order of the keys."""
    order = dict(zip(keys, count()))
    edges = _with_keys(objects, order)
    return _in_order(edges, [order[key] for key in map(_key, edges)])


def by_rank(objects: Objects, keys: Collection[Key], rank: Mapping[str, int], upstream: bool) -> list[Edge]:
    """Return the same edges in the order of a trace: by the rank of the nearer end, then by that of the other."""
    edges = _with_keys(objects, keys)
    of_source, of_target = (1, len(rank)) if upstream else (len(rank), 1)
    return _in_order(edges, [rank[edge.source_id] * of_source + rank[edge.target_id] * of_target for edge in edges])


def _with_keys(objects: Objects, keys: Collection[Key]) -> list[Edge]:
    targets = {target for _, target, _ in keys}
    versions = set(filter(is_versioned, targets))
    edges = _indexed_edges(objects, set(map(dataset_iri, targets - versions)), keys)
    return edges + [edge for edge in document_edges(objects, versions) if _key(edge) in keys]


def _in_order(edges: list[Edge], positions: list[int]) -> list[Edge]:
    """Sort edges by their positions. Few share one, and only those are compared further."""
    at = dict(zip(positions, edges, strict=True))
    if len(at) == len(edges):
        return [at[position] for position in sorted(positions)]
    ties = defaultdict(list)
    for position, edge in zip(positions, edges, strict=True):
        if at[position] is not edge:
            ties[position].append(edge)
    ordered = []
    for position in sorted(at):
        if position in ties:
            ordered += sorted([*ties[position], at[position]], key=lambda edge: (edge.kind, edge.job, *_details(edge)))
        else:
            ordered.append(at[position])
    return ordered


def _indexed_edges(
    objects: Objects, datasets: set[str] | None, wanted: Container[Key] | None, whole: bool = False
) -> list[Edge]:
    """Return the edges into some datasets, or into all. This loop is most of a wide trace's time in Python."""

    @cache
    def end(iri: str) -> tuple[str, str, str, str | None]:
        item = objects[iri]
        return item.id, item.namespace, item.dataset, item.column

    reported: set[tuple[object, ...]] = set()
    edges = []
    groups = objects.edges_into(datasets)
    manual = manual_jobs(objects.index, ((group.job, group.job_name) for _, group in groups))
    for space, group in groups:
        _, job_iri, assertion, job, job_namespace, run_state, texts, rows = group
        expressions = EdgeExpressions(group, objects, whole)
        shared = expressions.shared
        file = job if assertion == FILE and job_iri not in manual else None
        for source, target, kind, line, positions, traits in rows:
            if wanted is not None and (source, target, kind) not in wanted:
                continue
            if assertion != FILE:
                if (key := reported_key(space, job_iri, (source, target, kind), traits)) in reported:
                    continue
                reported.add(key)
            opaque, basis, by_model, effect, assumed, read, wrote, _ = traits
            if len(positions) == 1 and positions[0] not in shared:
                expression = texts[positions[0]]
            else:
                expression = expressions.of(positions, source)
            source, source_namespace, source_dataset, source_column = end(source)
            target, target_namespace, target_dataset, target_column = end(target)
            edge = Edge(
                source_namespace,
                source_dataset,
                source_column,
                target_namespace,
                target_dataset,
                target_column,
                kind,
                job,
                basis,
                expression or None,
                file,
                line if file else None,
                opaque,
                by_model,
                source,
                target,
                None,  # the step, and the versions: only edges between documents have those
                None,
                None,
                effect or None,
                run_state,
                space,
                assumed,
                read or None,
                wrote or None,
                job_namespace,
            )
            edges.append(edge)
    objects.forget_edges()  # or the garbage collector would scan the rows too
    return edges


def reported_key(space: str | None, job: str, key: Key, traits: EdgeTraits) -> tuple[object, ...]:
    """Return what tells a job's edges apart. One that writes a dataset under two names has two assertions on it."""
    return space, job, key, traits.assumed, identity_of(traits)


def by_name(edge: Edge) -> tuple[str, ...]:
    """Return a sort key that orders edges by the names of their targets, and then of their sources."""
    target = (edge.target_namespace, edge.target_dataset, edge.target_column or "")
    return (
        *target,
        edge.source_namespace,
        edge.source_dataset,
        edge.source_column or "",
        edge.kind,
        edge.job,
        edge.target_id,
        edge.source_id,
        *_details(edge),
    )


def _details(edge: Edge) -> tuple[str, ...]:
    fields = edge.target_field or "", edge.source_field or ""
    known = edge.basis, edge.run_state or "", "opaque" * edge.opaque, "assumed" * edge.assumed
    return *fields, *known, edge.expression or "", edge.effect or "", edge.job_namespace or ""


def references_to(objects: Objects, iris: list[str]) -> list[Reference]:
    """Return the references to some columns and datasets, in their order."""
    order = {iri: position for position, iri in enumerate(iris)}
    rows = (row for row in references_in(objects.index, set(map(dataset_iri, iris))) if row.object in order)
    return [
        Reference(named.namespace, named.dataset, named.column, job, job, line, statement or None)
        for iri, _, job, line, statement in dict.fromkeys(sorted(rows, key=lambda row: order[row.object]))
        for named in [objects[iri]]
    ]
