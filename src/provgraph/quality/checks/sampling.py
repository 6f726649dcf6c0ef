"""Paths from end to end, drawn at random for an owner to review."""

from collections import defaultdict
from random import Random

from provgraph.model.lineage import DATA
from provgraph.model.quality import SamplePath
from provgraph.model.results import Edge
from provgraph.quality.checks.survey import Survey


def sample_paths(survey: Survey, count: int, seed: str) -> list[SamplePath]:
    """Each leads back from a different column that feeds nothing. The same seed draws the same paths."""
    feeding: defaultdict[str, list[Edge]] = defaultdict(list)
    for edge in survey.edges:
        if edge.kind == DATA and edge.source_id != edge.target_id and (edge.target_column is not None or edge.opaque):
            feeding[edge.target_id].append(edge)
    sources = {edge.source_id for edges in feeding.values() for edge in edges}
    ends = [iri for iri in feeding if iri not in sources] or list(feeding)
    random = Random(seed)
    samples = []
    for end in random.sample(ends, min(count, len(ends))):
        iris, hops = {end: None}, []
        while choices := [edge for edge in feeding.get(end, ()) if edge.source_id not in iris]:
            hops.append(random.choice(choices))
            iris[end := hops[-1].source_id] = None
        hops.reverse()
        names = [survey.name(iri) for iri in reversed(iris)]
        samples.append(
            SamplePath(
                names, [hop.job for hop in hops], [hop.expression for hop in hops], [hop.assumed for hop in hops]
            )
        )
    return samples
