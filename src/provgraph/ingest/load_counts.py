"""Counts what was found in a file, for the last lines of a load."""

from collections.abc import Callable

from provgraph.model.lineage import Reading
from provgraph.model.load_report import Findings
from provgraph.model.names import Name

_UNREAD = ("syntax-error", "other-error")


def findings_in(reading: Reading, is_defined: Callable[[Name], bool]) -> Findings:
    """An edge is certain if any statement of the file gives it so."""
    links = [link for process in reading.processes for link in process.links if link.source.column]
    edges, certain = {link[:3] for link in links}, {link[:3] for link in links if not link.assumed}
    outputs = set(reading.outputs())
    written = [dataset for dataset in reading.datasets if dataset.name in outputs]
    lacking = "".join(f" {problem.message}" for problem in reading.problems if "DDL" in problem.message)
    undefined = [
        dataset.label
        for dataset in (reading.datasets if lacking else ())
        if dataset.name.dataset[0] and not is_defined(dataset.name)
        if any(f" {dataset.label}{end}" in lacking for end in " .,")
    ]
    statements = [statement for statement in reading.statements if statement.moves_data or statement.status in _UNREAD]
    unread = sum(statement.status in _UNREAD for statement in statements)
    return Findings(
        writes=["".join(one.name.dataset[2:]) if one.type == "result" else one.label for one in written],
        column_edges=len(edges),
        assumed_edges=len(edges) - len(certain),
        statements=len(statements) or int(not reading.usable),
        unread_statements=unread or int(not reading.usable),
        undefined=undefined,
        is_unnamed_query=[dataset.type for dataset in written] == ["result"],
    )
