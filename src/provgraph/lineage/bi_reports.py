"""The reports that an impact reaches."""

from collections import defaultdict
from dataclasses import replace

from provgraph.lineage.objects import Objects
from provgraph.model.results import Node, ReachedReport, TraceData
from provgraph.records.terms import dataset_iri


def _in_reports(objects: Objects, nodes: list[Node]) -> dict[str, list[Node]]:
    found = defaultdict(list)
    reports = {iri for iri, card in objects.cards.items() if card["type"] == "report"}
    for node in nodes if reports else ():
        if node.depth and (dataset := dataset_iri(node.id)) in reports:
            found[dataset].append(node)
    return found


def reached_reports(objects: Objects, nodes: list[Node]) -> list[ReachedReport]:
    found = [
        ReachedReport(
            id=iri,
            namespace=own[0].namespace,
            report=own[0].dataset,
            fields=sorted(node.column for node in own if node.column is not None),
            via="data" if any(node.via == "data" for node in own) else "control",
            depth=min(node.depth for node in own),
            dataset_level=all(node.dataset_level for node in own),
            assumed=all(node.assumed for node in own),
        )
        for iri, own in _in_reports(objects, nodes).items()
    ]
    return sorted(found, key=lambda report: (report.report, report.namespace, report.id))


def towards_reports(objects: Objects, trace: TraceData) -> TraceData:
    """Only what lies on a way to a report."""
    before = defaultdict(list)
    for start, end in (*((edge.source_id, edge.target_id) for edge in trace.edges), *trace._hops):
        before[end].append(start)
    pending = [node.id for own in _in_reports(objects, trace.nodes).values() for node in own]
    kept = set(pending)
    while pending:
        new = set(before[pending.pop()]) - kept
        kept |= new
        pending += new
    return replace(
        trace,
        nodes=[trace.nodes[0], *(node for node in trace.nodes[1:] if node.id in kept)],
        edges=[edge for edge in trace.edges if edge.target_id in kept],
        references=[],
        stops=[stop for stop in trace.stops if stop.id in kept],
        _hops=[hop for hop in trace._hops if hop[1] in kept],
    )
