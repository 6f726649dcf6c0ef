"""What a column means: by its own terms and description, or else by those of the columns that it is a copy of."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from provgraph.lineage.edges import detailed
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import run
from provgraph.model.curation import Meaning
from provgraph.model.lineage import COPY, DATA
from provgraph.records.terms import PG, dataset_iri, is_column


def meanings_of(objects: Objects, iri: str) -> list[Meaning]:
    """The nearest documented columns upstream, or else downstream."""
    if own := [Meaning(name, text, None, []) for name, text in _documented(objects, [iri])[iri]]:
        return own
    return (_inferred(objects, iri, upstream=True) or _inferred(objects, iri, upstream=False)) if is_column(iri) else []


def _documented(objects: Objects, iris: list[str]) -> dict[str, list[tuple[str | None, str]]]:
    terms = run(objects.graphs, "internal/terms", "node", iris)
    objects.fetch([*iris, *(term for _, term in terms)])

    def description(iri: str) -> str:
        return objects.cards[dataset_iri(iri)].get("descriptions", {}).get(iri, "")

    found: defaultdict[str, list[tuple[str | None, str]]] = defaultdict(list)
    for iri, term in sorted(terms, key=lambda pair: objects[pair[1]].name):
        if objects.cards[dataset_iri(iri)]["type"] != "term":  # a broader term does not define a narrower one
            found[iri].append((objects[term].name, description(term)))
    for iri in filter(description, iris):
        found[iri].append((None, description(iri)))
    return found


def _inferred(objects: Objects, origin: str, upstream: bool) -> list[Meaning]:
    paths = {origin: [origin]}
    frontier = [origin]
    found: list[Meaning] = []
    while frontier:
        fresh = {far: near for near, far in _copies(objects, frontier, upstream) if far not in paths}
        paths.update((far, [far, *paths[near]]) for far, near in fresh.items())
        documented = _documented(objects, list(fresh))
        for iri in sorted(fresh, key=lambda iri: objects[iri].name):
            path = [objects[step].name for step in paths[iri]]
            found += (Meaning(name, text, path[0], path) for name, text in documented[iri])
        frontier = [iri for iri in fresh if not documented[iri]]
    return found


def _copies(objects: Objects, columns: list[str], upstream: bool) -> Iterator[tuple[str, str]]:
    """Each column with its neighbours that hold the same value. Downstream, a column fed by others too does not."""
    if upstream:
        yield from ((target, source) for target, own in _passed_in(objects, columns).items() for source in own)
    else:
        targets = {target for _, target in _data(objects, "impact", columns) if is_column(target)}
        yield from ((own[0], target) for target, own in _passed_in(objects, targets).items() if len(own) == 1)


def _passed_in(objects: Objects, columns: Iterable[str]) -> dict[str, list[str]]:
    """The sources of those columns that get nothing but copies."""
    keys = sorted((source, target, DATA) for target, source in _data(objects, "lineage", columns))
    objects.fetch(iri for key in keys for iri in key[:2])
    edges = detailed(objects, keys)
    computed = {edge.target_id for edge in edges if edge.effect != COPY or edge.source_field or edge.target_field}
    found = defaultdict(list)
    for source, target, _ in keys:
        if target not in computed and source != target:
            found[target].append(source)
    return found


def _data(objects: Objects, template: str, iris: Iterable[str]) -> set[tuple[str, str]]:
    return {(iri, other) for iri, by, other in run(objects.graphs, template, "node", iris) if by == PG + "dataFrom"}
