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
        ("--store", "DIR"): "The store. Default: PROVGRAPH_STORE, or .provgraph here or in a parent folder.",
        ("--space", "NAME"): "The space. Default: PROVGRAPH_SPACE, or default.",
    }
    return [
        click.Option([name], metavar=metavar, help=text, expose_value=False, callback=_remember)
        for (name, metavar), text in helps.items()
    ]


class Command(click.Command):
    """Takes --store and --space after its name too."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += store_options()

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except UsageError as error:
            raise click.UsageError(_lines(str(error)), context) from None
        except ProvgraphError as error:
            raise click.ClickException(_lines(str(error))) from None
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


def _lines(message: str) -> str:
    return "\n".join(map(plain.printable, message.split("\n")))


def command(name: str | None = None) -> Callable[[Callable[..., Any]], click.Command]:
    return click.command(name, cls=Command)


def format_option(*formats: str) -> Callable[[_F], _F]:
    choice = click.Choice(formats, case_sensitive=False)
    return click.option("--format", type=choice, default=formats[0], show_default=True, help="The form of the output.")


namespace_option = click.option("--namespace", metavar="NAME", help="Look for names in this namespace only.")


def chosen(option: str) -> str | None:
    value: str | None = click.get_current_context().meta.get(f"provgraph.{option}")
    return value


def opened(space: str | None = None) -> "Space":
    from provgraph.api.space import open

    return click.get_current_context().with_resource(open(chosen("store"), space or chosen("space")))


def invocation(space: str | None = None) -> str:
    """The command as the user would type it again, up to the name of a subcommand."""
    given = {"--store": chosen("store"), "--space": space or chosen("space")}
    return shlex.join(["provgraph", *(word for pair in given.items() if pair[1] for word in map(str, pair))])


def pairs(texts: Sequence[str], option: str) -> list[tuple[str, str]]:
    for number, text in enumerate(texts, 1):
        if "=" not in text:  # it is not repeated, in case it is the value
            raise UsageError(f'{option} takes NAME=VALUE, and number {number} has no "=".')
    return [(name, value) for name, _, value in (text.partition("=") for text in texts)]


def emit(text: str) -> None:
    """Results are UTF-8 whatever the locale, as other programs read them."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def say(message: str) -> None:
    click.echo(plain.printable(message), err=True)


def emit_list(items: Sequence[object], kind: type, format: str, shown: Sequence[str], nothing: str) -> None:
    """JSON and CSV have every field. The table has those `shown`."""
    if format == "json":
        emit(plain.as_json(list(items)))
    elif format == "csv":
        emit(plain.as_csv(plain.field_names(kind), plain.rows_of(items, plain.field_names(kind))))
    elif items:
        emit(plain.as_table(shown, plain.rows_of(items, shown)))
    else:
        say(nothing)
