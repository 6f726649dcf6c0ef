"""The lookups: `lineage`, `impact`, `path`, `explain`, `search` and `edges`. Keep this module's imports light."""

from contextlib import closing
from typing import Any

import click

from provgraph.api import trace as trace_api
from provgraph.api.base import is_server, store_at
from provgraph.api.lineage import CONTROL_KINDS, CONTROL_MODES, FLOWS, LineageMethods
from provgraph.cli.common import (
    command,
    emit,
    emit_list,
    format_option,
    global_option,
    invocation,
    namespace_option,
    open_space,
    say,
    with_options,
)
from provgraph.exports.text import explain as explanations
from provgraph.exports.text import plain, unread
from provgraph.exports.text.branches import where
from provgraph.model.field_paths import with_field
from provgraph.model.results import ASSUMED, Edge, Found, ReachedReport, full_name

_MODES = click.Choice(CONTROL_MODES, case_sensitive=False)
_certain_option = click.option("--certain", is_flag=True, help="Leave out assumed edges.")
_view_options = with_options(
    click.option(
        "--as-of",
        metavar="TIME",
        help="Use the lineage of a past time: 2026-03-01 (end of day) or 2026-03-01T14:30+02:00. Default zone: UTC.",
    ),
    click.option("--spaces", metavar="A,B", multiple=True, help="Combine these spaces."),
)
_trace_options = with_options(
    click.argument("name"),
    click.option(
        "--control",
        type=_MODES,
        default="none",
        help="Which filters, joins and conditions to follow: none (default), limited to NAME's own, or complete.",
    ),
    click.option(
        "--control-kind",
        type=click.Choice(CONTROL_KINDS, case_sensitive=False),
        help="Follow only this kind of control.",
    ),
    click.option("--depth", type=click.IntRange(min=0), metavar="N", help="Follow at most N edges in a row."),
    click.option(
        "--flow",
        type=click.Choice(FLOWS, case_sensitive=False),
        default=FLOWS[0],
        help="Follow data (default), or the semantic edges of glossary terms.",
    ),
    _certain_option,
    _view_options,
    namespace_option,
    format_option(*trace_api.FORMATS),
)


def _open_spaces(options: dict[str, Any]) -> LineageMethods:
    """Open the space to look in, and turn `options["spaces"]` into a list. --space adds one to --spaces."""
    names = [name.strip() for given in options["spaces"] for name in given.split(",") if name.strip()]
    options["spaces"] = names or None
    space = global_option("space") or next(iter(names), None)
    if is_server(global_option("store")):
        return open_space(space)
    # Importing the other parts of `Space` would take longer than most lookups do.
    return LineageMethods(click.get_current_context().with_resource(closing(store_at(global_option("store"), space))))


def _show(trace: trace_api.Trace, format: str) -> None:
    emit(
        trace_api.TEXT_FORMATS[format](trace, invocation())
        if format in trace_api.TEXT_FORMATS
        else trace.render(format)
    )
    if format == "csv" and trace.truncated:
        say("The trace is cut short by --depth.")
    if format == "csv" and any(stop.reason == ASSUMED for stop in trace.stops):
        say("The trace continues over assumed edges, which are left out.")
    if format == "csv":
        _say_unread(trace)


def _say_unread(trace: trace_api.Trace) -> None:
    """Warn of unread files on standard error, for the formats that have no place for the warning."""
    for line in unread.in_lines(trace.unread_files):
        say(line)


@command()
@_trace_options
def lineage(name: str, format: str, **options: Any) -> None:
    """Show where a table, a column or a field comes from.

    NAME is any unambiguous ending of a dotted name, a document's URI, or an IRI.

    \b
    Example:
      provgraph lineage fact_revenue.amount_eur --control limited
      provgraph lineage fact_revenue --format summary
    """
    _show(_open_spaces(options).lineage(name, **options), format)


