"""Names that lead to no definition."""

from collections import defaultdict
from collections.abc import Iterator

from provgraph.lineage.namespaces import list_namespaces
from provgraph.lineage.unbound import unbound
from provgraph.model.names import some
from provgraph.model.quality import Finding, finding
from provgraph.quality.checks.survey import Survey


def unbound_names(survey: Survey) -> Iterator[Finding]:
    for one in unbound(survey.snapshot.index):
        if one.kind != "openlineage" or one.matches:  # else it is just a namespace that only events know
            likely = f" It may be {some(one.matches)}." if one.matches else ""
            message = f"No namespace claims this {one.kind}, so its tables join nothing outside it.{likely}"
            yield finding("unbound-connection", None, one.name, message, one.command, *one.jobs)
    for namespace in list_namespaces(survey.snapshot.index):
        for note in namespace.notes:
            advice = "Look at its database, schema and connections: `provgraph namespace list`."
            yield finding("misplaced-table", namespace.name, namespace.name, note, advice)
    defined: defaultdict[str, list[str]] = defaultdict(list)
    for iri in survey.tables():
        if survey.cards[iri]["type"] != "dataset":
            defined[survey.cards[iri]["parts"][-1].casefold()].append(iri)
    for iri in (iri for iri in survey.tables() if survey.cards[iri]["type"] == "dataset"):
        card = survey.cards[iri]
        jobs = sorted({edge.job for edge in (*survey.into[iri], *survey.out_of[iri])})
        if namesakes := defined[card["parts"][-1].casefold()]:
            others = [
                f"{survey.objects[other].namespace}:" * (survey.objects[other].namespace != card["namespace"])
                + survey.name(other)
                for other in namesakes
            ]
            message = f"It is not defined, but {some(others)} is."
            advice = f"If they are one table, mend the default schema or namespace of {some(jobs) or 'its job'}."
            yield survey.finding("misplaced-table", iri, message, advice, *others)
        else:
            message = f"It is named{f' by {some(jobs)}' if jobs else ''}, but nothing defines it."
            yield survey.finding("unbound-object", iri, message, "Harvest its database, or load its DDL.", *jobs)
