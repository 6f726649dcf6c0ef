"""Runs every check, and holds the result against the thresholds."""

from collections import Counter
from collections.abc import Iterator, Mapping

from provgraph.lineage.parse_report import parse_report
from provgraph.lineage.tasks import stored_profile
from provgraph.model.errors import UsageError, require_choice
from provgraph.model.load_report import ParseReport
from provgraph.model.quality import FINDING_KINDS, WARNING, CheckReport
from provgraph.quality.checks import binding, breaks, cycles, definitions, imports, manual, usage
from provgraph.quality.checks.sampling import sample_paths
from provgraph.quality.checks.survey import Survey
from provgraph.storage.store import Snapshot

COVERAGES = ("statements", "datasets", "columns")


def check(
    snapshot: Snapshot, most: Mapping[str, int], least: Mapping[str, float], samples: int, seed: int | None
) -> CheckReport:
    _check_thresholds(most, least, samples)
    survey, parsed, profile = Survey(snapshot), parse_report(snapshot, None), stored_profile(snapshot.index)
    findings = [
        *imports.parse_problems(parsed),
        *imports.task_findings(survey),
        *binding.unbound_names(survey),
        *breaks.breaks(survey, profile.get("systems", ())),
        *breaks.blind_spots(survey),
        *cycles.cycles(survey),
        *definitions.defined_twice(survey),
        *manual.stated(survey),
        *imports.runs(survey),
        *usage.unused(survey),
    ]
    order = list(FINDING_KINDS)
    findings.sort(key=lambda one: (order.index(one.kind), one.namespace or "", one.subject))
    counts = dict.fromkeys(FINDING_KINDS, 0) | Counter(one.kind for one in findings)
    coverage = _coverage(survey, parsed)
    failures = list(_failures(counts, coverage, most if most or least else {WARNING: 0}, least))
    graph = {"datasets": len(survey.cards), "columns": sum(len(card["columns"]) for card in survey.cards.values())}
    bases = Counter(f"{edge.basis}_edges" for edge in survey.all_edges)
    bases.update("assumed_edges" for edge in survey.all_edges if edge.assumed)
    return CheckReport(
        ok=not failures,
        failures=failures,
        file_counts=parsed.file_counts,
        statement_counts=parsed.statement_counts,
        graph_counts=graph | {"edges": len(survey.all_edges)} | dict(sorted(bases.items())),
        coverage=coverage,
        finding_counts=counts,
        findings=findings,
        samples=sample_paths(survey, samples, snapshot.head.chain if seed is None else str(seed)),
        owner=profile.get("owner"),
    )


def _check_thresholds(most: Mapping[str, int], least: Mapping[str, float], samples: int) -> None:
    for kind in most:
        require_choice("kind of finding", kind, [WARNING, *FINDING_KINDS])
    for name, number in {**most, "samples": samples}.items():
        if not isinstance(number, int) or number < 0:
            raise UsageError(f"The number for {name} must be whole, and not negative. It is {number!r}.")
    for name, percent in least.items():
        require_choice("kind of coverage", name, COVERAGES)
        if not isinstance(percent, int | float) or not 0 <= percent <= 100:
            raise UsageError(f"A coverage is a percentage from 0 to 100. That for {name} is {percent!r}.")


def _coverage(survey: Survey, parsed: ParseReport) -> dict[str, float | None]:
    statements = [one.status == "success" for file in parsed.files for one in file.statements if one.moves_data]
    written = [iri for iri, card in survey.cards.items() if card["type"] != "file" and survey.feeds(iri)]
    reached = {edge.target_id for edge in survey.edges}
    shares = (
        statements,
        [not any(edge.opaque for edge in survey.feeds(iri)) for iri in written],
        [column in reached for iri in written for column in survey.cards[iri]["columns"]],
    )
    # Rounded down, so that 100 means all.
    return {
        name: sum(own) * 1000 // len(own) / 10 if own else None for name, own in zip(COVERAGES, shares, strict=True)
    }


def _failures(
    counts: dict[str, int], coverage: dict[str, float | None], most: Mapping[str, int], least: Mapping[str, float]
) -> Iterator[str]:
    """A kind with a threshold of its own does not count among the warnings."""
    warnings = sum(count for kind, count in counts.items() if FINDING_KINDS[kind] == WARNING and kind not in most)
    for kind, limit in most.items():
        if (count := warnings if kind == WARNING else counts[kind]) > limit:
            yield f"{kind}: {count:,} found, and {limit:,} allowed."
    for name, percent in least.items():
        if (coverage[name] or 0) < percent:
            found = "there are none" if coverage[name] is None else f"it is {coverage[name]}%"
            yield f"Coverage of {name}: {percent:g}% is wanted, and {found}."
