"""`user`: who may use the store through a server."""

from collections.abc import Sequence

import click

from provgraph.cli.common import Group, chosen, emit, format_option, opened, say
from provgraph.exports.text import plain
from provgraph.model.errors import UsageError
from provgraph.model.users import EVERY, NewToken, User

_ROLE = "reader, writer, curator or admin: on all spaces, or as ROLE:SPACE,SPACE on those. May be repeated."


@click.group(cls=Group)
def user() -> None:
    """Manage the users, roles and tokens that `serve` asks for.

    \b
    Example:
      provgraph user add airflow --role writer
    """


def _roles(roles: Sequence[str]) -> list[str]:
    """Whoever types --space does not mean all spaces."""
    space = chosen("space")
    return [f"{role}:{space}" if space and ":" not in role else role for role in roles]


def _show_token(token: NewToken, format: str) -> None:
    emit(plain.as_json(token) if format == "json" else token.token + "\n")
    say(f"This token of {token.user} has the id {token.id}. Keep it now: only its hash is stored.")


def _show_users(found: Sequence[User], format: str) -> None:
    rows = (
        [
            one.name,
            " ".join(role if space == EVERY else f"{role}:{space}" for space, role in sorted(one.roles.items())),
            ", ".join(f"{token.id} ({token.label})" if token.label else token.id for token in one.tokens),
        ]
        for one in found
    )
    emit((plain.as_csv if format == "csv" else plain.as_table)(["name", "roles", "tokens"], rows))


def _show_user(found: User, format: str) -> None:
    if format == "json":
        emit(plain.as_json(found))
    else:
        _show_users([found], format)


@user.command()
@click.argument("name")
@click.option("--role", "roles", metavar="ROLE", multiple=True, required=True, help=_ROLE)
@format_option("text", "json")
def add(name: str, roles: tuple[str, ...], format: str) -> None:
    """Add a user, and print their token once.

    \b
    Example:
      provgraph user add steward --role reader --role curator:dev,test
    """
    _show_token(opened().add_user(name, _roles(roles)), format)


@user.command("list")
@format_option("table", "json", "csv")
def list_users(format: str) -> None:
    """List the users, with their roles and the ids of their tokens.

    \b
    Example:
      provgraph user list
    """
    found = opened().users()
    if format == "json":
        emit(plain.as_json(found))
    elif found or format == "csv":
        _show_users(found, format)
    else:
        say("The store has no users.")


@user.command()
@click.argument("name")
@click.option("--role", "roles", metavar="ROLE", multiple=True, required=True, help=_ROLE)
@format_option("table", "json", "csv")
def grant(name: str, roles: tuple[str, ...], format: str) -> None:
    """Grant a role, in place of the one that the user has on the same spaces.

    \b
    Example:
      provgraph user grant steward --role writer:prod
    """
    _show_user(opened().grant(name, _roles(roles)), format)


@user.command()
@click.argument("name")
@click.option("--role", "roles", metavar="ROLE", multiple=True, help=_ROLE)
@click.option("--token", "tokens", metavar="ID", multiple=True, help="A token's id, or all.")
@format_option("table", "json", "csv")
def revoke(name: str, roles: tuple[str, ...], tokens: tuple[str, ...], format: str) -> None:
    """Take back a role or a token.

    \b
    Example:
      provgraph user revoke steward --token all
    """
    if not (roles or tokens):
        raise UsageError("Say what to revoke: --role or --token.")
    _show_user(opened().revoke(name, _roles(roles), tokens=tokens), format)


@user.command()
@click.argument("name")
@click.option("--label", metavar="TEXT", help="What the token is for.")
@format_option("text", "json")
def token(name: str, label: str | None, format: str) -> None:
    """Give a user one more token, and print it once.

    \b
    Example:
      provgraph user token steward --label laptop
    """
    _show_token(opened().add_token(name, label), format)


@user.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a user and their tokens. Their records go on naming them.

    \b
    Example:
      provgraph user remove steward
    """
    opened().remove_user(name)
    say(f"Removed {name}.")


COMMANDS = [user]
