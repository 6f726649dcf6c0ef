"""What every command shares: the store's options, output, and errors without tracebacks."""

import shlex
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from provgraph.exports.text import plain
from provgraph.model.errors import ProvgraphError, UsageError

if TYPE_CHECKING:
    from provgraph.api.space import Space

_F = TypeVar("_F", bound=Callable[..., Any])


def _remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta[f"provgraph.{option.name}"] = value


def store_options() -> list[click.Parameter]:
    helps = {
        ("--store", "DIR"): "The store's folder or server URL. Default: PROVGRAPH_STORE, or the nearest .provgraph.",
        ("--space", "NAME"): "The space in the store. Default: PROVGRAPH_SPACE, or `default`.",
    }
    return [
        click.Option([name], metavar=metavar, help=text, expose_value=False, callback=_remember)
        for (name, metavar), text in helps.items()
    ]


class Command(click.Command):
    """A command that also takes --store and --space after its name, and shows errors without a traceback."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += store_options()

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except UsageError as error:
            raise click.UsageError(printable_lines(str(error)), context) from None
        except ProvgraphError as error:
            raise click.ClickException(printable_lines(str(error))) from None
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except OSError as error:
            raise click.ClickException(f"{error.filename or 'The output'}: {error.strerror or error}.") from None
        except UnicodeEncodeError as error:
            raise click.UsageError(f"{error.object[:80]!r} is not valid text.", context) from None


class Group(click.Group):
    """A command with subcommands, such as `task add`."""

    command_class = Command

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += store_options()


def printable_lines(message: str) -> str:
    """Escape the control characters in a message, except for its line breaks."""
    return "\n".join(map(plain.printable, message.split("\n")))


def command(name: str | None = None) -> Callable[[Callable[..., Any]], click.Command]:
    return click.command(name, cls=Command)


def summary_of(command: click.Command) -> str:
    """Return the first line of a command's help."""
    return (command.help or "").partition("\n")[0]


def with_options(*decorators: Callable[[Any], Any]) -> Callable[[_F], _F]:
    """Combine some of click's decorators into one that adds their options in order."""

    def decorate(function: _F) -> _F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def repeated_option(flag: str, name: str, metavar: str, text: str, **settings: Any) -> Callable[[_F], _F]:
    """Return an option that may be given several times."""
    return click.option(flag, name, metavar=metavar, multiple=True, help=f"{text} Repeatable.", **settings)


def format_option(*formats: str) -> Callable[[_F], _F]:
    """Return the option --format. The first format is the default."""
    choice = click.Choice(formats, case_sensitive=False)
    return click.option("--format", type=choice, default=formats[0], show_default=True, help="The output format.")


namespace_option = click.option("--namespace", metavar="NAME", help="Look up names in this namespace only.")


def global_option(option: str) -> str | None:
    """Return the value of --store or --space, whether it came before or after the command."""
    value: str | None = click.get_current_context().meta.get(f"provgraph.{option}")
    return value


def open_space(space: str | None = None) -> "Space":
    """Open a space, by default the one that the options choose, until the command ends."""
    from provgraph.api.space import open

    return click.get_current_context().with_resource(open(global_option("store"), space or global_option("space")))


def invocation(space: str | None = None) -> str:
    """Return `provgraph` with the user's --store and --space, to start a command that is suggested to them."""
    given = {"--store": global_option("store"), "--space": space or global_option("space")}
    return shlex.join(["provgraph", *(word for pair in given.items() if pair[1] for word in map(str, pair))])


def given_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that the user typed. An empty value counts, as it clears a setting."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def pairs(texts: Sequence[str], option: str) -> list[tuple[str, str]]:
    """Split the values of a NAME=VALUE option."""
    for number, text in enumerate(texts, 1):
        if "=" not in text:  # the message leaves the text out, as it may be a secret value
            raise UsageError(f'{option} takes NAME=VALUE, but {option} number {number} has no "=".')
    return [(name, value) for name, _, value in (text.partition("=") for text in texts)]


def emit(text: str) -> None:
    """Write a result to standard output, as UTF-8 whatever the locale, because other programs read it."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def say(message: str) -> None:
    """Write a message to standard error."""
    click.echo(plain.printable(message), err=True)


def emit_list(items: Sequence[object], kind: type, format: str, shown: Sequence[str], if_empty: str) -> None:
    """Write a list as JSON or CSV with every field, or as a table of the `shown` fields."""
    if format == "json":
        emit(plain.as_json(list(items)))
    elif format == "csv":
        emit(plain.as_csv(plain.field_names(kind), plain.rows_of(items, plain.field_names(kind))))
    elif items:
        emit(plain.as_table(shown, plain.rows_of(items, shown)))
    else:
        say(if_empty)


def emit_fields(item: object, format: str) -> None:
    """Write an object as JSON, or as a line for each field that has a value."""
    if format == "json":
        emit(plain.as_json(item))
        return
    for name, value in plain.as_plain(item).items():
        if isinstance(value, dict):
            value = [f"{key}={entry}" for key, entry in value.items()]
        if isinstance(value, list):
            value = ", ".join(entry["type"] if isinstance(entry, dict) else entry for entry in value)
        if value:
            emit(plain.printable(f"{name:<18} {'yes' if value is True else value}") + "\n")
