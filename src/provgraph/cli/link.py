"""`link`: lineage that people state."""

from collections.abc import Callable
from typing import Any

import click

from provgraph.cli.common import Group, emit, emit_list, format_option, namespace_option, opened, pairs, say
from provgraph.cli.load import finish_load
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
_effect_option = click.option("--effect", type=click.Choice(EFFECTS), help="Values pass unchanged, or are hidden.")


def _grounds_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for name, text in (
        ("evidence", "Where it can be checked, such as a ticket or a document."),
        ("owner", "Who answers for it."),
        ("reason", "Why it is stated by hand."),
    ):
        function = click.option(f"--{name}", metavar="TEXT", default="", help=text)(function)
    return function


@click.group(cls=Group)
def link() -> None:
    """State lineage that no file shows. Such edges have the basis `manual`.

    \b
    Example:
      provgraph link list
    """


@link.command()
@click.argument("source")
@click.argument("target")
@_grounds_options
@click.option("--kind", type=click.Choice(LINK_KINDS), default="data", show_default=True, help="The kind of edge.")
@_effect_option
@click.option("--expression", metavar="TEXT", help="How the value is computed, or the condition.")
@namespace_option
@format_option("text", "json")
def add(source: str, target: str, format: str, **details: Any) -> None:
    """Link two columns, or two datasets, from SOURCE to TARGET.

    \b
    Example:
      provgraph link add crm.customer.email dw.contact.email \\
        --reason "Vendor's loader" --owner data-platform --evidence DATA-412
    """
    made = opened().link(source, target, **details)
    emit(plain.as_json(made) if format == "json" else _table([made]))


@link.command()
@click.argument("source")
@click.argument("target")
@_grounds_options
@click.option("--map", "mapped", metavar="TARGET=SOURCE", multiple=True, help="Pair two columns. May be repeated.")
@click.option("--skip", metavar="COLUMN", multiple=True, help="Leave a target column out. May be repeated.")
@_effect_option
@click.option("--preview", is_flag=True, help="Show the pairs, and store nothing.")
@namespace_option
@format_option("text", "json")
def match(source: str, target: str, mapped: tuple[str, ...], skip: tuple[str, ...], format: str, **more: Any) -> None:
    """Link two datasets by the names of their columns, whatever their case, spaces and underscores.

    \b
    Example:
      provgraph link match crm.customer stage.customer --map customer_id=id --preview
    """
    overrides: dict[str, str | None] = {**dict(pairs(mapped, "--map")), **dict.fromkeys(skip)}
    found = opened().link_columns(source, target, overrides=overrides, **more)
    emit(plain.as_json(found) if format == "json" else _match_text(found))


def _match_text(found: ColumnMatch) -> str:
    lines = [
        f"Not matched in {dataset}: {', '.join(columns)}"
        for dataset, columns in ((found.source, found.unmatched_source), (found.target, found.unmatched_target))
        if columns
    ]
    count = plain.counted(len(found.pairs), "column")
    lines.append(f"Linked {count}, as {found.id}." if found.id else f"This would link {count}. Nothing is stored.")
    table = plain.as_table([found.source, found.target, "by"], plain.rows_of(found.pairs, ["source", "target", "how"]))
    return table + "\n" + "".join(plain.printable(line) + "\n" for line in lines)


@link.command("import")
@click.argument("paths", nargs=-1, required=True, metavar="FILE...")
@click.option("--owner", metavar="TEXT", required=True, help="Who answers for the rows that name nobody.")
@click.option("--reason", metavar="TEXT", help="The reason of the rows that give none.")
@click.option("--column", "columns", metavar="ROLE=HEADING", multiple=True, help="What a column of the sheet holds.")
@click.option("--source-table", metavar="NAME", help="The source table, where the sheet names none.")
@click.option("--target-table", metavar="NAME", help="The target table, where the sheet names none.")
@click.option("--source-namespace", metavar="NAME", help="The sources' namespace, if it is not --namespace.")
@click.option("--namespace", metavar="NAME", default="default", help="The database that the names belong to.")
@click.option("--dialect", metavar="NAME", help="The SQL dialect of names and transformations.")
@click.option("--default-schema", metavar="NAME", help="The schema of tables that are named without one.")
@click.option("--encoding", metavar="NAME", help="The files' encoding, where it is not worked out rightly.")
@format_option("text", "json", "csv")
def import_(paths: tuple[str, ...], columns: tuple[str, ...], format: str, **given: Any) -> None:
    """Read Excel or CSV mapping sheets. A changed file replaces its earlier links.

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
    finish_load(opened().load(paths, options=options, **settings), format)


@link.command()
def template() -> None:
    """Print a mapping sheet to fill in, as CSV, with one row as an example.

    \b
    Example:
      provgraph link template > links.csv
    """
    emit(plain.as_csv(list(_TEMPLATE), [list(_TEMPLATE.values())]))


@link.command()
@click.argument("identifier", metavar="ID")
@click.option("--reason", metavar="TEXT", required=True, help="Why it no longer holds.")
@format_option("text", "json")
def withdraw(identifier: str, reason: str, format: str) -> None:
    """End the links that have this id. Their history stays.

    \b
    Example:
      provgraph link withdraw link:3f9a1c20be --reason "The loader is parsed now"
    """
    ended = opened().withdraw_link(identifier, reason)
    emit(plain.as_json(ended) if format == "json" else f"Withdrew {plain.counted(len(ended), 'link')}.\n")


@link.command("list")
@click.option("--history", is_flag=True, help="Also the links that have been withdrawn or replaced.")
@format_option("table", "json", "csv")
def list_(history: bool, format: str) -> None:
    """The manual links, each with its id, owner and reason.

    \b
    Example:
      provgraph link list --history --format csv
    """
    links = opened().links(history)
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
            one.id,
            full_name(one.source_dataset, one.source_column, False),
            full_name(one.target_dataset, one.target_column, False),
            *(one.kind, one.owner, plain.shortened(one.reason, 50), one.withdrawn, one.withdrawal_reason),
        ][: len(header)]
        for one in links
    )
    return plain.as_table(header, rows)


COMMANDS = (link,)
