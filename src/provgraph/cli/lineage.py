"""`lineage`, `impact`, `path`, `explain`, `history`, `edges` and `search`."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import click

from provgraph.api import trace as trace_api
from provgraph.api.base import is_server, store_at
from provgraph.api.lineage import CONTROL_KINDS, CONTROL_MODES, FLOWS, LineageMethods
from provgraph.cli.common import (
    chosen,
    command,
    emit,
    emit_list,
    format_option,
    invocation,
    namespace_option,
    opened,
    say,
)
from provgraph.exports.text import explain as explanations
from provgraph.exports.text import plain, unread
from provgraph.exports.text.branches import where
from provgraph.model.field_paths import with_field
from provgraph.model.results import ASSUMED, Change, Edge, Found, ReachedReport, full_name

_MODES = click.Choice(CONTROL_MODES, case_sensitive=False)
_certain_option = click.option("--certain", is_flag=True, help="Leave out assumed edges.")


def _view_options(function: Callable[..., None]) -> Callable[..., None]:
    as_of = "As it was then: 2026-03-01 (the end of that day) or 2026-03-01T14:30+02:00. Default zone: UTC."
    function = click.option("--spaces", metavar="A,B", multiple=True, help="Span these spaces.")(function)
    return click.option("--as-of", metavar="TIME", help=as_of)(function)


def _opened(options: dict[str, Any]) -> LineageMethods:
    """--spaces names all of the spaces, unless --space adds one. In `options` it becomes a list."""
    names = [name.strip() for given in options["spaces"] for name in given.split(",") if name.strip()]
    options["spaces"] = names or None
    space = chosen("space") or next(iter(names), None)
    if is_server(chosen("store")):
        return opened(space)
    # Importing the rest of a space's methods would take longer than most lookups do.
    return LineageMethods(click.get_current_context().with_resource(closing(store_at(chosen("store"), space))))


def _trace_options(function: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.argument("name"),
        click.option(
            "--control",
            type=_MODES,
            default="none",
            help="none: data only (default). limited: also the control that touches NAME. complete: all control.",
        ),
        click.option("--control-kind", type=click.Choice(CONTROL_KINDS, case_sensitive=False), help="Only this kind."),
        click.option("--depth", type=click.IntRange(min=0), metavar="N", help="Follow at most N edges in a row."),
        click.option(
            "--flow",
            type=click.Choice(FLOWS, case_sensitive=False),
            default=FLOWS[0],
            help="data (default), or semantic: between glossary terms and what they define.",
        ),
        _certain_option,
        _view_options,
        namespace_option,
        format_option(*trace_api.FORMATS),
    )
    for option in reversed(options):
        function = option(function)
    return function


def _show(trace: trace_api.Trace, format: str) -> None:
    emit(
        trace_api.TEXT_FORMATS[format](trace, invocation())
        if format in trace_api.TEXT_FORMATS
        else trace.render(format)
    )
    if format == "csv" and trace.truncated:
        say("The trace is cut by its depth.")
    if format == "csv" and any(stop.reason == ASSUMED for stop in trace.stops):
        say("Assumed edges go on from this trace, and are left out.")
    if format == "csv":
        _say_unread(trace)


def _say_unread(trace: trace_api.Trace) -> None:
    """For the forms that have no place for it."""
    for line in unread.in_lines(trace.unread_files):
        say(line)


@command()
@_trace_options
def lineage(name: str, format: str, **options: Any) -> None:
    """Show where a dataset, a column or a field of one comes from.

    \b
    Example:
      provgraph lineage fact_revenue.amount_eur --control limited
      provgraph lineage fact_revenue --format summary
    """
    _show(_opened(options).lineage(name, **options), format)


@command()
@_trace_options
@click.option("--reports", is_flag=True, help="List only the reports that it reaches. Diagrams show the ways there.")
def impact(name: str, format: str, **options: Any) -> None:
    """Show what a change to a column or dataset reaches.

    \b
    Example:
      provgraph impact accounting.customer.name --control complete
    """
    trace = _opened(options).impact(name, **options)
    if not options["reports"] or format not in ("tree", "json", "csv"):
        _show(trace, format)
        return
    shown = ["report", "fields", "via", "namespace"]
    shown += [mark for mark in ("dataset_level", "assumed") if any(getattr(one, mark) for one in trace.reports)]
    emit_list(trace.reports, ReachedReport, format, shown, "It reaches no report.")
    _say_unread(trace)
    if trace.truncated:
        say("The trace is cut by its depth.")
    if trace.control != "complete" and trace.flow == FLOWS[0]:
        say("Add --control complete for the reports that it reaches through filters and conditions.")


@command()
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
@click.option("--control", type=_MODES, help="Default: over data if there is a way, else over control too.")
@_certain_option
@_view_options
@namespace_option
@format_option(*trace_api.FORMATS)
def path(source: str, target: str, format: str, **options: Any) -> None:
    """Show a shortest way between two objects, in either direction.

    \b
    Example:
      provgraph path accounting.customer.name fact_revenue.amount_eur
    """
    trace = _opened(options).path(source, target, **options)
    if trace.edges or format not in trace_api.TEXT_FORMATS:
        _show(trace, format)
    else:
        none = f"No {'certain ' * trace.certain}path connects {source} and {target}, in either direction."
        emit("\n".join([plain.printable(none), *unread.in_lines(trace.unread_files), ""]))


@command()
@click.argument("name")
@_view_options
@namespace_option
@format_option("text", "json")
def explain(name: str, format: str, **options: Any) -> None:
    """Show the statements that write an object, with their expressions, lookups and filters.

    \b
    Example:
      provgraph explain fact_revenue.amount_eur
    """
    explanation = _opened(options).explain(name, **options)
    emit(plain.as_json(explanation) if format == "json" else explanations.as_text(explanation))


@command()
@click.argument("name")
@namespace_option
@format_option("table", "json", "csv")
def history(name: str, namespace: str | None, format: str) -> None:
    """List a document's versions, or the revisions of the scripts that write a dataset.

    \b
    Example:
      provgraph history dw.fact_revenue
    """
    found = opened().history(name, namespace=namespace)
    fields = ("version", "time", "action", "job", "step", "user", "sources")
    shown = [field for field in fields if any(getattr(change, field) not in (None, []) for change in found)]
    emit_list(found, Change, format, shown, "No job in this space has written it.")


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
    found = _opened(options).edges(**options)
    if format != "table" or not found:
        emit_list(found, Edge, format, (), "The space has no edges.")
        return
    several = len({space for edge in found for space in (edge.source_namespace, edge.target_namespace)}) > 1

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
        for edge in found
    )
    emit(plain.as_table(["source", "target", "kind", "where", "expression"], rows))


@command()
@click.argument("text")
@_view_options
@namespace_option
@format_option("table", "json", "csv")
def search(text: str, format: str, **options: Any) -> None:
    """Find the datasets and columns whose names hold every word of TEXT.

    \b
    Example:
      provgraph search "customer name"
    """
    found = _opened(options).search(text, **options)
    shown = ["name", "type", "namespace"]
    remarks = [name for name in ("tags", "owners", "description") if any(getattr(one, name) for one in found)]
    if format == "table" and remarks:
        rows = (
            [*row[: len(shown)], *(plain.shortened(str(text or ""), 60) for text in row[len(shown) :])]
            for row in plain.rows_of(found, shown + remarks)
        )
        emit(plain.as_table(shown + remarks, rows))
    else:
        emit_list(found, Found, format, shown, f'No name holds "{text}".')


COMMANDS = (lineage, impact, path, explain, history, edges, search)
