"""`link`: manual links."""

from typing import Any

import click

from provgraph.cli.common import (
    Group,
    emit,
    emit_list,
    format_option,
    namespace_option,
    open_space,
    pairs,
    say,
    with_options,
)
from provgraph.cli.load import LOAD_OPTIONS, finish_load
from provgraph.exports.text import plain
from provgraph.model.curation import ColumnMatch, ManualLink
from provgraph.model.manual_links import EFFECTS, LINK_KINDS
from provgraph.model.results import full_name

_TEMPLATE = {
    "Source namespace": "",
    "Source table": "crm.customer",
    "Source column": "email",
    "Target namespace": "",
    "Target table": "dw.dim_customer",
    "Target column": "email_address",
    "Transformation": "lower(email)",
    "Kind": "data",
    "Reason": "Loaded by a vendor's tool",
    "Owner": "data-platform",
    "Evidence": "Interface agreement, section 3",
}
_effect_option = click.option(
    "--effect", type=click.Choice(EFFECTS), help="Whether values pass unchanged or are masked."
)
_reason_options = with_options(
    click.option("--reason", metavar="TEXT", default="", help="Why the link is added by hand."),
    click.option("--owner", metavar="TEXT", default="", help="Who is responsible for the link."),
    click.option("--evidence", metavar="TEXT", default="", help="Where to verify the link, such as a ticket."),
)


@click.group(cls=Group)
def link() -> None:
    """Add lineage that no file shows, as manual links.

    \b
    Example:
      provgraph link list
    """


@link.command()
@click.argument("source")
@click.argument("target")
@_reason_options
@click.option("--kind", type=click.Choice(LINK_KINDS), default="data", show_default=True, help="The kind of edge.")
@_effect_option
@click.option("--expression", metavar="TEXT", help="How the value is computed, or the condition.")
@namespace_option
@format_option("text", "json")
def add(source: str, target: str, format: str, **details: Any) -> None:
    """Link a source to a target, with a reason, owner and evidence.

    \b
    Example:
      provgraph link add crm.customer.email dw.contact.email \\
        --reason "Vendor's loader" --owner data-platform --evidence DATA-412
    """
    added = open_space().link(source, target, **details)
    emit(plain.as_json(added) if format == "json" else _table([added]))


@link.command()
@click.argument("source")
@click.argument("target")
@_reason_options
@click.option("--map", "mapped", metavar="TARGET=SOURCE", multiple=True, help="Pair two columns. Repeatable.")
@click.option("--skip", metavar="COLUMN", multiple=True, help="Leave out a target column. Repeatable.")
@_effect_option
@click.option("--preview", is_flag=True, help="Show the pairs without storing them.")
@namespace_option
@format_option("text", "json")
def match(
    source: str, target: str, mapped: tuple[str, ...], skip: tuple[str, ...], format: str, **options: Any
) -> None:
    """Link two tables by matching their column names.

    Case, spaces and underscores are ignored.

    \b
    Example:
      provgraph link match crm.customer stage.customer --map customer_id=id --preview
    """
    overrides: dict[str, str | None] = {**dict(pairs(mapped, "--map")), **dict.fromkeys(skip)}
    matched = open_space().link_columns(source, target, overrides=overrides, **options)
    emit(plain.as_json(matched) if format == "json" else _match_text(matched))


def _match_text(matched: ColumnMatch) -> str:
    lines = [
        f"Not matched in {dataset}: {', '.join(columns)}"
        for dataset, columns in ((matched.source, matched.unmatched_source), (matched.target, matched.unmatched_target))
        if columns
    ]
    count = plain.counted(len(matched.pairs), "column")
    lines.append(f"Linked {count}, as {matched.id}." if matched.id else f"This would link {count}. Nothing is stored.")
    table = plain.as_table(
        [matched.source, matched.target, "by"], plain.rows_of(matched.pairs, ["source", "target", "how"])
    )
    return table + "\n" + "".join(plain.printable(line) + "\n" for line in lines)


@link.command("import")
@click.argument("paths", nargs=-1, required=True, metavar="FILE...")
@click.option("--owner", metavar="TEXT", required=True, help="The owner of rows that name none.")
@click.option("--reason", metavar="TEXT", help="The reason for rows that give none.")
@click.option(
    "--column", "columns", metavar="ROLE=HEADING", multiple=True, help="The role of a sheet's column. Repeatable."
)
@click.option("--source-table", metavar="NAME", help="The source table, if the sheet names none.")
@click.option("--target-table", metavar="NAME", help="The target table, if the sheet names none.")
@click.option("--source-namespace", metavar="NAME", help="The sources' namespace. Default: --namespace.")
@click.option(
    "--namespace", metavar="NAME", default="default", help="The database that the names belong to. Default: `default`."
)
@click.option("--dialect", metavar="NAME", help="The SQL dialect of names and transformations.")
@with_options(LOAD_OPTIONS["default_schema"], LOAD_OPTIONS["encoding"])
@format_option("text", "json", "csv")
def import_(paths: tuple[str, ...], columns: tuple[str, ...], format: str, **given: Any) -> None:
    """Load links from Excel or CSV mapping sheets.

    A changed file replaces its earlier links.

    \b
    Example:
      provgraph link import orders.xlsx --owner finance
      provgraph link import feed.csv --owner finance --target-table dw.orders \\
        --column "source=Legacy name" --column "target=New name"
    """
    settings = {name: given.pop(name) for name in ("namespace", "dialect", "default_schema", "encoding")}
    options: dict[str, Any] = {name.replace("_", "-"): text for name, text in given.items() if text}
    for role, heading in pairs(columns, "--column"):
        options.setdefault("columns", {}).setdefault(role, []).append(heading)
    finish_load(open_space().load(paths, options=options, **settings), format)


@link.command()
def template() -> None:
    """Print a CSV mapping sheet to fill in.

    \b
    Example:
      provgraph link template > links.csv
    """
    emit(plain.as_csv(list(_TEMPLATE), [list(_TEMPLATE.values())]))


@link.command()
@click.argument("identifier", metavar="ID")
@click.option("--reason", metavar="TEXT", required=True, help="Why the link is withdrawn.")
@format_option("text", "json")
def withdraw(identifier: str, reason: str, format: str) -> None:
    """Withdraw the links that have an id. Their history is kept.

    \b
    Example:
      provgraph link withdraw link:3f9a1c20be --reason "The loader is parsed now"
    """
    withdrawn = open_space().withdraw_link(identifier, reason)
    emit(plain.as_json(withdrawn) if format == "json" else f"Withdrew {plain.counted(len(withdrawn), 'link')}.\n")


@link.command("list")
@click.option("--history", is_flag=True, help="Include withdrawn and replaced links.")
@format_option("table", "json", "csv")
def list_(history: bool, format: str) -> None:
    """List the manual links, with their ids, owners and reasons.

    \b
    Example:
      provgraph link list --history --format csv
    """
    links = open_space().links(history)
    if format != "table":
        emit_list(links, ManualLink, format, (), "")
    elif links:
        emit(_table(links, history))
    else:
        say("There are no manual links.")


def _table(links: list[ManualLink], history: bool = False) -> str:
    header = ["id", "source", "target", "kind", "owner", "reason", *["withdrawn", "why"] * history]
    rows = (
        [
            link.id,
            full_name(link.source_dataset, link.source_column, False),
            full_name(link.target_dataset, link.target_column, False),
            *(link.kind, link.owner, plain.shortened(link.reason, 50), link.withdrawn, link.withdrawal_reason),
        ][: len(header)]
        for link in links
    )
    return plain.as_table(header, rows)
