"""The manual's examples run and print what is shown, its links work, and it names everything that is public.

The blocks of a page run in order, in a folder that has `data/`. Except in the tutorial, `provgraph demo` has run there.

- A `console` block holds commands after `$`, each followed by its output. `...` stands for any lines. A command must
  succeed, unless `$ echo $?` follows it.
- A `python` or `sparql` block is run. A `text` block right after it is its output.
- A block after "Save this as `PATH`:" is written to that path.
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
import rdflib
from click.testing import CliRunner

import provgraph
from provgraph.cli.main import cli
from tests.support import ROOT, write

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
MANUAL = "\n".join(text for page, text in PAGES.items() if page != "CHANGELOG.md")
BLOCK = re.compile(
    r"(?:Save\sthis\sas\s`(?P<path>[^`]+)`:\n\n)?^```(?P<language>\w*)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
RUNNABLE = [
    page
    for page, text in PAGES.items()
    if any(block["language"] in ("console", "python") and not block["path"] for block in BLOCK.finditer(text))
]
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)(?:\$ echo \$\?\n(\d+)\n)?", re.MULTILINE)
PG = rdflib.Namespace("urn:provgraph:ns#")
GIT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{field}": "reader" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")
}


class Example(NamedTuple):
    code: str
    shown: str
    printed: str


def run_command(command):
    """Return the exit status of a command, and what a terminal would show."""
    program, *arguments = shlex.split(command)
    if program == "provgraph":
        result = CliRunner().invoke(cli, arguments, catch_exceptions=False, prog_name="provgraph")
        return result.exit_code, result.output
    if program == "cd":
        os.chdir(*arguments)
        return 0, ""
    result = subprocess.run([program, *arguments], env=os.environ | GIT_SETTINGS, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def run_examples(text):
    """Run a page's blocks in the working folder, and yield each example that has an output to compare."""
    variables = {}
    for block in BLOCK.finditer(text):
        language, code = block["language"], block["code"]
        if block["path"]:
            write(Path.cwd(), {block["path"]: code})
        elif language == "console":
            for command, shown, expected_status in COMMAND.findall(code):
                status, printed = run_command(command)
                assert status == int(expected_status or 0), f"{command}\n{printed}"
                yield Example(command, shown, printed)
        elif language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, variables)
            yield Example(code, block["output"] or "...", printed.getvalue())
        elif language == "sparql":
            _, table = run_command(f"provgraph query {shlex.quote(code)}")
            yield Example(code, block["output"], table.split("\n", 2)[-1])  # without its heading


def matches(shown, printed):
    pattern = "".join("(?:.*\n)*?" if line == "..." else re.escape(line) + "\n" for line in shown.splitlines())
    return re.fullmatch(pattern, printed) is not None


def prose(page):
    return BLOCK.sub("", PAGES[page])


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path.relative_to(ROOT).as_posix()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def unmentioned(names, text):
    """Return the names that no piece of code in the text has as a whole word."""
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
    return sorted({name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", code)})


def source_files(*patterns):
    return {path: path.read_text(encoding="utf-8") for pattern in patterns for path in ROOT.glob(pattern)}


@pytest.fixture(scope="module")
def demo_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / ".provgraph"
    with provgraph.open(folder) as space:
        space.load_demo()
    return folder


@pytest.mark.parametrize("page", RUNNABLE)
def test_examples_print_what_is_shown(page, demo_store, tmp_path, monkeypatch):
    checkout = tmp_path / "provgraph"
    shutil.copytree(ROOT / "data", checkout / "data")
    if page != "docs/tutorial.md":
        shutil.copytree(demo_store, checkout / ".provgraph")
    monkeypatch.chdir(checkout)
    examples = list(run_examples(PAGES[page]))
    assert examples
    for example in examples:
        assert matches(example.shown, example.printed), f"{example.code}\n{example.printed}"


def test_ontology_page_answers_ten_questions():
    blocks = BLOCK.finditer(PAGES["docs/ontology.md"])
    assert sum(block["language"] == "sparql" and bool(block["output"]) for block in blocks) == 10


def test_ontology_terms_in_the_manual_exist():
    ontology = rdflib.Graph()
    for path in (ROOT / "ontologies").glob("*.ttl"):
        ontology.parse(path)
    (diagram,) = (
        block["code"] for block in BLOCK.finditer(PAGES["docs/ontology.md"]) if block["language"] == "mermaid"
    )
    assert "pg:Step" in diagram
    terms = re.findall(r"(?<![\w:])pg:(\w+)", MANUAL)
    assert [term for term in terms if (PG[term], rdflib.RDF.type, None) not in ontology] == []
    assert [term for term in re.findall(r"\bprov:(\w+)", MANUAL) if term not in rdflib.PROV] == []


def test_every_command_and_option_is_documented():
    groups = {name: getattr(command, "commands", {}) for name, command in cli.commands.items()}
    commands = cli.commands | {f"{name} {verb}": command for name in groups for verb, command in groups[name].items()}
    parameters = [parameter for command in commands.values() for parameter in command.params]
    options = [max(parameter.opts, key=len) for parameter in parameters if parameter.param_type_name == "option"]
    assert [name for name in commands if name not in PAGES["docs/reference/commands.md"]] == []
    assert unmentioned(options, MANUAL) == []


def test_every_python_name_is_documented():
    methods = [name for name in dir(provgraph.Space) if not name.startswith("_")]
    assert unmentioned([*provgraph.__all__, *methods], PAGES["docs/reference/python.md"]) == []


def test_every_template_is_documented(space):
    assert unmentioned([template.name for template in space.templates()], PAGES["docs/ontology.md"]) == []


def test_every_field_of_a_trace_is_documented(demo_store):
    with provgraph.open(demo_store) as space:
        trace = space.impact("accounting.customer", control="complete").to_dict()
    fields = [*trace, *trace["nodes"][0], *trace["edges"][0], *trace["references"][0]]
    assert unmentioned(fields, PAGES["docs/reference/json.md"]) == []


def test_every_environment_variable_is_documented():
    variables = re.findall(r"\bPROVGRAPH_[A-Z_]+", "".join(source_files("src/**/*.py").values()))
    assert variables
    assert unmentioned(variables, MANUAL) == []


def test_every_benchmark_is_documented():
    scripts = [path.name for path in (ROOT / "benchmarks").glob("bench_*.py")]
    assert scripts
    assert unmentioned(scripts, PAGES["docs/reference/benchmarks.md"]) == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        path = ((ROOT / page).parent / target).resolve() if target else ROOT / page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_index_lists_every_page():
    pages = [page.removeprefix("docs/") for page in PAGES if page.startswith("docs/")]
    assert [page for page in pages if f"]({page})" not in PAGES["docs/README.md"]] == ["README.md"]


def test_pages_that_the_source_names_exist():
    files = source_files("src/**/*.py", "src/**/*.js", "benchmarks/*.py", "ontologies/*", "queries/**/*.rq", "*.toml")
    assert files
    named = [(path.name, page) for path, text in files.items() for page in re.findall(r"\bdocs/[\w/-]+\.md", text)]
    assert [(file, page) for file, page in named if page not in PAGES] == []
