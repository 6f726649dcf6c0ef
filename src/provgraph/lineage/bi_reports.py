"""The BI reports that an impact reaches."""

from collections import defaultdict
from dataclasses import replace

from provgraph.lineage.objects import Objects
from provgraph.model.results import Node, ReachedReport, TraceData
from provgraph.records.terms import dataset_iri


def _in_reports(objects: Objects, nodes: list[Node]) -> dict[str, list[Node]]:
    by_report = defaultdict(list)
    reports = {iri for iri, row in objects.datasets.items() if row["type"] == "report"}
    for node in nodes if reports else ():
        if node.depth and (dataset := dataset_iri(node.id)) in reports:
            by_report[dataset].append(node)
    return by_report


def reached_reports(objects: Objects, nodes: list[Node]) -> list[ReachedReport]:
    """Return the reports among a trace's nodes, each with the fields that were reached."""
    reports = [
        ReachedReport(
            id=iri,
            namespace=members[0].namespace,
            report=members[0].dataset,
            fields=sorted(node.column for node in members if node.column is not None),
            via="data" if any(node.via == "data" for node in members) else "control",
            depth=min(node.depth for node in members),
            dataset_level=all(node.dataset_level for node in members),
            assumed=all(node.assumed for node in members),
        )
        for iri, members in _in_reports(objects, nodes).items()
    ]
    return sorted(reports, key=lambda report: (report.report, report.namespace, report.id))


def paths_to_reports(objects: Objects, trace: TraceData) -> TraceData:
    """Return a trace with only the nodes and edges that lie on a path to a report."""
    sources = defaultdict(list)
    for start, end in (*((edge.source_id, edge.target_id) for edge in trace.edges), *trace._hops):
        sources[end].append(start)
    pending = [node.id for members in _in_reports(objects, trace.nodes).values() for node in members]
    kept = set(pending)
    while pending:
        new = set(sources[pending.pop()]) - kept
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
