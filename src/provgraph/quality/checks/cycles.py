"""Values that flow back to where they came from, by way of another dataset."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from provgraph.lineage.edges import Key
from provgraph.lineage.neighbours import EdgeLookup
from provgraph.model.lineage import DATA
from provgraph.model.names import some
from provgraph.model.quality import Finding
from provgraph.model.results import Edge
from provgraph.quality.checks.survey import Survey
from provgraph.records.terms import dataset_iri

_Place = tuple[str, str]  # an object; and for a dataset, its unknown columns or its end of one opaque edge


def cycles(survey: Survey) -> Iterator[Finding]:
    """Two tables that trade different columns make none, and nor does a table that is updated in place."""
    following: defaultdict[_Place, list[_Place]] = defaultdict(list)
    opaque: dict[Key, None] = {}
    for edge in (edge for edge in survey.edges if edge.kind == DATA and not _is_partition(edge)):
        source, target = edge.source_id, edge.target_id
        if edge.opaque and source != target:
            opaque[source, target, DATA] = None
        elif edge.source_column is not None and edge.target_column is not None:
            following[source, ""].append((target, ""))
    neighbours = EdgeLookup(survey.objects, upstream=True)
    neighbours.fetch([target for _, target, _ in opaque])
    for key in opaque:
        source, target, _ = key
        leaving, entering, covered = (source, f"to {target}"), (target, f"from {source}"), neighbours.covered(key)
        starts, ends = (
            [(column, "") for column in survey.objects.cards[iri]["columns"] if column not in covered]
            for iri in key[:2]
        )
        for start in starts if neighbours.reads_known_columns(key) else (*starts, (source, "unknown")):
            following[start].append(leaving)
        following[leaving].append(entering)
        following[entering] += [(target, "unknown"), *ends]
    groups: defaultdict[frozenset[str], set[str]] = defaultdict(set)
    for group in _strong_components(following):
        if len(datasets := frozenset(dataset_iri(iri) for iri, _ in group)) > 1:
            groups[datasets].update(iri for iri, _ in group)
    for datasets, members in groups.items():
        first, *others = sorted(datasets, key=survey.name)
        inside = (edge for iri in datasets for edge in survey.into[iri] if {edge.source_id, edge.target_id} <= members)
        jobs = sorted({edge.job for edge in inside if edge.kind == DATA})
        message = f"Its values come back to it through {some([survey.name(iri) for iri in others])}."
        advice = f"If that is not meant, as a swap or a history table is, look for a wrong name in {some(jobs)}."
        yield survey.finding("cycle", first, message, advice, *sorted(map(survey.name, members)))


def _is_partition(edge: Edge) -> bool:
    """A table and its partitions are one, though rules send its rows to them."""
    return f"{edge.source_dataset} is part of " in (edge.expression or "")


def _strong_components(following: Mapping[_Place, Sequence[_Place]]) -> Iterator[list[_Place]]:
    """Gabow's path-based algorithm, without recursion."""
    order: dict[_Place, int] = {}
    done: set[_Place] = set()
    open_places: list[_Place] = []
    boundaries: list[int] = []
    pending = [(place, False) for place in following]
    while pending:
        place, leaving = pending.pop()
        if leaving:
            if boundaries[-1] == order[place]:
                group = open_places[boundaries.pop() :]
                del open_places[order[place] :]
                done.update(group)
                yield group
        elif place not in order:
            order[place] = len(open_places)
            boundaries.append(len(open_places))
            open_places.append(place)
            pending += [(place, True), *((other, False) for other in following.get(place, ()))]
        elif place not in done:
            while boundaries[-1] > order[place]:
                boundaries.pop()
