"""What people have stated, held against what is parsed and observed now."""

from collections import defaultdict
from collections.abc import Iterator

from provgraph.lineage.manual_links import manual_edges
from provgraph.lineage.tags import markings
from provgraph.model.manual_links import MANUAL
from provgraph.model.names import some
from provgraph.model.quality import Finding, finding
from provgraph.model.results import full_name
from provgraph.quality.checks.survey import Survey
from provgraph.records.terms import dataset_iri


def stated(survey: Survey) -> Iterator[Finding]:
    covering: defaultdict[tuple[str, str, str], set[str]] = defaultdict(set)
    for one in (one for one in survey.edges if one.basis != MANUAL):
        covering[one.source_id, one.target_id, one.kind].add(one.job)
    by_hand = {state.name for state in survey.states.values() if state.reader == "link"}
    ownerless = set()
    for edge in manual_edges(survey.snapshot):
        source, target = (full_name(dataset, column, False) for _, dataset, column in edge.ends(survey.objects))
        label, namespace = f"{source} -> {target}", edge.written[1][0]
        mend = f"`provgraph link withdraw {edge.job}`" if edge.job in by_hand else f"the row: {edge.grounds.evidence}"
        ends = zip(edge.iris, (source, target), strict=True)
        if gone := [name for iri, name in ends if _gone(survey, iri, edge.job in by_hand)]:
            message = f"Nothing but manual links names {' or '.join(gone)}."
            advice = f"Ask {edge.grounds.owner or 'its owner'} whether it was renamed or dropped; see {mend}."
            yield finding("stale-link", namespace, label, message, advice, edge.job)
        elif jobs := sorted(covering.get((edge.iris[0], edge.iris[1], edge.link.kind), ())):
            message = f"The same edge now comes from {some(jobs)}."
            yield finding("covered-link", namespace, label, message, f"It is no longer needed; see {mend}.", edge.job)
        if not edge.grounds.owner:
            ownerless.add(edge.job)
    for job in sorted(ownerless):
        advice = "Give the sheet an Owner column, or use `provgraph link import --owner`."
        yield finding("ownerless-link", None, job, "Nobody answers for its links.", advice)
    yield from _labels(survey)


def _gone(survey: Survey, iri: str, by_hand: bool) -> bool:
    """A sheet may name what is not loaded at all. Then only a definition can show that a column is gone."""
    if iri in survey.known:
        return False
    card = survey.cards.get(dataset_iri(iri))
    return by_hand or card is None or card["type"] in ("table", "view")


def _labels(survey: Survey) -> Iterator[Finding]:
    terms = {job: state.name for job, state in survey.states.items() if state.reader == "term"}
    for iri in survey.cards:
        for mention in (one for one in survey.mentions[iri] if one["job"] in terms):
            for own in (own for own in mention["columns"] or [iri] if own not in survey.known):
                term = terms[mention["job"]].removeprefix("term:")
                advice = "If it was renamed, move the term with `provgraph term add` and `term remove --column`."
                yield survey.finding("stale-label", own, f'The term "{term}" defines it, but no job names it.', advice)
    for one in markings(survey.objects):
        if not survey.objects.has(one.iri):
            advice = "If it was renamed, tag the new name: the tag spreads no further. Then use `provgraph tag remove`."
            yield finding("stale-label", None, one.label, f'It has the tag "{one.tag}", but no job names it.', advice)
