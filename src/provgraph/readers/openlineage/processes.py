"""The edges into one output: those that events state, those that their SQL adds, and what is left to infer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from provgraph.model.events import EDGES_FACET, Flow, Ref
from provgraph.model.lineage import DATA, Process, ProcessEdge, ProcessStep, either_effect, stands_apart
from provgraph.model.names import Name
from provgraph.readers.openlineage.names import Names
from provgraph.readers.openlineage.work import Work

OBSERVED = "observed"
DECLARED = "imported"  # the basis of what an event states without a run

_Key = tuple[Name, Name, str]


class Parsed(NamedTuple):
    """A query's processes, under the names of the datasets that events know."""

    processes: tuple[Process, ...] = ()
    problems: tuple[str, ...] = ()


def processes_into(ref: Ref, work: Work, basis: str, names: Names, parsed: Parsed) -> list[Process]:
    output, target = work.outputs[ref], names.of(ref)
    if output.change == "DROP":
        return []
    operation = output.change.lower() or "write"
    if output.facet == EDGES_FACET:
        by_basis: defaultdict[str, list[Flow]] = defaultdict(list)
        for flow in output.stated:
            by_basis[basis if flow.basis in ("", OBSERVED) else flow.basis].append(flow)
        return [_process(ref, flows, operation, own, names, {}) for own, flows in (by_basis or {basis: []}).items()]
    in_sql = [process for process in parsed.processes if target in process.targets]
    explained = {
        (link.source, link.target, link.kind): (link, process)
        for process in in_sql
        for link in process.links
        if link.target.whole() == target
    }
    flows = [*output.stated, *_inferred(ref, work, names, parsed)]
    stated = _process(ref, _with_datasets(ref, flows, names, explained), operation, basis, names, explained)
    known = {(link.source, link.target, link.kind) for link in stated.links}
    covered = {link.source.whole() for link in stated.links if link.kind == DATA and link.target.column is not None}
    rests = (_rest(process, target, known, covered) for process in in_sql)
    return [stated, *(process for process in rests if process.links or process.references)]


def _inferred(ref: Ref, work: Work, names: Names, parsed: Parsed) -> Iterator[Flow]:
    """An input feeds every output, unless something says where it goes."""
    output, target = work.outputs[ref], names.of(ref)
    if output.previous and output.previous != ref:
        yield Flow(output.previous, None, None, DATA, text="renamed")
    if work.explicit or output.facet == "lineage":
        return
    pairs = {(link.source.whole(), link.target.whole()) for process in parsed.processes for link in process.links}
    placed = {source for source, _ in pairs} if any(written == target for _, written in pairs) else set()
    if output.facet:
        placed |= {names.of(flow.source) for other in work.outputs.values() for flow in other.stated}
    for source in work.inputs:
        name = names.of(source)
        if name not in placed or (not output.facet and (name, target) in pairs):
            yield Flow(source, None, None, DATA)


def _with_datasets(
    ref: Ref, flows: Sequence[Flow], names: Names, explained: dict[_Key, tuple[ProcessEdge, Process]]
) -> Iterator[Flow]:
    """A dataset-level edge stands beside column edges. It is opaque where nothing tells of the columns."""
    mapped = {flow.source: None for flow in flows if flow.kind == DATA and flow.target_field is not None}
    told = {source.whole() for source, _, _ in explained} | {names.of(source) for source in mapped}
    told -= {
        link.source
        for link, _ in explained.values()
        if link.opaque and link.kind == DATA and not any(names.of(source) == link.source for source in mapped)
    }
    for flow in flows:
        alone = flow.source_field is None and flow.target_field is None and names.of(flow.source) not in told
        yield flow._replace(opaque=True) if alone else flow
    yield from (Flow(source, None, None, DATA) for source in mapped if source != ref)


def _process(
    ref: Ref,
    flows: Iterator[Flow] | list[Flow],
    operation: str,
    basis: str,
    names: Names,
    explained: dict[_Key, tuple[ProcessEdge, Process]],
) -> Process:
    grouped: defaultdict[tuple[_Key, bool, tuple[str, str]], list[Flow]] = defaultdict(list)
    for flow in flows:
        key = names.of(flow.source, flow.source_field), names.of(ref, flow.target_field), flow.kind
        grouped[key, stands_apart(basis, flow.opaque), (flow.source_path, flow.target_path)].append(flow)
    steps: dict[tuple[str, str, Name], int] = {}
    reads: defaultdict[int, dict[Name, None]] = defaultdict(dict)
    links = []
    for ((source, target, kind), _, paths), alike in grouped.items():
        said = [(flow.role, flow.text) for flow in alike if flow.text or flow.kind != DATA]
        said = said or ([("expression", "")] if target.column is not None else [])
        effect = reduce(either_effect, (flow.effect for flow in alike))
        if found := explained.get((source, target, kind)):  # the SQL knows what the event leaves unsaid
            link, process = found
            if not any(text for _, text in said):
                said = [process.steps[step][:2] for step in link.steps] or said
            effect = effect or (link.effect if _is_whole(link) else "")
        places = [
            steps.setdefault((role, text or _unworded(role, effect), target), len(steps))
            for role, text in dict.fromkeys(said)
        ]
        for place in places:
            reads[place][source] = None
        worded = tuple(place for place, (_, text) in zip(places, dict.fromkeys(said), strict=True) if text)
        opaque, assumed = any(flow.opaque for flow in alike), all(flow.assumed for flow in alike)
        links.append(ProcessEdge(source, target, kind, worded, opaque, effect, assumed, *paths))
    return Process(
        operation,
        1,
        (names.of(ref),),
        tuple(
            ProcessStep(role, text, 1, reads=tuple(reads[place]), writes=(target,))
            for (role, text, target), place in steps.items()
        ),
        tuple(links),
        basis=basis,
    )


def _is_whole(link: ProcessEdge) -> bool:
    """Return whether what it does to a value holds for its columns, and not only for fields of them."""
    return not (link.source_field or link.target_field)


def _unworded(role: str, effect: str) -> str:
    """What an explanation shows for a step whose text no event gives."""
    return f"<{role}>" if role != "expression" else f"<{effect or 'expression not stated'}>"


def _rest(process: Process, target: Name, known: set[_Key], covered: set[Name]) -> Process:
    """What a statement adds to the edges that are known."""
    links = tuple(
        link
        for link in process.links
        if link.target.whole() == target
        and (link.source, link.target, link.kind) not in known
        and not (link.opaque and link.kind == DATA and link.source in covered)
    )
    return process._replace(targets=(target,), links=links)
