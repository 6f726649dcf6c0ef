"""Views that several files define. Outside migrations nothing says which holds, so all of them give edges."""

from collections import defaultdict
from collections.abc import Iterator

from provgraph.model.names import some
from provgraph.model.quality import Finding
from provgraph.quality.checks.survey import Survey


def defined_twice(survey: Survey) -> Iterator[Finding]:
    """Files that give a view the same edges agree, as a dump of the schema and the migrations behind it do."""
    for iri in survey.cards:
        stating = (one["job"] for one in survey.mentions[iri] if one["type"] == "view")
        files = survey.states.keys() & set(stating)
        jobs = sorted(survey.states[job].name for job in files if iri in survey.job_datasets[job].writes)
        if len(jobs) < 2:
            continue
        edges = defaultdict(set)
        for edge in survey.into[iri]:
            edges[edge.job].add((edge.source_id, edge.target_id, edge.kind, edge.source_field, edge.target_field))
        if any(edges[job] != edges[jobs[0]] for job in jobs):
            message = f"This view has {len(jobs)} definitions, in {some(jobs)}, and the edges of all of them stand."
            advice = "Delete the file that is out of date. If the files are migrations, name them as migrations."
            yield survey.finding("defined-twice", iri, message, advice, *jobs)
