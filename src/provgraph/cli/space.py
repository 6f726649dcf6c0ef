"""`space`."""

from pathlib import Path
from typing import Any

import click

from provgraph.cli.common import Group, emit, emit_list, format_option, opened, say
from provgraph.exports.text import plain
from provgraph.model.tasks import Profile, SetupChange

_PROFILE_OPTIONS = (
    click.option("--scope", metavar="TEXT", help="What the space covers."),
    click.option("--system", "systems", metavar="NAME", multiple=True, help="A source system. May be repeated."),
    click.option("--environment", metavar="NAME", help="Such as development, test or production."),
    click.option("--owner", metavar="NAME", help="Who answers for it."),
    click.option("--dialect", "--engine", "dialect", metavar="NAME", help="The SQL dialect where none is given."),
)


def _profile_options(function: Any) -> Any:
    for option in reversed(_PROFILE_OPTIONS):
        function = option(function)
    return function


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were typed. An empty text clears its setting."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def emit_fields(item: object, format: str) -> None:
    """As JSON, or a line for each field that has a value."""
    if format == "json":
        emit(plain.as_json(item))
        return
    for name, value in plain.as_plain(item).items():
        if isinstance(value, dict):
            value = [f"{key}={one}" for key, one in value.items()]
        if isinstance(value, list):
            value = ", ".join(one["type"] if isinstance(one, dict) else one for one in value)
        if value:
            emit(plain.printable(f"{name:<18} {'yes' if value is True else value}") + "\n")


@click.group(cls=Group)
def space() -> None:
    """Create spaces, say what they are for, and keep their set-up in a file.

    \b
    Example:
      provgraph space create sales --environment production --dialect postgres
    """


@space.command()
@click.argument("name")
@_profile_options
@format_option("text", "json")
def create(name: str, format: str, **options: Any) -> None:
    """Create a space. Other commands use it with --space NAME.

    \b
    Example:
      provgraph space create sales --environment production --owner sales-data --system CRM --system ERP
    """
    emit_fields(opened(name).set_profile(new=True, **given(options)), format)


@space.command("set")
@click.argument("name", required=False)
@_profile_options
@format_option("text", "json")
def change(name: str | None, format: str, **options: Any) -> None:
    """Change what a space is for. An empty value clears a setting.

    \b
    Example:
      provgraph space set sales --owner finance
    """
    chosen = opened(name)
    if name:
        chosen.profile()  # a mistyped name must not make a space
    emit_fields(chosen.set_profile(**given(options)), format)


@space.command()
@click.argument("name", required=False)
@format_option("text", "json")
def show(name: str | None, format: str) -> None:
    """Show what a space is for.

    \b
    Example:
      provgraph space show sales
    """
    emit_fields(opened(name).profile(), format)


@space.command("list")
@format_option("text", "json", "csv")
def listing(format: str) -> None:
    """List the store's spaces.

    \b
    Example:
      provgraph space list
    """
    profiles = [opened(name).profile() for name in opened().space_names()]
    emit_list(profiles, Profile, format, ["name", "environment", "owner", "dialect", "scope"], "There is no space yet.")


@space.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Confirm it. It cannot be undone.")
def delete(name: str, yes: bool) -> None:
    """Erase a space for good, with its history and its original files.

    \b
    Example:
      provgraph space delete sales --yes
    """
    if not yes or not name:
        raise click.UsageError(f'This erases all the lineage and history of "{name}". To go on, add --yes.')
    opened(name).delete_space()
    say(f'The space "{name}" is erased.')


@space.command()
@click.option("-o", "--output", metavar="FILE", help="Where to write it. Default: standard output.")
def export(output: str | None) -> None:
    """Write the space's whole set-up as TOML. It holds no password.

    \b
    Example:
      provgraph space export -o provgraph.toml
    """
    if output is None:
        emit(opened().setup())
    else:
        from provgraph.exports.targets import writing

        with writing(output) as file:
            file.write(opened().setup(Path(output).parent).encode())


@space.command()
@click.argument("file")
@click.option("--prune", is_flag=True, help="Remove what the file does not have. A removed task's lineage is retired.")
@click.option("--dry-run", is_flag=True, help="List the changes, and make none.")
@format_option("text", "json", "csv")
def apply(file: str, prune: bool, dry_run: bool, format: str) -> None:
    """Set the space up as a TOML file says, and list what that changes. No task is run.

    \b
    Example:
      provgraph space apply provgraph.toml --space sales
    """
    changes = opened().apply_setup(file, prune=prune, dry_run=dry_run)
    emit_list(changes, SetupChange, format, ["change", "section", "name"], "The space is as the file says.")
    if not prune and any(one.change == "kept" and one.section != "space" for one in changes):
        say("What is kept is not in the file. --prune removes it.")


COMMANDS = (space,)
