"""`space`."""

from pathlib import Path
from typing import Any

import click

from provgraph.cli.common import (
    Group,
    emit,
    emit_fields,
    emit_list,
    format_option,
    given_options,
    open_space,
    say,
    with_options,
)
from provgraph.model.tasks import Profile, SetupChange

_profile_options = with_options(
    click.option("--scope", metavar="TEXT", help="What the space covers."),
    click.option("--system", "systems", metavar="NAME", multiple=True, help="A source system. Repeatable."),
    click.option("--environment", metavar="NAME", help="The environment, such as test or production."),
    click.option("--owner", metavar="NAME", help="Who is responsible for the space."),
    click.option("--dialect", "--engine", "dialect", metavar="NAME", help="The default SQL dialect."),
)


@click.group(cls=Group)
def space() -> None:
    """Manage spaces, the separate lineage graphs in a store.

    \b
    Example:
      provgraph space create sales --environment production --dialect postgres
    """


@space.command()
@click.argument("name")
@_profile_options
@format_option("text", "json")
def create(name: str, format: str, **options: Any) -> None:
    """Create a space.

    Other commands use it with --space NAME.

    \b
    Example:
      provgraph space create sales --environment production --owner sales-data --system CRM --system ERP
    """
    emit_fields(open_space(name).set_profile(new=True, **given_options(options)), format)


@space.command("set")
@click.argument("name", required=False)
@_profile_options
@format_option("text", "json")
def set_(name: str | None, format: str, **options: Any) -> None:
    """Change a space's profile. An empty value clears a setting.

    \b
    Example:
      provgraph space set sales --owner finance
    """
    target = open_space(name)
    if name:
        target.profile()  # a mistyped name must not create a space
    emit_fields(target.set_profile(**given_options(options)), format)


@space.command()
@click.argument("name", required=False)
@format_option("text", "json")
def show(name: str | None, format: str) -> None:
    """Show a space's profile.

    \b
    Example:
      provgraph space show sales
    """
    emit_fields(open_space(name).profile(), format)


@space.command("list")
@format_option("text", "json", "csv")
def list_(format: str) -> None:
    """List the store's spaces.

    \b
    Example:
      provgraph space list
    """
    profiles = [open_space(name).profile() for name in open_space().space_names()]
    emit_list(
        profiles, Profile, format, ["name", "environment", "owner", "dialect", "scope"], "The store has no spaces."
    )


@space.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Confirm the deletion, which cannot be undone.")
def delete(name: str, yes: bool) -> None:
    """Erase a space permanently, with its history and files.

    \b
    Example:
      provgraph space delete sales --yes
    """
    if not yes or not name:
        raise click.UsageError(f'This erases all the lineage and history of "{name}". Add --yes to confirm.')
    open_space(name).delete_space()
    say(f'The space "{name}" is erased.')


@space.command()
@click.option("-o", "--output", metavar="FILE", help="The file to write. Default: standard output.")
def export(output: str | None) -> None:
    """Write the space's set-up as TOML, without passwords.

    \b
    Example:
      provgraph space export -o provgraph.toml
    """
    if output is None:
        emit(open_space().setup())
    else:
        from provgraph.exports.targets import writing

        with writing(output) as file:
            file.write(open_space().setup(Path(output).parent).encode())


@space.command()
@click.argument("file")
@click.option("--prune", is_flag=True, help="Remove whatever the file omits, and retire removed tasks' lineage.")
@click.option("--dry-run", is_flag=True, help="List the changes without making them.")
@format_option("text", "json", "csv")
def apply(file: str, prune: bool, dry_run: bool, format: str) -> None:
    """Apply a TOML set-up file, and list the changes.

    No task is run.

    \b
    Example:
      provgraph space apply provgraph.toml --space sales
    """
    changes = open_space().apply_setup(file, prune=prune, dry_run=dry_run)
    emit_list(changes, SetupChange, format, ["change", "section", "name"], "The space already matches the file.")
    if not prune and any(change.change == "kept" and change.section != "space" for change in changes):
        say("Items marked kept are not in the file. Add --prune to remove them.")
