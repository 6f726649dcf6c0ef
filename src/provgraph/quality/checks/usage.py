"""Checks for tables and columns that nothing uses."""

from collections.abc import Iterator
from functools import cache

from provgraph.index.canonical_names import naming
from provgraph.index.rows import MANUAL
from provgraph.index.uses import references_in
from provgraph.lineage.job_processes import JobProcesses
from provgraph.model.names import abbreviated_list
from provgraph.model.quality import CLUE, Finding
from provgraph.quality.checks.kinds import FindingKind, reports
from provgraph.quality.checks.survey import Survey

ISOLATED = FindingKind(
    "isolated",
    CLUE,
    "No job reads or writes it.",
    "It may be unused, or the jobs that use it may be missing, or name it differently.",
)
UNUSED_COLUMN = FindingKind(
    "unused-column",
    CLUE,
    "No loaded statement names it.",
    "Before dropping it, look for readers that are not loaded, such as applications{untraced}.",
)


@reports(ISOLATED, UNUSED_COLUMN)
def unused_objects(survey: Survey) -> Iterator[Finding]:
    """Find tables that no job uses, and columns that no statement names."""
    touched = {iri for edge in survey.edges for iri in (edge.source_id, edge.target_id)}
    opaque = {iri for edge in survey.edges if edge.opaque for iri in (edge.source_id, edge.target_id)}
    in_use = {iri for job in survey.job_datasets.values() for iri in job.reads | job.writes}
    referenced = {reference.object for reference in references_in(survey.snapshot.index)}
    names = naming(survey.snapshot.index)

    @cache
    def named_by(job: str) -> set[str]:
        """Return what a job's statements name. A column that is only given a constant has no edge."""
        processes = JobProcesses(survey.snapshot, job, survey.jobs[job].revision).writing()
        return {
            names.iri(name) for process in processes for step in process.steps for name in (*step.reads, *step.writes)
        }

    for iri in survey.tables():
        row, uses = survey.datasets[iri], survey.uses[iri]
        if iri not in survey.known:
            continue
        if not (survey.into[iri] or survey.out_of[iri] or iri in in_use):
            yield ISOLATED.about(survey.objects[iri])
        elif row["type"] == "table" and iri not in opaque:
            unused = row["columns"].keys() - touched - referenced
            for use in (use for use in uses if unused and use["rank"] != MANUAL):
                state, used = survey.jobs.get(use["job"]), survey.job_datasets[use["job"]]
                if state and use["type"] == "dataset":  # it defines nothing, so it lists only what it names
                    unused -= use["columns"].keys()
                elif state and (iri in used.reads or iri in used.writes):
                    unused -= named_by(use["job"])
            doubtful = sorted(
                state.name for use in uses if (state := survey.jobs.get(use["job"])) and state.status != "success"
            )
            untraced = f", and at {abbreviated_list(doubtful)}, not traced in full" if doubtful else ""
            for column in (column for column in row["columns"] if column in unused):
                yield UNUSED_COLUMN.about(survey.objects[column], untraced=untraced)
