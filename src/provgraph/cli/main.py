"""The `provgraph` command."""

import pkgutil
import signal
from importlib import import_module
from pathlib import Path

import click

from provgraph.cli.common import store_options
from provgraph.model.version import VERSION


@click.group(params=store_options(), context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, prog_name="provgraph")
def cli() -> None:
    """Ask where a column comes from, what breaks if it changes, and which filters and lookups decide it.

    \b
    Example:
      provgraph demo
    """


for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
    for subcommand in getattr(import_module(f"provgraph.cli.{module.name}"), "COMMANDS", ()):
        cli.add_command(subcommand)


def main() -> None:
    # A running query cannot hear Python's handler. The store is safe against being killed at any point.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    cli(prog_name="provgraph")