@command()
@_trace_options
@click.option("--reports", is_flag=True, help="List only the affected BI reports. Diagrams show the paths to them.")
def impact(name: str, format: str, **options: Any) -> None:
    """Show what a change to a table or a column affects.

    \b
    Example:
      provgraph impact accounting.customer.name --control complete
    """
    trace = _open_spaces(options).impact(name, **options)
    if not options["reports"] or format not in ("tree", "json", "csv"):
        _show(trace, format)
        return
    shown = ["report", "fields", "via", "namespace"]
    shown += [mark for mark in ("dataset_level", "assumed") if any(getattr(report, mark) for report in trace.reports)]
    emit_list(trace.reports, ReachedReport, format, shown, "No report is affected.")
    _say_unread(trace)
    if trace.truncated:
        say("The trace is cut short by --depth.")
    if trace.control != "complete" and trace.flow == FLOWS[0]:
        say("Add --control complete for the reports that are affected through filters and conditions.")


@command()
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
@click.option("--control", type=_MODES, help="The edges to follow. Default: data if possible, otherwise control too.")
@_certain_option
@_view_options
@namespace_option
@format_option(*trace_api.FORMATS)
def path(source: str, target: str, format: str, **options: Any) -> None:
    """Show a shortest path between two objects, in either direction.

    \b
    Example:
      provgraph path accounting.customer.name fact_revenue.amount_eur
    """
    trace = _open_spaces(options).path(source, target, **options)
    if trace.edges or format not in trace_api.TEXT_FORMATS:
        _show(trace, format)
    else:
        message = f"No {'certain ' * trace.certain}path connects {source} and {target}, in either direction."
        emit("\n".join([plain.printable(message), *unread.in_lines(trace.unread_files), ""]))


@command()
@click.argument("name")
@_view_options
@namespace_option
@format_option("text", "json")
def explain(name: str, format: str, **options: Any) -> None:
    """Show the statements, expressions and filters behind an object.

    \b
    Example:
      provgraph explain fact_revenue.amount_eur
    """
    explanation = _open_spaces(options).explain(name, **options)
    emit(plain.as_json(explanation) if format == "json" else explanations.as_text(explanation))


@command()
@_certain_option
@_view_options
@format_option("table", "json", "csv")
def edges(format: str, **options: Any) -> None:
    """List every edge in the space.

    \b
    Example:
      provgraph edges --format csv
    """
    all_edges = _open_spaces(options).edges(**options)
    if format != "table" or not all_edges:
        emit_list(all_edges, Edge, format, (), "The space has no edges.")
        return
    several = len({space for edge in all_edges for space in (edge.source_namespace, edge.target_namespace)}) > 1

    def named(namespace: str, dataset: str, column: str | None, version: int | None, field: str | None) -> str:
        owner = f"{namespace}:" * several + dataset + (f"@{version}" if version else "")
        return with_field(full_name(owner, column, version is not None), field)

    rows = (
        [
            named(
                edge.source_namespace, edge.source_dataset, edge.source_column, edge.source_version, edge.source_field
            ),
            named(
                edge.target_namespace, edge.target_dataset, edge.target_column, edge.target_version, edge.target_field
            ),
            edge.kind,
            where(edge),
            plain.shortened(edge.expression or "", 60),
        ]
        for edge in all_edges
    )
    emit(plain.as_table(["source", "target", "kind", "where", "expression"], rows))


@command()
@click.argument("text")
@_view_options
@namespace_option
@format_option("table", "json", "csv")
def search(text: str, format: str, **options: Any) -> None:
    """Find the tables and columns whose names contain all the words.

    \b
    Example:
      provgraph search "customer name"
    """
    matches = _open_spaces(options).search(text, **options)
    shown = ["name", "type", "namespace"]
    remarks = [name for name in ("tags", "owners", "description") if any(getattr(match, name) for match in matches)]
    if format == "table" and remarks:
        rows = (
            [*row[: len(shown)], *(plain.shortened(str(text or ""), 60) for text in row[len(shown) :])]
            for row in plain.rows_of(matches, shown + remarks)
        )
        emit(plain.as_table(shown + remarks, rows))
    else:
        emit_list(matches, Found, format, shown, f'No name contains "{text}".')
