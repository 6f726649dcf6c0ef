import json
import shutil

import pytest

import provgraph
from provgraph.ingest.tasks.sources import path_filter
from tests.support import arrows, write

SETUP = """
[space]
environment = "Prod."
systems = ["CRM", "Café"]

[tasks.nightly]
source = "sql"
folder = "finance/daily"
exclude = ["old/"]
dialect = "postgres"
runners = ["ann"]
variables = { table = "orders" }
rules = [{ type = "regex", pattern = 'PICK\\b', replacement = "SELECT" }]

[namespaces.dw]
type = "postgres"
connections = ["DW"]

[tasks.live]
source = "postgresql://reader@db/dw"
password_variable = "DW_PASSWORD"
"""


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "repo", {"setup.toml": SETUP, "sql/v.sql": "CREATE VIEW v AS PICK a FROM ${table};"})


def changes(found):
    return [f"{one.change} {one.name}" for one in found]


def test_a_set_up_goes_to_a_file_and_back_and_moves_with_its_folder(space, project, tmp_path):
    assert changes(space.apply_setup(project / "setup.toml")) == [
        "added space",
        "added dw",
        "added live",
        "added nightly",
    ]
    (project / "setup.toml").write_text(space.setup(project), encoding="utf-8")
    assert space.apply_setup(project / "setup.toml") == []
    moved = shutil.move(project, tmp_path / "elsewhere")
    with provgraph.open(tmp_path / "deep/store") as other:
        other.apply_setup(moved / "setup.toml")
        assert other.setup(moved) == space.setup(project)
        assert (other.profile().environment, other.task("nightly").runners) == ("production", ["ann"])
        assert other.run_task("nightly").ok
        assert arrows(other.edges()) == {"orders.a -> v.a data"}


def test_what_the_file_lacks_is_removed_only_when_asked(space, project):
    space.apply_setup(project / "setup.toml")
    space.run_task("nightly")
    write(project, {"less.toml": '[tasks.live]\nsource = "sqlite:///dw.db"'})
    assert changes(space.apply_setup(project / "less.toml")) == [
        "kept space",
        "kept dw",
        "changed live",
        "kept nightly",
    ]
    assert changes(space.apply_setup(project / "less.toml", prune=True, dry_run=True))[-1] == "removed nightly"
    assert space.edges() != []
    space.apply_setup(project / "less.toml", prune=True)
    assert (space.edges(), [task.source for task in space.tasks()]) == ([], ["sqlite:///repo/dw.db"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_file_may_be_saved_in_another_way(space, project, encoding):
    space.apply_setup(project / "setup.toml")
    (project / "setup.toml").write_bytes(SETUP.replace("\n", "\r\n").encode(encoding))
    assert space.apply_setup(project / "setup.toml") == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[task.x]", r"Did you mean \[tasks\]"),
        ('[tasks.x]\nsource = "a"\nexclud = ["b"]', r'\[tasks.x\].*Did you mean "exclude"'),
        ('[tasks.x]\nsource = "a"\nengine = "tsql"', 'Did you mean "dialect"'),
        ("[tasks.x]\nkind = 'etl'", "needs a source"),
        ("[tasks.x]\nsource = 3", "must be text"),
        ("[tasks.x]\nsource = 'a'\nforced_binding = 'yes'", "true or false"),
        ("[tasks.x]\nsource = 'a'\ndialect = 'postgress'", "Did you mean postgres"),
        ("[tasks.x]\nsource = 'a'\nrules = [{type = 'regex'}]", "Rule 1"),
        ("[tasks.x]\nsource = 'postgresql://u:p@h/d'", "no password"),
        ("[tasks.'a/b']\nsource = 'a'", "is not a valid task name"),
        ("[namespaces.x]\naliases = ['dw']", "cannot be bound"),
        ("[tasks]\nx = 1", "must be a table"),
        ("[tasks.x", "not valid TOML.*line"),
    ],
)
def test_a_fault_anywhere_in_the_file_is_named_and_nothing_is_applied(disk, project, text, message):
    write(project, {"setup.toml": f"{SETUP}\n{text}\n"})
    with pytest.raises(provgraph.UsageError, match=f"setup.toml.*{message}"):
        disk.apply_setup(project / "setup.toml")
    assert not disk.folder.exists()


def test_environments_never_mix(space, project, load):
    space.set_profile(environment="dev")
    space.set_profile(environment="test")
    load("SELECT a FROM s;")
    with pytest.raises(provgraph.UsageError, match="holds test lineage"):
        space.apply_setup(project / "setup.toml")
    with pytest.raises(provgraph.UsageError, match="holds test lineage"):
        space.set_profile(environment=None)
    assert space.tasks() == []


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("*.sql", "a.sql d/b.SQL d/e/c.sql"),
        ("/*.sql", "a.sql"),
        ("d/*.sql", "d/b.SQL"),
        ("d\\**\\*.sql", "d/b.SQL d/e/c.sql"),
        ("e", "d/e/c.sql e"),
        ("e/", "d/e/c.sql"),
        ("./d", "d/b.SQL d/e/c.sql"),
    ],
)
def test_patterns_work_as_in_gitignore(pattern, matched):
    assert " ".join(filter(path_filter([pattern], []), ["a.sql", "d/b.SQL", "d/e/c.sql", "e"])) == matched


def test_the_commands_take_a_space_from_nothing_to_a_traced_folder(run, project):
    assert run("space", "create", "sales", "--environment", "test", "--engine", "postgres").code == 0
    assert run("space", "create", "sales").code == run("space", "set", "sails", "--owner", "ann").code == 1

    def task(*words):
        return run("task", *words, "--space", "sales")

    assert task("add", "t", "repo/sql", "--folder", "finance/daily", "--exclude", "x", "--var", "table=s").code == 0
    assert [task("add", "t", "repo").code, task("set", "tt").code, task("run").code] == [2, 1, 2]
    assert json.loads(task("set", "t", "--exclude", "", "--format", "json").out)["exclude"] == []
    assert (task("try", "t").code, task("run", "t").code) == (1, 1)
    write(project, {"sql/w.sql": "SELECT a FROM s;"})
    assert (task("run", "--folder", "finance").code, task("run", "--folder", "fin").code) == (3, 1)
    write(project, {"sql/v.sql": "SELECT b FROM s;"})
    ran = task("run", "--all", "--failed", "--format", "json")
    assert (ran.code, [file["path"] for file in json.loads(ran.out)["files"]]) == (0, ["t/v.sql"])
    assert len(task("runs", "--format", "csv").out.splitlines()) == 4
    assert "finance/daily" in task("list", "--format", "csv").out
    assert run("original", "v.sql", "--space", "sales").out == "SELECT b FROM s;"
    assert [one["environment"] for one in json.loads(run("space", "list", "--format", "json").out)] == ["test"]
    assert "2 files" in task("remove", "t").out
    assert [run("space", "delete", "sales", *words).code for words in ([], ["--yes"], ["--yes"])] == [2, 0, 1]
