"""`term`: the glossary."""

import click

from provgraph.cli.common import Group, emit, emit_list, format_option, namespace_option, open_space, say, with_options
from provgraph.cli.load import LOAD_OPTIONS, finish_load
from provgraph.exports.text import plain
from provgraph.model.curation import Term

_column_option = click.option(
    "--column", "columns", metavar="NAME", multiple=True, help="A column that the term defines. Repeatable."
)


@click.group(cls=Group)
def term() -> None:
    """Manage the glossary terms that define columns.

    \b
    Example:
      provgraph term import glossary.csv
      provgraph impact Revenue --flow semantic
    """


@term.command("add")
@click.argument("name")
@click.option("--definition", metavar="TEXT", help="What the term means.")
@click.option("--broader", metavar="TERM", multiple=True, help="A broader term. Repeatable.")
@_column_option
@namespace_option
@format_option("table", "json")
def add_term(
    name: str,
    definition: str | None,
    broader: tuple[str, ...],
    columns: tuple[str, ...],
    namespace: str | None,
    format: str,
) -> None:
    """Add a term, or extend an existing one.

    \b
    Example:
      provgraph term add Revenue --definition "Invoiced amount, net of tax" --column invoice.amount
    """
    added = open_space().add_term(name, definition, broader=broader, columns=columns, namespace=namespace)
    if format == "json":
        emit(plain.as_json(added))
    else:
        emit_list([added], Term, format, plain.field_names(Term), "")


@term.command("import")
@click.argument("path", metavar="FILE")
@namespace_option
@with_options(LOAD_OPTIONS["encoding"])
@format_option("text", "json", "csv")
def import_terms(path: str, namespace: str | None, encoding: str | None, format: str) -> None:
    """Load terms from CSV, a workbook or SKOS.

    A sheet has the headings Term, Definition, Broader and Column.

    \b
    Example:
      provgraph term import glossary.ttl
    """
    finish_load(open_space().import_terms(path, namespace=namespace, encoding=encoding), format)


@term.command("remove")
@click.argument("name")
@_column_option
@namespace_option
def remove_term(name: str, columns: tuple[str, ...], namespace: str | None) -> None:
    """Remove a term, or with --column only detach it from columns.

    \b
    Example:
      provgraph term remove Revenue --column invoice.amount
    """
    open_space().remove_term(name, columns=columns, namespace=namespace)
    say(f'"{name}" no longer defines {", ".join(columns)}.' if columns else f'Removed the term "{name}".')


@term.command("list")
@format_option("table", "json", "csv")
def list_terms(format: str) -> None:
    """List the terms, with the columns that they define.

    \b
    Example:
      provgraph term list --format csv > glossary.csv
    """
    emit_list(open_space().terms(), Term, format, plain.field_names(Term), "The glossary is empty.")
