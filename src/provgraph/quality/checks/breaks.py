"""Where lineage stops too early, and which link may be missing there."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from provgraph.model.lineage import DATA
from provgraph.model.manual_links import loose_key
from provgraph.model.names import some
from provgraph.model.quality import Finding
from provgraph.quality.checks.survey import Survey
from provgraph.records.terms import dataset_iri

MATCHED_SHARE = 0.7  # of the columns that nothing fills
MATCHED_LEAST = 2
FILLED_SHARE = 0.75  # of a schema's tables, from which an unfilled one stands out
_STAGING = {"stg", "stage", "staging", "staged", "tmp", "temp", "wrk", "interim", "intermediate"}


def breaks(survey: Survey, systems: Collection[str]) -> Iterator[Finding]:
    """`systems` names the namespaces, databases or schemas in which lineage is meant to start."""
    unfilled = {iri: columns for iri in survey.tables() if (columns := _unfilled(survey, iri)) is not None}
    starts = {name.casefold() for name in systems}
    stated = {iri for iri in survey.cards if starts & _places(survey, iri)}
    schemas = Counter((_schema(survey, iri), bool(survey.feeds(iri))) for iri in survey.tables())
    written = {iri for job in survey.job_datasets.values() for iri in job.writes}  # perhaps with constants alone
    lookalikes = _Lookalikes(survey)
    for iri in sorted(unfilled.keys() - stated, key=lambda iri: (not _is_staged(survey.name(iri)), iri)):
        columns = unfilled[iri]
        source, matched = lookalikes.best(iri, columns)
        filled, empty = (schemas[_schema(survey, iri), state] for state in (True, False))
        doubts = {
            "its name says that it is staged": _is_staged(survey.name(iri)),
            "another dataset looks like its source": source is not None,
            "it is in none of the space's source systems": bool(stated) and iri not in written,
            "most tables beside it are filled": filled >= max(3, FILLED_SHARE * (filled + empty))
            and iri not in written,
        }
        if doubt := next((text for text, holds in doubts.items() if holds), None):
            readers = sorted({edge.job for edge in survey.out_of[iri] if edge.kind == DATA})
            what = f"{len(columns)} of its columns" if survey.feeds(iri) else "it"
            message = f"Nothing fills {what}, though {doubt}. It is read by {some(readers, 2)}."
            advice = "Find the job that loads it. Load that job, or state what it does with `provgraph link`."
            yield survey.finding("break", iri, message, advice, *readers)
        if source is not None:
            message = f"{survey.name(source)} has {matched} of the {len(columns)} columns that nothing fills here."
            advice = f"provgraph link match {survey.typed(source)} {survey.typed(iri)} --preview"
            yield survey.finding("missing-link", iri, message, advice, survey.name(source))


def _is_staged(name: str) -> bool:
    return any(word.lower() in _STAGING for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))


def _places(survey: Survey, iri: str) -> set[str]:
    card = survey.cards[iri]
    return {name.casefold() for name in (card["namespace"], *card["parts"][:-1])}


def _schema(survey: Survey, iri: str) -> tuple[str, ...]:
    mention = survey.mentions[iri][0]
    return (mention["namespace"], *mention["key"][:-1])


def _unfilled(survey: Survey, iri: str) -> set[str] | None:
    """The columns that are read but not written, if they are most of those read. Setting some keys is no load."""
    incoming = survey.feeds(iri)
    read = {edge.source_id for edge in survey.out_of[iri] if edge.kind == DATA}
    if not read or any(edge.opaque for edge in incoming) or survey.cards[iri]["type"] == "view":
        return None
    columns = read - {iri} - {edge.target_id for edge in incoming}
    filled = {edge.target_id for edge in incoming} - {iri}
    mostly_empty = len(columns) * 2 > len(read - {iri}) and len(filled) * 2 < len(survey.cards[iri]["columns"])
    return columns if not incoming or mostly_empty else None


class _Lookalikes:
    """A likely source is written by some job, and either nothing reads it or it has the same name."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.proposed: defaultdict[str, set[str]] = defaultdict(set)  # so that two proposals make no cycle
        self.holders: defaultdict[str, set[str]] = defaultdict(set)
        for iri, card in survey.cards.items():
            if card["type"] not in ("report", "model") and survey.feeds(iri):
                for name in card["columns"].values():
                    self.holders[loose_key(name)].add(iri)

    def best(self, target: str, columns: set[str]) -> tuple[str | None, int]:
        survey = self.survey
        own = survey.cards[target]
        shared = Counter(iri for column in columns for iri in self.holders[loose_key(own["columns"][column])])
        # A few keys and times are shared by many a table, so it must also fit the columns that are not read.
        empty = own["columns"].keys() - {edge.target_id for edge in survey.feeds(target)}
        fitting = Counter(iri for column in empty for iri in self.holders[loose_key(own["columns"][column])])
        likely = {
            iri: count
            for iri, count in shared.items()
            if count >= max(MATCHED_LEAST, MATCHED_SHARE * len(columns))
            and count * 2 >= len(survey.cards[iri]["columns"])
            and fitting[iri] * 2 >= len(empty)
            and (not survey.out_of[iri] or loose_key(survey.cards[iri]["parts"][-1]) == loose_key(own["parts"][-1]))
        }
        after = self._downstream(target) if likely else set()
        ranked = sorted(likely.keys() - after, key=lambda iri: (-likely[iri], len(survey.cards[iri]["columns"]), iri))
        if not ranked:
            return None, 0
        self.proposed[ranked[0]].add(target)
        return ranked[0], likely[ranked[0]]

    def _downstream(self, start: str) -> set[str]:
        reached, pending = {start}, [start]
        while pending:
            iri = pending.pop()
            new = {*(dataset_iri(edge.target_id) for edge in self.survey.out_of[iri]), *self.proposed[iri]} - reached
            reached |= new
            pending += new
        return reached


def blind_spots(survey: Survey) -> Iterator[Finding]:
    for iri, card in survey.cards.items():
        opaque = [edge for edge in survey.feeds(iri) if edge.opaque]
        if card["columns"]:  # a file has no definition that could be loaded
            opaque = [edge for edge in opaque if survey.objects.cards[edge.source_id]["type"] != "file"]
        if opaque and card["type"] not in ("file", "entity"):
            jobs, sources = sorted({e.job for e in opaque}), sorted({e.source_dataset for e in opaque})
            partly = any(edge.source_column is not None and edge.job in jobs for edge in survey.feeds(iri))
            doubt = "some column paths are assumed or not known" if partly else "it is not known from which columns"
            message = f"{some(jobs, 2)} fills it from {some(sources)}, but {doubt}."
            advice = "Load the DDL of both sides, or see what `provgraph report` says of that job."
            yield survey.finding("no-column-paths", iri, message, advice, *jobs)
        if card["type"] == "report" and not _reaches_data(survey, iri):
            advice = "Look at its data source: is the connection bound, and the query behind it traced?"
            yield survey.finding("report-without-upstream", iri, "No table or file feeds this report.", advice)


def _reaches_data(survey: Survey, report: str) -> bool:
    reached, pending = {report}, [report]
    while pending:
        new = {dataset_iri(edge.source_id) for edge in survey.into[pending.pop()]} - reached
        if any(survey.objects.cards[iri]["type"] not in ("report", "model") for iri in new):
            return True
        reached |= new
        pending += new
    return False
