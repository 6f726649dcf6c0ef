"""A quality check as text."""

from collections.abc import Iterator, Mapping
from itertools import groupby

from provgraph.exports.text.plain import printable, shortened
from provgraph.model.quality import CheckReport, Finding

_COVERED = {
    "statements": "of the statements that move data are traced in full",
    "datasets": "of the datasets that are filled have column lineage throughout",
    "columns": "of their columns have an edge; constants have none",
}


def as_text(report: CheckReport, most: int | None) -> str:
    """`most` findings of each kind are shown."""
    return "".join(printable(line) + "\n" for line in _lines(report, most))


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count) or "none"


def _lines(report: CheckReport, most: int | None) -> Iterator[str]:
    yield f"Files       {_counts(report.file_counts)}"
    yield f"Statements  {_counts(report.statement_counts)}"
    yield f"Graph       {_counts(report.graph_counts)}"
    shares = [f"{share:g}% {_COVERED[name]}" for name, share in report.coverage.items() if share is not None]
    yield from (f"{'' if number else 'Coverage':<12}{line}" for number, line in enumerate(shares))
    for kind, group in groupby(report.findings, lambda one: one.kind):
        own = list(group)
        yield from ("", f"{kind} ({len(own):,}, {own[0].severity})")
        yield from _findings(own[:most])
        yield from [f"  and {len(own[most:]):,} more; --all lists them"] if most and own[most:] else []
    if report.samples:
        yield from ("", f"Paths for {report.owner or 'an owner'} to review")
    for sample in report.samples:
        yield f"  {sample.objects[0]}"
        hops = zip(sample.objects[1:], sample.jobs, sample.expressions, sample.assumed, strict=True)
        for name, job, expression, assumed in hops:
            yield f"    -> {name}  [{job}{', assumed' * assumed}]" + (
                f"  {shortened(expression, 60)}" if expression else ""
            )
    yield from ("", report.caveat)
    yield from (f"Failed. {failure}" for failure in report.failures)
    yield from ["Passed."] * report.ok


def _findings(findings: list[Finding]) -> Iterator[str]:
    """Advice that holds for several in a row is given once."""
    for advice, group in groupby(findings, lambda one: one.advice):
        for one in group:
            namespace = f"{one.namespace}:" if one.namespace not in (None, "default") else ""
            yield f"  {namespace}{one.subject}: {one.message}"
        yield f"    > {advice}"
