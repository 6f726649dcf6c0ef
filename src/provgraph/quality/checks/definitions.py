"""Checks of definitions: names that lead to none, and views that have several."""

from collections import defaultdict
from collections.abc import Iterator

from provgraph.lineage.namespaces import list_namespaces
from provgraph.lineage.unbound import unbound
from provgraph.model.names import abbreviated_list
from provgraph.model.quality import CLUE, WARNING, Finding
from provgraph.quality.checks.kinds import FindingKind, reports
from provgraph.quality.checks.survey import Survey

UNBOUND_CONNECTION = FindingKind(
    "unbound-connection",
    WARNING,
    "No namespace claims this {kind}, so its tables join nothing outside it. {guess}",
    "{command}",
)
MISDECLARED_NAMESPACE = FindingKind(
    "misplaced-table", WARNING, "{note}", "Look at its database, schema and connections: `provgraph namespace list`."
)
MISPLACED_TABLE = FindingKind(
    "misplaced-table",
    WARNING,
    "It is not defined, but {others} is.",
    "If they are one table, fix the default schema or namespace of {jobs}.",
)
UNBOUND_OBJECT = FindingKind(
    "unbound-object", CLUE, "It is named{by_jobs}, but nothing defines it.", "Harvest its database, or load its DDL."
)
DEFINED_TWICE = FindingKind(
    "defined-twice",
    WARNING,
    "This view has {count} definitions, in {jobs}, and all of them give edges.",
    "Delete the file that is out of date. If the files are migrations, name them as migrations.",
)


@reports(UNBOUND_CONNECTION, MISDECLARED_NAMESPACE)
def namespace_problems(survey: Survey) -> Iterator[Finding]:
    """Find connections that are not bound, and declarations that seem to split or merge tables wrongly."""
    for connection in unbound(survey.snapshot.index):
        if connection.kind != "openlineage" or connection.matches:  # else it is just a namespace that only events know
            guess = f"It may be {abbreviated_list(connection.matches)}." if connection.matches else ""
            yield UNBOUND_CONNECTION.about_name(
                connection.name, None, *connection.jobs, kind=connection.kind, guess=guess, command=connection.command
            )
    for namespace in list_namespaces(survey.snapshot.index):
        for note in namespace.notes:
            yield MISDECLARED_NAMESPACE.about_name(namespace.name, namespace.name, note=note)


@reports(MISPLACED_TABLE, UNBOUND_OBJECT)
def undefined_tables(survey: Survey) -> Iterator[Finding]:
    """Find tables that nothing defines. One with the name of a defined table is probably misplaced."""
    defined: defaultdict[str, list[str]] = defaultdict(list)  # by the last part of the name
    for iri in survey.tables():
        if survey.datasets[iri]["type"] != "dataset":
            defined[survey.datasets[iri]["parts"][-1].casefold()].append(iri)
    for iri in (iri for iri in survey.tables() if survey.datasets[iri]["type"] == "dataset"):
        table = survey.objects[iri]
        jobs = sorted({edge.job for edge in (*survey.into[iri], *survey.out_of[iri])})
        if namesakes := [survey.objects[other] for other in defined[survey.datasets[iri]["parts"][-1].casefold()]]:
            others = [f"{other.namespace}:" * (other.namespace != table.namespace) + other.name for other in namesakes]
            yield MISPLACED_TABLE.about(
                table, *others, others=abbreviated_list(others), jobs=abbreviated_list(jobs) or "its job"
            )
        else:
            yield UNBOUND_OBJECT.about(table, *jobs, by_jobs=f" by {abbreviated_list(jobs)}" if jobs else "")


@reports(DEFINED_TWICE)
def conflicting_views(survey: Survey) -> Iterator[Finding]:
    """Find views that files define differently. Outside migrations, every definition gives edges.

    Files that give a view the same edges do not conflict, such as a dump of the schema and the migrations behind it.
    """
    for iri in survey.datasets:
        files = survey.jobs.keys() & {use["job"] for use in survey.uses[iri] if use["type"] == "view"}
        jobs = sorted(survey.jobs[job].name for job in files if iri in survey.job_datasets[job].writes)
        if len(jobs) < 2:
            continue
        edges = defaultdict(set)
        for edge in survey.into[iri]:
            edges[edge.job].add((edge.source_id, edge.target_id, edge.kind, edge.source_field, edge.target_field))
        if any(edges[job] != edges[jobs[0]] for job in jobs):
            yield DEFINED_TWICE.about(survey.objects[iri], *jobs, count=len(jobs), jobs=abbreviated_list(jobs))
