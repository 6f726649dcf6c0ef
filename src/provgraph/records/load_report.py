"""How a revision's statements fared, as PROV, and back. `ontologies/reports.ttl` explains the terms."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from typing import Any

from provgraph.model.lineage import Call, Problem, Reading, Rewrite, StatementReport
from provgraph.records.attributes import Values, compact_json, described
from provgraph.records.statements import Statement
from provgraph.records.terms import PG, Iri, mint


def pack_statements(reports: Sequence[StatementReport]) -> str:
    """One literal of a few bytes a statement, as a script may have a hundred thousand."""
    kinds: dict[tuple[object, ...], int] = {}
    places = [kinds.setdefault(report[1:], len(kinds)) for report in reports]
    return compact_json({"kinds": list(kinds), "kind": places, "line": [r.line for r in reports]}) if reports else ""


def unpack_statements(packed: str) -> tuple[StatementReport, ...]:
    if not packed:
        return ()
    table = json.loads(packed)
    pairs = zip(table["line"], table["kind"], strict=True)
    return tuple(StatementReport(line, *table["kinds"][kind]) for line, kind in pairs)


def report_parts(reading: Reading, job: str) -> Iterator[tuple[str, Statement]]:
    """Its problems, calls and rewrites, each with the property that leads to it from the revision."""

    def entity(identifier: Iri, rdf_class: str, **values: Any) -> tuple[str, Statement]:
        return f"{PG}has{rdf_class}", Statement("entity", identifier, (), described(rdf_class, **values))

    for one in reading.problems:
        identifier = mint("x", job, astuple(one))
        yield entity(
            identifier, "Problem", line=one.line, message=one.message, fragment=one.fragment, status=one.status
        )
    for call in reading.calls:
        yield entity(mint("k", job, call), "Call", caller=call.caller, callee=call.callee, line=call.line)
    for rewrite in reading.rewrites:
        yield entity(mint("w", job, rewrite), "Rewrite", request=rewrite.request, reply=rewrite.text)


def report_fields(revision: Values, by_class: Mapping[str, Sequence[Values]]) -> dict[str, Any]:
    """The fields of a `Reading` that this module wrote."""
    return {
        "problems": tuple(
            Problem(one.one("line"), one.one("message"), one.one("fragment"), one.one("status"))
            for one in by_class["Problem"]
        ),
        "calls": tuple(Call(one.one("caller"), one.one("callee"), one.one("line")) for one in by_class["Call"]),
        "rewrites": tuple(Rewrite(one.one("request"), one.one("reply")) for one in by_class["Rewrite"]),
        "statements": unpack_statements(revision.one("statementReports")),
        "notes": tuple(revision["note"]),
    }
