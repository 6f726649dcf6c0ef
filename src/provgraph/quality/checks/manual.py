"""Checks manual links, terms and tags against what is parsed and observed now."""

from collections import defaultdict
from collections.abc import Iterator

from provgraph.lineage.manual_links import manual_edges
from provgraph.lineage.tags import markings
from provgraph.model.manual_links import MANUAL
from provgraph.model.names import abbreviated_list
from provgraph.model.quality import WARNING, Finding
from provgraph.model.results import full_name
from provgraph.quality.checks.kinds import FindingKind, reports
from provgraph.quality.checks.survey import Survey
from provgraph.records.terms import dataset_iri

STALE_LINK = FindingKind(
    "stale-link",
    WARNING,
    "Nothing but manual links names {gone}.",
    "Ask {owner} whether it was renamed or dropped; see {origin}.",
)
COVERED_LINK = FindingKind(
    "covered-link", WARNING, "The same edge now comes from {jobs}.", "It is no longer needed; see {origin}."
)
OWNERLESS_LINK = FindingKind(
    "ownerless-link",
    WARNING,
    "Its links have no owner.",
    "Give the sheet an Owner column, or use `provgraph link import --owner`.",
)
STALE_TERM = FindingKind(
    "stale-label",
    WARNING,
    'The term "{term}" defines it, but no job names it.',
    "If it was renamed, move the term with `provgraph term add` and `term remove --column`.",
)
STALE_TAG = FindingKind(
    "stale-label",
    WARNING,
    'It has the tag "{tag}", but no job names it.',
    "If it was renamed, tag the new name: the tag spreads no further. Then use `provgraph tag remove`.",
)


@reports(STALE_LINK, COVERED_LINK, OWNERLESS_LINK)
def link_problems(survey: Survey) -> Iterator[Finding]:
    """Find manual links that are out of date, no longer needed, or without an owner."""
    covering: defaultdict[tuple[str, str, str], set[str]] = defaultdict(set)  # the jobs that give each edge
    for parsed in (edge for edge in survey.edges if edge.basis != MANUAL):
        covering[parsed.source_id, parsed.target_id, parsed.kind].add(parsed.job)
    by_command = {state.name for state in survey.jobs.values() if state.reader == "link"}  # and not from a sheet
    ownerless = set()
    for edge in manual_edges(survey.snapshot):
        source, target = (full_name(dataset, column, False) for _, dataset, column in edge.ends(survey.objects))
        label, namespace, job = f"{source} -> {target}", edge.written[1][0], edge.job
        origin = f"`provgraph link withdraw {job}`" if job in by_command else f"the row: {edge.grounds.evidence}"
        ends = zip(edge.iris, (source, target), strict=True)
        if gone := " or ".join(name for iri, name in ends if _is_gone(survey, iri, job in by_command)):
            owner = edge.grounds.owner or "its owner"
            yield STALE_LINK.about_name(label, namespace, job, gone=gone, owner=owner, origin=origin)
        elif jobs := sorted(covering.get((edge.iris[0], edge.iris[1], edge.link.kind), ())):
            yield COVERED_LINK.about_name(label, namespace, job, jobs=abbreviated_list(jobs), origin=origin)
        if not edge.grounds.owner:
            ownerless.add(job)
    yield from map(OWNERLESS_LINK.about_name, sorted(ownerless))


def _is_gone(survey: Survey, iri: str, by_command: bool) -> bool:
    """Return whether an end of a link no longer exists.

    A sheet may name what is not loaded at all. Then only a definition can show that a column is gone.
    """
    if iri in survey.known:
        return False
    row = survey.datasets.get(dataset_iri(iri))
    return by_command or row is None or row["type"] in ("table", "view")


@reports(STALE_TERM, STALE_TAG)
def stale_labels(survey: Survey) -> Iterator[Finding]:
    """Find terms and tags on objects that no job names."""
    terms = {job: state.name.removeprefix("term:") for job, state in survey.jobs.items() if state.reader == "term"}
    for dataset in survey.datasets:
        for use in (use for use in survey.uses[dataset] if use["job"] in terms):
            for iri in (iri for iri in use["columns"] or [dataset] if iri not in survey.known):
                yield STALE_TERM.about(survey.objects[iri], term=terms[use["job"]])
    for marking in markings(survey.objects):
        if not survey.objects.has(marking.iri):
            yield STALE_TAG.about_name(marking.label, tag=marking.tag)
