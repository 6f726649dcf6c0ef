"""The `provgraph` command."""

import signal

import click

from provgraph.cli import asking, keeping, loading, reporting, tracing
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


for module in (loading, reporting, tracing, asking, keeping):
    for subcommand in module.COMMANDS:
        cli.add_command(subcommand)


def main() -> None:
    # A running query cannot hear Python's handler. The store is safe against being killed at any point.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    cli(prog_name="provgraph")
