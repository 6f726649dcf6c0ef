"""A revision's parse report as PROV statements, and back. `ontologies/reports.ttl` explains the terms."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from typing import Any

from provgraph.model.lineage import Call, Problem, Reading, Rewrite, StatementReport
from provgraph.model.prov import PG, Statement
from provgraph.records.attributes import (
    Values,
    attributes_for,
    compact_json,
    entity,
)
from provgraph.records.terms import Iri, mint


def pack_statements(reports: Sequence[StatementReport]) -> str:
    """Pack the reports into one JSON literal of a few bytes each, as a script may have 100,000 statements."""
    kinds: dict[tuple[object, ...], int] = {}
    positions = [kinds.setdefault(report[1:], len(kinds)) for report in reports]
    return compact_json({"kinds": list(kinds), "kind": positions, "line": [r.line for r in reports]}) if reports else ""


def unpack_statements(packed: str) -> tuple[StatementReport, ...]:
    if not packed:
        return ()
    table = json.loads(packed)
    pairs = zip(table["line"], table["kind"], strict=True)
    return tuple(StatementReport(line, *table["kinds"][kind]) for line, kind in pairs)


def report_parts(reading: Reading, job: str) -> Iterator[tuple[str, Statement]]:
    """Yield a reading's problems, calls and rewrites, each with the property that leads to it from the revision."""

    def part(identifier: Iri, rdf_class: str, **values: Any) -> tuple[str, Statement]:
        return f"{PG}has{rdf_class}", entity(identifier, attributes_for(rdf_class, **values))

    for problem in reading.problems:
        yield part(
            mint("x", job, astuple(problem)),
            "Problem",
            line=problem.line,
            message=problem.message,
            fragment=problem.fragment,
            status=problem.status,
        )
    for call in reading.calls:
        yield part(mint("k", job, call), "Call", caller=call.caller, callee=call.callee, line=call.line)
    for rewrite in reading.rewrites:
        yield part(mint("w", job, rewrite), "Rewrite", request=rewrite.request, reply=rewrite.text)


def report_fields(revision: Values, by_class: Mapping[str, Sequence[Values]]) -> dict[str, Any]:
    """Read back the fields of a `Reading` that this module wrote."""

    def rows(rdf_class: str, *names: str) -> Iterator[Iterator[Any]]:
        return (map(values.first, names) for values in by_class[rdf_class])

    return {
        "problems": tuple(Problem(*row) for row in rows("Problem", "line", "message", "fragment", "status")),
        "calls": tuple(Call(*row) for row in rows("Call", "caller", "callee", "line")),
        "rewrites": tuple(Rewrite(*row) for row in rows("Rewrite", "request", "reply")),
        "statements": unpack_statements(revision.first("statementReports")),
        "notes": tuple(revision["note"]),
    }
