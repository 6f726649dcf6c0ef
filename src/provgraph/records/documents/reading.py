"""A pipeline's events, from the statements of their records."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from provgraph.model.pipeline_events import (
    Datum,
    Ending,
    Execution,
    Json,
    Match,
    Milestone,
    Property,
    Removal,
    RunEvent,
    StepRun,
    Version,
    Write,
)
from provgraph.records.attributes import Values
from provgraph.records.statements import Statement, Typed
from provgraph.records.terms import ATTRIBUTE, PG


def event_from(kind: str, identifier: str, time: str, statements: Sequence[Statement]) -> RunEvent:
    """`kind`, `identifier` and `time` are the record's own."""
    by_class: defaultdict[str, list[Values]] = defaultdict(list)
    for values in map(Values, statements):
        for rdf_class in (values.statement.kind, *values["type"]):
            by_class[rdf_class.removeprefix(PG)].append(values)
    (job,) = by_class["Execution"]
    execution = Execution(job.statement.id, job.one("label"), by_class["User"][0].one("label"), _argument(job, 0))
    step = next(map(_step, by_class["StepRun"]), None)
    versions = {
        one.statement.id: Version(
            one.one("namespace"), one.one("label"), int(one.one("number") or 0), not one["number"]
        )
        for one in (*by_class["DocumentVersion"], *by_class["IngestedFile"])
    }
    if kind == "write":
        return _write(execution, step, time, identifier, versions, by_class)
    if kind == "removal" and step:
        version = versions[_argument(by_class["wasInvalidatedBy"][0], 0)]
        return Removal(execution, step, time, identifier, version, bool(by_class["Archiving"]))
    if kind == "match" and step:
        (match,) = by_class["Match"]
        rules = tuple((rule.one("label"), _score(rule)) for rule in by_class["MatchRule"])
        matched = tuple(versions[iri] for iri in match["matched"])
        return Match(execution, step, time, identifier, matched, _score(match), rules, match.one("action", None))
    ended = next((one for one in by_class["activity"] if one["status"]), None)
    summary = tuple(count for one in by_class["MasteringSummary"] for count in _counts(one))
    ending = Ending(ended.one("status"), tuple(ended["error"]), _counts(ended), summary) if ended is not None else None
    return Milestone(execution, step, time, ending)


def _argument(values: Values, position: int) -> str:
    return str(values.statement.arguments[position])


def _step(one: Values) -> StepRun:
    details = (one.one(name) for name in ("number", "label", "stepType", "granularity"))
    position, name, kind, granularity = details
    return StepRun(one.statement.id, position, name, kind, granularity, _argument(one, 0))


def _counts(one: Values) -> tuple[tuple[str, int], ...]:
    return tuple((name.removesuffix("Count"), found[0]) for name, found in one.items() if name.endswith("Count"))


def _score(one: Values) -> float | None:
    return float(one.one("score").text) if one["score"] else None


def _datum(value: Any) -> Datum:
    if isinstance(value, Typed):
        return value.text == "true" if value.datatype == "boolean" else float(value.text)
    datum: Datum = value
    return datum


def _write(
    execution: Execution,
    step: StepRun | None,
    time: str,
    iri: str,
    versions: dict[str, Version],
    by_class: defaultdict[str, list[Values]],
) -> Write:
    derivations = defaultdict(list)
    for one in by_class["wasDerivedFrom"]:
        derivations[_argument(one, 0)].append(one)
    positions = {_argument(one, 1): position for position, one in enumerate(derivations[iri])}
    owners = {one.statement.id: one.one("propertyOf") for one in by_class["Property"]}
    properties = [
        Property(
            one.one("label"),
            tuple((positions[owners[_argument(d, 1)]], d.one("path")) for d in derivations[one.statement.id])
            or (() if PG + "Constant" in one["type"] else None),
            one.one("rule", None),
            Json(one.one("jsonValue")) if one["jsonValue"] else _datum(one.one("value", None)),
            tuple(
                (re.sub(r"_u([0-9A-F]+)_", lambda match: chr(int(match[1], 16)), name[len(ATTRIBUTE) :]), _datum(value))
                for name, value in one.statement.attributes
                if name.startswith(ATTRIBUTE)
            ),
        )
        for one in by_class["Property"]
        if one["label"]
    ]
    sources = tuple(versions[source] for source in positions)
    return Write(execution, step, time, versions[iri], sources, bool(by_class["Merge"]), tuple(properties))
