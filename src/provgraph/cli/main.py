"""The `provgraph` command."""

import gc
import signal
from collections.abc import MutableMapping
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from provgraph.cli.common import store_options
from provgraph.model.version import VERSION

_OBJECTS = 100_000  # between collections: more than the imports of a lookup make


def _commands_of(module: str) -> dict[str, click.Command]:
    return {one.name: one for one in getattr(import_module(f"provgraph.cli.{module}"), "COMMANDS", ())}


class _Commands(click.Group):
    """Those that the modules of this package list. A lookup imports no module but its own."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        del self.commands

    @cached_property
    def commands(self) -> MutableMapping[str, click.Command]:  # type: ignore[override]
        import pkgutil

        modules = pkgutil.iter_modules([str(Path(__file__).parent)])
        return {name: one for module in modules for name, one in _commands_of(module.name).items()}

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return _commands_of("lineage").get(name) or self.commands.get(name)


@click.group(
    cls=_Commands,
    params=store_options(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(VERSION, prog_name="provgraph")
def cli() -> None:
    """Ask where a column comes from, what breaks if it changes, and which filters and lookups decide it.

    \b
    Example:
      provgraph demo
    """


def main() -> None:
    # A running query cannot hear Python's handler. The store is safe against being killed at any point.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(_OBJECTS)
    try:
        cli(prog_name="provgraph")
    finally:
        gc.freeze()  # spares Python a last scan of all that is about to go
