"""Edges and references with their details."""

import json
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from provgraph.lineage import index
from provgraph.lineage.documents.edges import current_edges, document_edges
from provgraph.lineage.objects import Objects
from provgraph.model.answers import Edge, Reference, edge_between
from provgraph.records.runs.names import is_versioned
from provgraph.records.terms import dataset_iri

Key = tuple[str, str, str]  # source, target, kind


def all_edges(objects: Objects) -> list[Edge]:
    objects.fetch()
    documents = [
        replace(edge, space=space)
        for space, graphs in objects.spaces.items()
        for edge in current_edges(Objects(graphs))
    ]
    return sorted(
        [*_edges(objects, None, None), *(documents if objects.spaces else current_edges(objects))], key=_by_name
    )


def detailed(objects: Objects, keys: Iterable[Key]) -> list[Edge]:
    """One edge for each job that gives a key, in the order of the keys."""
    order = {key: position for position, key in enumerate(keys)}
    versions = {target for _, target, _ in order if is_versioned(target)}
    edges = [*_edges(objects, {dataset_iri(target) for _, target, _ in order if target not in versions}, order)]
    edges += (
        edge for edge in document_edges(objects, versions) if (edge.source_id, edge.target_id, edge.kind) in order
    )
    return sorted(edges, key=lambda edge: (order[edge.source_id, edge.target_id, edge.kind], edge.job, *_details(edge)))


def _writings(objects: Objects, datasets: set[str] | None) -> Iterator[tuple[str | None, index.Writing]]:
    for space, graphs in objects.spaces.items() or [(None, objects.graphs)]:
        own = sorted(index.writings(graphs, datasets), key=lambda one: ("run_state" in one, one["claim"]))
        yield from ((space, writing) for writing in own)


def _edges(objects: Objects, datasets: set[str] | None, wanted: Container[Key] | None) -> Iterable[Edge]:
    reported: set[tuple[str | None, ...]] = set()  # a job that writes a dataset under two names has two claims on it
    for space, writing in _writings(objects, datasets):
        job, texts = writing["job_name"], writing["texts"]
        in_file = not writing["claim"]
        located = in_file and index.has_lines(job)
        for source_id, target_id, kind, opaque, basis, by_model, line, places, effect in writing["edges"]:
            if wanted is None or (source_id, target_id, kind) in wanted:
                if not in_file:
                    if (key := (space, writing["job"], source_id, target_id, kind, basis)) in reported:
                        continue
                    reported.add(key)
                expression = "; ".join([texts[place] for place in places]) or None
                source, target = objects[source_id], objects[target_id]
                yield edge_between(
                    source,
                    target,
                    kind,
                    job,
                    basis,
                    expression,
                    file=job if located else None,
                    line=line if located else None,
                    opaque=opaque,
                    model_derived=by_model,
                    effect=effect or None,
                    run_state=writing.get("run_state"),
                    space=space,
                )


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
    return edge.basis, edge.run_state or "", "opaque" * edge.opaque, edge.expression or "", edge.effect or ""


def references_to(objects: Objects, columns: list[str]) -> list[Reference]:
    """In the order of the columns."""
    order = {column: position for position, column in enumerate(columns)}
    mentions = index.entries(objects.graphs, "mention", {dataset_iri(column) for column in columns})
    found = [
        (column, mention["job"], line)
        for mention in (json.loads(packed) for _, packed in mentions if '"references":[]' not in packed)
        for column, line in mention["references"]
        if column in order
    ]
    heads = index.entries(objects.graphs, "claim", {job for _, job, _ in found})
    names = {job: json.loads(packed)["job_name"] for job, packed in heads}
    found.sort(key=lambda item: (order[item[0]], names[item[1]], item[2]))
    return [
        Reference(one.namespace, one.dataset, one.column or "", names[job], names[job], line)
        for one, job, line in ((objects[column], job, line) for column, job, line in dict.fromkeys(found))
    ]
