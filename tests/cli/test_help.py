"""`provgraph --help`, and the command reference that is generated from it."""

import importlib
import pkgutil
import re
import runpy

import click

import provgraph.cli
from provgraph.cli.main import SECTIONS, cli
from tests.support import ROOT

REFERENCE = ROOT / "docs/reference/commands.md"


def test_help_says_where_to_start_and_gives_each_command_one_line_in_its_section(run):
    text = run("--help").out
    assert text.index("provgraph demo") < text.index("Options:")
    for title, names in SECTIONS.items():
        lines = text.partition(f"\n{title}:\n")[2].partition("\n\n")[0].splitlines()
        assert tuple(line.split()[0] for line in lines) == names


def test_help_shortens_no_subcommands_summary(run):
    groups = [name for name, command in cli.commands.items() if isinstance(command, click.Group)]
    assert "task" in groups
    assert [name for name in groups if "..." in run(name, "--help").out.partition("Commands:")[2]] == []


def test_every_command_that_a_module_defines_can_be_run():
    modules = [importlib.import_module(f"provgraph.cli.{m.name}") for m in pkgutil.iter_modules(provgraph.cli.__path__)]
    defined = {value for module in modules for value in vars(module).values() if isinstance(value, click.Command)}
    subcommands = {leaf for command in cli.commands.values() for leaf in getattr(command, "commands", {}).values()}
    assert defined == {cli, *cli.commands.values(), *subcommands}


def test_the_command_reference_is_up_to_date():
    generated = runpy.run_path(ROOT / "docs/generate_commands.py")["page"]()
    assert REFERENCE.read_text(encoding="utf-8") == generated, "Run `make docs`."


def test_the_command_reference_has_every_option():
    documented = set(re.findall(r"`(--?[\w-]+)", REFERENCE.read_text(encoding="utf-8")))
    commands = [
        leaf for command in cli.commands.values() for leaf in getattr(command, "commands", {"": command}).values()
    ]
    flags = {flag for command in commands for option in command.params for flag in option.opts if flag.startswith("-")}
    assert flags <= documented
