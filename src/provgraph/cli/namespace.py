"""`namespace`, and its subcommands."""

from collections.abc import Sequence
from typing import Any

import click

from provgraph.cli.common import Group, emit, emit_list, format_option, invocation, opened, pairs, say
from provgraph.exports.text import plain
from provgraph.model.namespaces import Namespace, Unbound

_SHOWN = ("name", "type", "database", "schema", "datasets", "connections", "links")


@click.group(cls=Group)
def namespace() -> None:
    """Say which connections, addresses and links are one database.

    \b
    Example:
      provgraph namespace set dw --type tsql --database Sales --connection DW_PROD
    """


def _row(one: Namespace, names: Sequence[str]) -> list[object]:
    links = "; ".join(f"{link}={target}" for link, target in one.links.items())
    return [
        links if name == "links" else cell for name, cell in zip(names, plain.rows_of([one], names)[0], strict=True)
    ]


def _show(found: Sequence[Namespace], format: str) -> None:
    if format == "csv":
        names = plain.field_names(Namespace)
        emit(plain.as_csv(names, [_row(one, names) for one in found]))
        return
    emit(plain.as_table(_SHOWN, [_row(one, _SHOWN) for one in found]))
    for one in found:
        for note in one.notes:
            say(f"{one.name}: {note}")


@namespace.command("set")
@click.argument("name")
@click.option("--type", metavar="TYPE", help="The type of database, such as postgres, tsql or oracle.")
@click.option("--database", metavar="NAME", help="The database of the names that give none.")
@click.option("--schema", metavar="NAME", help="The schema of the names that give none.")
@click.option(
    "--connection",
    "--alias",
    "connections",
    metavar="NAME",
    multiple=True,
    help="Bind a connection's name, an address such as postgres://host/db, or another name of the namespace.",
)
@click.option(
    "--link", "links", metavar="LINK=NAMESPACE", multiple=True, help="Where a DBLink, linked server or database is."
)
@click.option("--case-sensitive/--ignore-case", default=None, help="Whether case tells names apart. Default: not.")
@format_option("table", "json")
def set_(name: str, connections: tuple[str, ...], links: tuple[str, ...], format: str, **settings: Any) -> None:
    """Declare a namespace, or change one. It takes effect at once, without the source files.

    \b
    Example:
      provgraph namespace set dw --database Sales --connection mssql://db1 --link ERP=erp
    """
    found = opened().set_namespace(name, connections=list(connections), links=dict(pairs(links, "--link")), **settings)
    emit(plain.as_json(found)) if format == "json" else _show([found], format)


@namespace.command("list")
@format_option("table", "json", "csv")
def list_(format: str) -> None:
    """List the namespaces that are declared or in use.

    \b
    Example:
      provgraph namespace list
    """
    found = opened().namespaces()
    if format == "json" or (format == "table" and not found):
        emit_list(found, Namespace, format, _SHOWN, "The space has no namespaces.")
    else:
        _show(found, format)


@namespace.command()
@format_option("table", "json", "csv")
def unbound(format: str) -> None:
    """List the connections and links that no namespace claims, with likely matches.

    \b
    Example:
      provgraph namespace unbound
    """
    found = opened().unbound()
    emit_list(
        found, Unbound, format, ("name", "kind", "called", "tables", "matches", "reason"), "Every connection is bound."
    )
    if found and format == "table":
        say("A match is a guess. Where it is right, bind it:")
        for one in found:
            say("  " + one.command.replace("provgraph", invocation(), 1))


@namespace.command()
@click.argument("namespace")
@click.argument("name")
def unbind(namespace: str, name: str) -> None:
    """Take the connection or link NAME off a namespace.

    \b
    Example:
      provgraph namespace unbind dw DW_TEST
    """
    opened().unbind(namespace, name)
    say(f"{name} is no longer bound in {namespace}.")


@namespace.command()
@click.argument("name")
def delete(name: str) -> None:
    """Withdraw a namespace's settings and bindings. Its lineage stays.

    \b
    Example:
      provgraph namespace delete dw
    """
    opened().delete_namespace(name)
    say(f"The namespace {name} is no longer declared.")


COMMANDS = (namespace,)
