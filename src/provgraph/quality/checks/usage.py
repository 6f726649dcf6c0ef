"""Datasets and columns that nothing uses."""

from collections.abc import Iterator
from functools import cache

from provgraph.index.canonical_names import naming
from provgraph.index.rows import MANUAL
from provgraph.index.uses import references_in
from provgraph.lineage.manual_links import revision_in_force
from provgraph.model.names import some
from provgraph.model.quality import Finding
from provgraph.quality.checks.survey import Survey


def unused(survey: Survey) -> Iterator[Finding]:
    touched = {iri for edge in survey.edges for iri in (edge.source_id, edge.target_id)}
    opaque = {iri for edge in survey.edges if edge.opaque for iri in (edge.source_id, edge.target_id)}
    in_use = {iri for job in survey.job_datasets.values() for iri in job.reads | job.writes}
    referenced = {reference.object for reference in references_in(survey.snapshot.index)}
    names = naming(survey.snapshot.index)

    @cache
    def named_by(job: str) -> set[str]:
        """A column that is only given a constant has no edge, so the statements themselves are asked."""
        processes = revision_in_force(survey.snapshot, survey.states[job]).reading.processes
        return {names.iri(name) for one in processes for step in one.steps for name in (*step.reads, *step.writes)}

    for iri in survey.tables():
        card, mentions = survey.cards[iri], survey.mentions[iri]
        if iri not in survey.known:
            continue
        if not (survey.into[iri] or survey.out_of[iri] or iri in in_use):
            advice = "It may be unused, or the jobs that use it may be missing, or name it differently."
            yield survey.finding("isolated", iri, "No job reads or writes it.", advice)
        elif card["type"] == "table" and iri not in opaque:
            idle = card["columns"].keys() - touched - referenced
            for mention in (one for one in mentions if idle and one["rank"] != MANUAL):
                state, used = survey.states.get(mention["job"]), survey.job_datasets[mention["job"]]
                if state and mention["type"] == "dataset":  # it defines nothing, so it lists only what it names
                    idle -= mention["columns"].keys()
                elif state and (iri in used.reads or iri in used.writes):
                    idle -= named_by(mention["job"])
            doubtful = sorted(
                state.name for one in mentions if (state := survey.states.get(one["job"])) and state.status != "success"
            )
            advice = "Before dropping it, look for readers that are not loaded, such as applications"
            advice += f", and at {some(doubtful)}, not traced in full." if doubtful else "."
            for column in (column for column in card["columns"] if column in idle):
                yield survey.finding("unused-column", column, "No loaded statement names it.", advice)
