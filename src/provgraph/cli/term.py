"""`term`, `tag` and `describe`: what objects mean."""

from collections import defaultdict

import click

from provgraph.cli.common import Group, command, emit, emit_list, format_option, namespace_option, opened, say
from provgraph.cli.load import finish_load
from provgraph.exports.text import plain
from provgraph.model.curation import Description, Tagged, Term
from provgraph.model.names import some

_column_option = click.option("--column", "columns", metavar="NAME", multiple=True, help="A column. May be repeated.")
_TAGS_SHOWN = ("tag", "namespace", "dataset", "column", "inherited_from", "dataset_level", "assumed")


@click.group(cls=Group)
def term() -> None:
    """Keep the glossary, whose terms define columns.

    \b
    Example:
      provgraph term import glossary.csv
      provgraph impact Revenue --flow semantic
    """


@term.command("add")
@click.argument("name")
@click.option("--definition", metavar="TEXT", help="What it means.")
@click.option("--broader", metavar="TERM", multiple=True, help="A term that takes this one in. May be repeated.")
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
    """Add a term, or add to one.

    \b
    Example:
      provgraph term add Revenue --definition "Invoiced amount, net of tax" --column invoice.amount
    """
    made = opened().add_term(name, definition, broader=broader, columns=columns, namespace=namespace)
    if format == "json":
        emit(plain.as_json(made))
    else:
        emit_list([made], Term, format, plain.field_names(Term), "")


@term.command("import")
@click.argument("path", metavar="FILE")
@namespace_option
@click.option("--encoding", metavar="NAME", help="The file's encoding, where it is not worked out rightly.")
@format_option("text", "json", "csv")
def import_terms(path: str, namespace: str | None, encoding: str | None, format: str) -> None:
    """Read terms from CSV or a workbook (Term, Definition, Broader, Column), or from SKOS.

    \b
    Example:
      provgraph term import glossary.ttl
    """
    finish_load(opened().import_terms(path, namespace=namespace, encoding=encoding), format)


@term.command("remove")
@click.argument("name")
@_column_option
@namespace_option
def remove_term(name: str, columns: tuple[str, ...], namespace: str | None) -> None:
    """Remove a term, or with --column only take it from those columns.

    \b
    Example:
      provgraph term remove Revenue --column invoice.amount
    """
    opened().remove_term(name, columns=columns, namespace=namespace)
    say(f'"{name}" no longer defines {", ".join(columns)}.' if columns else f'Removed the term "{name}".')


@term.command("list")
@format_option("table", "json", "csv")
def list_terms(format: str) -> None:
    """The terms, with the columns that they define.

    \b
    Example:
      provgraph term list --format csv > glossary.csv
    """
    emit_list(opened().terms(), Term, format, plain.field_names(Term), "The glossary is empty.")


@click.group(cls=Group)
def tag() -> None:
    """Tag columns and datasets. A tag spreads downstream along data edges, and stops at masking.

    \b
    Example:
      provgraph tag add PII customer.email
    """


@tag.command("add")
@click.argument("label", metavar="TAG")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@click.option("--stop", is_flag=True, help="These objects do not inherit the tag, and do not pass it on.")
@namespace_option
@format_option("table", "json", "csv")
def add_tag(label: str, names: tuple[str, ...], stop: bool, namespace: str | None, format: str) -> None:
    """Tag objects, and list all that now has the tag.

    \b
    Example:
      provgraph tag add PII customer.email customer.phone
      provgraph tag add PII dw.customer.email_domain --stop
    """
    found = opened().tag(label, names, stop=stop, namespace=namespace)
    emit_list(found, Tagged, format, _TAGS_SHOWN, "Nothing has that tag.")


@tag.command("remove")
@click.argument("label", metavar="TAG")
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
@namespace_option
def remove_tag(label: str, names: tuple[str, ...], namespace: str | None) -> None:
    """Take back a tag, or a stop.

    \b
    Example:
      provgraph tag remove PII customer.phone
    """
    opened().untag(label, names, namespace=namespace)
    say(f'Took "{label}" from {plain.counted(len(names), "object")}.')


@tag.command("list")
@click.argument("label", metavar="[TAG]", required=False)
@format_option("table", "json", "csv")
def list_tags(label: str | None, format: str) -> None:
    """Everything that has a tag, and where it has it from.

    \b
    Example:
      provgraph tag list PII --format csv
    """
    emit_list(opened().tags(label), Tagged, format, _TAGS_SHOWN, "Nothing is tagged" + (" so." if label else "."))


@command()
@click.argument("name")
@namespace_option
@format_option("text", "json")
def describe(name: str, namespace: str | None, format: str) -> None:
    """What an object means, and its tags. An undocumented column takes the meaning of those that it is a copy of.

    \b
    Example:
      provgraph describe dw.dim_customer.name
    """
    found = opened().describe(name, namespace=namespace)
    emit(plain.as_json(found) if format == "json" else "".join(plain.printable(line) + "\n" for line in _lines(found)))


def _lines(found: Description) -> list[str]:
    lines = [found.origin]
    for meaning in found.meanings:
        lines.append("  " + ": ".join(filter(None, (meaning.name, " ".join(meaning.definition.split())))))
        if meaning.inferred_from:
            lines.append(f"    inferred from {meaning.inferred_from}" + _by_way_of(meaning.path[1:-1]))
    if not found.meanings:
        lines.append("  Neither it nor a plain copy of it has a term or a description.")
    by_tag = defaultdict(list)
    for one in found.tags:
        by_tag[one.tag].append(one)
    for label, tagged in by_tag.items():  # a dataset's own tag holds for its columns
        own = [one for one in tagged if one.name == found.origin]
        origins = list(dict.fromkeys(one.inherited_from for one in own or tagged if one.inherited_from))
        notes = [f" on {some([one.column or '' for one in tagged])}"] * (not own)
        notes += [f", from {some(origins, 2)}"] * bool(origins)
        notes += [", across a job whose columns are not known"] * all(one.dataset_level for one in own or tagged)
        notes += [", over an assumed edge"] * all(one.assumed for one in own or tagged)
        lines.append(f"  tag {label}{''.join(notes)}")
    return lines + [f"  owner {owner}" for owner in found.owners]


def _by_way_of(names: list[str]) -> str:
    return f", by way of {', '.join(names)}" if names else ""


COMMANDS = (term, tag, describe)
