"""The manual's examples run, and it leaves nothing public out.

A `console` block holds commands after `$`, each with what it prints; `...` stands for any lines. The blocks of a page,
`python` ones too, run in order, in a folder that has `data/` and in which `provgraph demo` has been run.
"""

import re
import shlex
import shutil

import pytest

import provgraph
from provgraph.cli.main import cli
from tests.support import ROOT

PAGES = {
    path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
MANUAL = "\n".join(PAGES.values())
RUNNABLE = [name for name, text in PAGES.items() if re.search("^```(console|python)$", text, re.MULTILINE)]


@pytest.mark.parametrize("page", RUNNABLE)
def test_examples_run_and_print_what_is_shown(page, run, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    run("demo")
    blocks = re.findall(r"^```(console|python)\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)
    assert blocks
    names = {}
    for language, text in blocks:
        if language == "python":
            exec(text, names)
            continue
        for command, shown in re.findall(r"^\$ provgraph (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
            ran = run(*shlex.split(command))
            assert ran.code == 0, ran.err
            pattern = "".join("(?:.*\n)*?" if line == "..." else re.escape(line) + "\n" for line in shown.splitlines())
            assert not shown or re.fullmatch(pattern, ran.out), f"{command}\n{ran.out}"


@pytest.mark.parametrize("name", sorted(cli.commands))
def test_every_command_and_option_is_in_the_manual(name):
    assert f"`{name}" in PAGES["commands.md"]
    subcommands = getattr(cli.commands[name], "commands", {})
    assert [word for word in subcommands if f"{name} {word}" not in MANUAL] == []
    parameters = [one for command in (cli.commands[name], *subcommands.values()) for one in command.params]
    options = [max(one.opts, key=len) for one in parameters if one.param_type_name == "option"]
    assert [option for option in options if option not in MANUAL] == []


def test_every_public_name_and_template_is_in_the_manual(space):
    methods = [name for name in dir(provgraph.Space) if not name.startswith("_")]
    assert [
        name for name in (*provgraph.__all__, *methods) if not re.search(rf"`[\w.]*\b{name}\b", PAGES["python.md"])
    ] == []
    assert [one.name for one in space.templates() if f"`{one.name}`" not in PAGES["sparql.md"]] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere_and_the_readme_lists_every_page(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    links = re.findall(r"\]\((?!https?:)([^)#]+)", PAGES[page])
    assert [link for link in links if not (folder / link).exists()] == []
    assert page == "README.md" or f"(docs/{page})" in PAGES["README.md"]
