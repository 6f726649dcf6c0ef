"""Edges and references with their details."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import count
from operator import attrgetter

from provgraph.index.jobs import manual_jobs
from provgraph.index.rows import FILE, EdgeRow
from provgraph.index.uses import references_in
from provgraph.lineage.documents.edges import current_edges, document_edges
from provgraph.lineage.objects import Objects
from provgraph.model.allocating import rarer_collections
from provgraph.model.lineage import stands_apart
from provgraph.model.results import Edge, Reference
from provgraph.records.documents.names import is_versioned
from provgraph.records.terms import dataset_iri

Key = tuple[str, str, str]  # source, target, kind
_key = attrgetter("source_id", "target_id", "kind")


@rarer_collections()
def all_edges(objects: Objects) -> list[Edge]:
    objects.fetch()
    documents = [
        replace(edge, space=space)
        for space, snapshot in objects.spaces.items()
        for edge in current_edges(Objects(snapshot))
    ]
    return sorted(
        [*_edges(objects, None, None), *(documents if objects.spaces else current_edges(objects))], key=_by_name
    )


def detailed(objects: Objects, keys: Iterable[Key]) -> list[Edge]:
    """One edge for each job that gives a key, in the order of the keys."""
    order = dict(zip(keys, count()))
    edges = _with_keys(objects, order)
    return _in_order(edges, [order[key] for key in map(_key, edges)])


def by_rank(objects: Objects, keys: Collection[Key], rank: Mapping[str, int], upstream: bool) -> list[Edge]:
    """The same in the order of a trace: by the rank of the nearer end, then by that of the other."""
    edges = _with_keys(objects, keys)
    of_source, of_target = (1, len(rank)) if upstream else (len(rank), 1)
    return _in_order(edges, [rank[edge.source_id] * of_source + rank[edge.target_id] * of_target for edge in edges])


def _with_keys(objects: Objects, keys: Collection[Key]) -> list[Edge]:
    targets = {target for _, target, _ in keys}
    versions = set(filter(is_versioned, targets))
    edges = _edges(objects, set(map(dataset_iri, targets - versions)), keys)
    return edges + [edge for edge in document_edges(objects, versions) if _key(edge) in keys]


def _in_order(edges: list[Edge], positions: list[int]) -> list[Edge]:
    """Few edges share a position, and only those are compared further."""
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


def _edges(objects: Objects, datasets: set[str] | None, wanted: Container[Key] | None) -> list[Edge]:
    reported: set[tuple[object, ...]] = set()
    described = cache(objects.__getitem__)
    edges = []
    groups = objects.edges_into(datasets)
    manual = manual_jobs(objects.index, ((group.job, group.job_name) for _, group in groups))
    for space, (_, job_iri, assertion, job, job_namespace, run_state, texts, rows) in groups:
        in_file = assertion == FILE
        located = in_file and job_iri not in manual
        for packed in rows:
            source_id, target_id, kind, opaque, basis, by_model, line, places, effect, assumed, read, wrote, _ = packed
            if wanted is not None and (source_id, target_id, kind) not in wanted:
                continue
            if not in_file:
                key = reported_key(space, job_iri, packed)
                if key in reported:
                    continue
                reported.add(key)
            expression = texts[places[0]] if len(places) == 1 else "; ".join([texts[place] for place in places])
            source, target = described(source_id), described(target_id)
            edge = Edge(
                source.namespace,
                source.dataset,
                source.column,
                target.namespace,
                target.dataset,
                target.column,
                kind,
                job,
                basis,
                expression or None,
                job if located else None,
                line if located else None,
                opaque,
                by_model,
                source.id,
                target.id,
                None,  # the step
                source.version,
                target.version,
                effect or None,
                run_state,
                space,
                assumed,
                read or None,
                wrote or None,
                job_namespace,
            )
            edges.append(edge)
    objects.forget_edges()  # or the collector would scan them, and they outnumber the edges
    return edges


def reported_key(space: str | None, job: str, packed: EdgeRow) -> tuple[object, ...]:
    """Return what tells a job's edges apart. One that writes a dataset under two names has two assertions on it."""
    source, target, kind, opaque, basis, _, _, _, _, assumed, source_field, target_field, _ = packed
    return space, job, source, target, kind, basis, stands_apart(basis, opaque), assumed, source_field, target_field


def _by_name(edge: Edge) -> tuple[str, ...]:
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
