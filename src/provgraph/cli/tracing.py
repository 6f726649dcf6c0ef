"""`lineage`, `impact`, `path`, `explain`, `history`, `edges` and `search`."""

from collections.abc import Callable
from typing import Any

import click

from provgraph.api import trace as trace_api
from provgraph.cli.common import command, emit, emit_list, format_option, invocation, namespace_option, opened, say
from provgraph.exports import explanations, plain
from provgraph.exports.tree import as_tree, where
from provgraph.lineage.traces import CONTROL_KINDS, CONTROL_MODES
from provgraph.model.answers import Change, Edge, Object, full_name

_MODES = click.Choice(CONTROL_MODES, case_sensitive=False)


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
        namespace_option,
        format_option(*trace_api.FORMATS),
    )
    for option in reversed(options):
        function = option(function)
    return function


def _show(trace: trace_api.Trace, format: str) -> None:
    emit(as_tree(trace, invocation()) if format == "tree" else trace.render(format))
    if format == "csv" and trace.truncated:
        say("The trace is cut by its depth.")


@command()
@_trace_options
def lineage(name: str, format: str, **options: Any) -> None:
    """Show where a column or dataset comes from.

    \b
    Example:
      provgraph lineage fact_revenue.amount_eur --control limited
    """
    _show(opened().lineage(name, **options), format)


@command()
@_trace_options
def impact(name: str, format: str, **options: Any) -> None:
    """Show what a change to a column or dataset reaches.

    \b
    Example:
      provgraph impact accounting.customer.name --control complete
    """
    _show(opened().impact(name, **options), format)


@command()
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
@click.option("--control", type=_MODES, help="Default: over data if there is a way, else over control too.")
@namespace_option
@format_option(*trace_api.FORMATS)
def path(source: str, target: str, control: str | None, namespace: str | None, format: str) -> None:
    """Show a shortest way between two objects, in either direction.

    \b
    Example:
      provgraph path accounting.customer.name fact_revenue.amount_eur
    """
    trace = opened().path(source, target, control, namespace=namespace)
    if trace.edges or format != "tree":
        _show(trace, format)
    else:
        emit(plain.printable(f"No path connects {source} and {target}, in either direction.") + "\n")


@command()
@click.argument("name")
@namespace_option
@format_option("text", "json")
def explain(name: str, namespace: str | None, format: str) -> None:
    """Show the statements that write an object, with their expressions, lookups and filters.

    \b
    Example:
      provgraph explain fact_revenue.amount_eur
    """
    explanation = opened().explain(name, namespace=namespace)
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
@format_option("table", "json", "csv")
def edges(format: str) -> None:
    """List every edge in the space.

    \b
    Example:
      provgraph edges --format csv
    """
    found = opened().edges()
    if format != "table" or not found:
        emit_list(found, Edge, format, (), "The space has no edges.")
        return
    several = len({space for edge in found for space in (edge.source_namespace, edge.target_namespace)}) > 1

    def named(namespace: str, dataset: str, column: str | None, version: int | None) -> str:
        owner = f"{namespace}:" * several + dataset + (f"@{version}" if version else "")
        return full_name(owner, column, version is not None)

    rows = (
        [
            named(edge.source_namespace, edge.source_dataset, edge.source_column, edge.source_version),
            named(edge.target_namespace, edge.target_dataset, edge.target_column, edge.target_version),
            edge.kind,
            where(edge),
            plain.shortened(edge.expression or "", 60),
        ]
        for edge in found
    )
    emit(plain.as_table(["source", "target", "kind", "where", "expression"], rows))


@command()
@click.argument("text")
@namespace_option
@format_option("table", "json", "csv")
def search(text: str, namespace: str | None, format: str) -> None:
    """Find the datasets and columns whose names hold every word of TEXT.

    \b
    Example:
      provgraph search "customer name"
    """
    found = opened().search(text, namespace=namespace)
    emit_list(found, Object, format, ("name", "type", "namespace"), f'No name holds "{text}".')


COMMANDS = (lineage, impact, path, explain, history, edges, search)
