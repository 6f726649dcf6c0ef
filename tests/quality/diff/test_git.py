import json
import shutil

import pytest

import provgraph
from tests.support import write

FILES = {
    "sql/ddl.sql": "CREATE TABLE rides (\n  id int,\n  cents int,\n  spare int\n);",
    "sql/fares.sql": "CREATE VIEW fares AS\nSELECT id,\n  cents / 100 AS fare\nFROM rides;",
}
WITHOUT_CENTS = {"sql/ddl.sql": FILES["sql/ddl.sql"].replace("  cents int,\n", "")}
DBT = {
    ".gitignore": "dbt_packages/\ntarget/\nbuild/\n",
    "shop/dbt_project.yml": "name: shop",
    "shop/packages.yml": "packages: [{package: acme/tools, version: 1.0.0}]",
    "shop/models/staging/stg.sql": "select id, {{ tools.euros('cents') }} as fare from {{ ref('rates') }}",
    "shop/models/marts/fct.sql": "select id, fare from {{ ref('stg') }}",
}
INSTALLED = {
    "shop/dbt_packages/tools/dbt_project.yml": "name: tools",
    "shop/dbt_packages/tools/macros/euros.sql": "{% macro euros(c) %}{{ c }} / 100{% endmacro %}",
    "shop/dbt_packages/tools/models/rates.sql": "select id, cents from raw.rates",
    "build/old.sql": "CREATE VIEW stg AS SELECT 1 AS id, 2 AS fare",
}


def needs(ran):
    changes = json.loads(ran.out)["changes"]
    return [(one["column"], need["file"], need["line"]) for one in changes for need in one["needs"]]


def gate(run, path=".", against="main", *more):
    return run("diff", path, "--against", against, "--format", "json", *more)


@pytest.mark.parametrize(("exported", "code"), [("sql", 0), ("../elsewhere", 1)])
def test_committed_export_is_a_user_only_if_it_is_of_other_files(commit, run, space, tmp_path, exported, code):
    write(tmp_path / "p", FILES)
    write(tmp_path / "elsewhere", {"report.sql": "CREATE VIEW report AS SELECT cents FROM rides"})
    space.load(tmp_path / "p" / exported)
    space.export("p/lineage.ttl")
    commit({})
    write(tmp_path / "p", WITHOUT_CENTS | {"sql/fares.sql": "CREATE VIEW fares AS SELECT id FROM rides"})
    assert gate(run, "p").code == code


@pytest.mark.parametrize("state", ["edited", "staged", "committed"])
def test_a_checkout_is_compared_and_left_as_it_is(state, commit, git, run, tmp_path):
    commit(FILES)
    assert run("diff", ".", "--against", "main")[:2] == (0, "From main to .: no change in lineage.\n")
    (commit if state == "committed" else lambda files: write(tmp_path, files))(WITHOUT_CENTS)
    if state == "staged":
        git("add", "-A")
    status = git("status", "--porcelain", "--ignored")
    ran = gate(run)
    assert (ran.code, needs(ran)) == (1, [("cents", "sql/fares.sql", 3)])
    assert [(one["file"], one["line"]) for one in json.loads(ran.out)["changes"]] == [("sql/ddl.sql", 3)]
    assert (git("status", "--porcelain", "--ignored"), (tmp_path / ".provgraph").exists()) == (status, False)


def test_new_deleted_and_renamed_files_count(commit, git, tmp_path):
    commit(FILES)
    git("mv", "sql/fares.sql", "sql/é, 100%.sql")
    assert provgraph.diff(".", "main").changes == []
    write(tmp_path, {"sql/new.sql": "CREATE VIEW tips AS SELECT tip FROM rides"})
    assert [one.file for one in provgraph.diff(".", "main").errors] == ["sql/new.sql"]
    (tmp_path / "sql/new.sql").unlink()
    (tmp_path / "sql/ddl.sql").unlink()
    assert [(one.dataset, one.breaks) for one in provgraph.diff(".", "main").changes if one.breaking] == [
        ("rides", ["sql/é, 100%.sql"])
    ]


def test_a_subfolder_names_files_from_the_top_and_reads_only_itself(commit, run, tmp_path, monkeypatch):
    commit(FILES | {"other/v.sql": "CREATE VIEW w AS SELECT cents FROM rides"})
    commit(WITHOUT_CENTS)
    monkeypatch.chdir(tmp_path / "sql")
    assert needs(gate(run)) == [("cents", "sql/fares.sql", 3)]
    assert len(needs(gate(run, ".."))) == 2


def test_a_branch_that_is_behind_is_compared_with_the_merge_base(commit, git, run):
    commit(FILES)
    git("switch", "main")
    commit({"sql/later.sql": "CREATE VIEW later AS SELECT fare FROM fares"})
    git("switch", "pr")
    commit({"README.md": "Rides"})
    ran = run("diff", ".", "--against", "main")
    assert (ran.code, ran.out) == (0, f"From main at {git('rev-parse', 'HEAD~')[:7]} to .: no change in lineage.\n")


def test_clones_as_ci_makes_them(commit, git, run, tmp_path):
    commit(FILES)
    commit(WITHOUT_CENTS)
    git("clone", "--branch", "pr", tmp_path.as_uri(), ".whole")
    git("clone", "--depth", "1", "--branch", "pr", tmp_path.as_uri(), ".one")
    git("clone", "--depth", "1", "--no-single-branch", "--branch", "pr", tmp_path.as_uri(), ".both")
    assert needs(gate(run, ".whole")) == [("cents", "sql/fares.sql", 3)]
    for ran in (gate(run, ".one"), gate(run, ".both")):
        assert (ran.code, ran.out) == (2, "")
        assert "shallow clone" in ran.err and "fetch-depth: 0" in ran.err


def test_a_sparse_checkout_is_compared_whole(commit, git, run):
    commit(FILES | {"other/v.sql": "CREATE VIEW w AS SELECT cents FROM rides"})
    git("sparse-checkout", "set", "sql")
    assert gate(run).code == 0
    commit(WITHOUT_CENTS)
    assert needs(gate(run)) == [("cents", "other/v.sql", 1), ("cents", "sql/fares.sql", 3)]


def test_ignored_files_and_installed_packages_are_not_a_change(commit, run, tmp_path, monkeypatch):
    commit(DBT)
    write(tmp_path, INSTALLED)
    diff = provgraph.diff(".", "main")
    assert (diff.changes, diff.problems, diff.ok) == ([], [], True)
    write(tmp_path, {"shop/models/staging/stg.sql": "select id from {{ ref('rates') }}"})
    monkeypatch.chdir(tmp_path / "shop/models/staging")  # a project is read whole
    assert needs(gate(run)) == [("fare", "shop/models/marts/fct.sql", 1)]


def test_a_second_work_tree_borrows_the_packages(commit, git, tmp_path):
    commit(DBT)
    write(tmp_path, INSTALLED)
    shutil.rmtree(tmp_path / "build")
    git("worktree", "add", "base", "main")
    for against in ("base", "main"):
        diff = provgraph.diff(".", against)
        assert (diff.changes, diff.problems, diff.ok) == ([], [], True)


def test_other_versions_of_packages_are_not_checked(commit, tmp_path):
    commit(DBT)
    write(tmp_path, INSTALLED | {"shop/packages.yml": "# Tools\n" + DBT["shop/packages.yml"]})
    assert provgraph.diff(".", "main").ok
    write(tmp_path, {"shop/packages.yml": DBT["shop/packages.yml"].replace("1.0.0", "2.0.0")})
    assert [one.file for one in provgraph.diff(".", "main").unchecked] == ["shop/packages.yml"]


def test_a_local_package_beside_the_project_is_compared_too(commit, run):
    files = {"shop/dbt_project.yml": "name: shop", "shop/packages.yml": "packages: [{local: ../core}]"}
    files |= {"shop/models/fct.sql": "select fare from {{ ref('stg') }}", "core/dbt_project.yml": "name: core"}
    commit(files | {"core/models/stg.sql": "select 1 as fare"})
    commit({"core/models/stg.sql": "select 1 as price"})
    assert needs(gate(run, "shop")) == [("fare", "shop/models/fct.sql", 1)]


def test_options_hold_for_both_sides_and_a_store_lends_its_own(commit, run):
    commit({"ddl.sql": "CREATE TABLE sales.t (a int, b int)", "v.sql": "CREATE VIEW v AS SELECT b FROM ${db}.t"})
    assert run("load", ".", "--var", "db=sales", "--store", ".kept").code == 0
    commit({"ddl.sql": "CREATE TABLE sales.t (a int)", ".gitignore": ".kept"})
    for words in (["--var", "db=sales", "--dialect", "hive"], ["--store", ".kept"]):
        assert needs(gate(run, ".", "main", *words)) == [("b", "v.sql", 1)]
    assert provgraph.diff(".", "main", variables={"db": "other"}).ok


def test_a_folder_named_like_the_branch(commit, run, tmp_path):
    commit({"main/ddl.sql": FILES["sql/ddl.sql"]} | {"sql/fares.sql": FILES["sql/fares.sql"]})
    assert gate(run).code == 0
    ran = gate(run, "sql")
    assert (ran.code, "both a path and a git revision" in ran.err) == (2, True)
    assert gate(run, "sql", "main~0").code == 0


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([".", "--against", "mian"], "not a task, folder, file or git revision"),
        ([".", "--against", "--output=x"], "not a task, folder, file or git revision"),
        ([".", "--against", ""], "not a task, folder, file or git revision"),
        (["nowhere", "--against", "main"], "no such file"),
        (["docs", "--against", "main"], "a file that provgraph reads"),
        (["build", "--against", "main"], "git tracks nothing"),
        (["."], "--against main"),
        ([".", "--against", "main", "--dialect", "klingon"], "klingon"),
        ([".", "--against", "main", "--rules", "none.toml"], "none.toml"),
        ([".", "--against", "main", "--summary", "no/such.md"], "no/such.md"),
        (["sql", "--against", "docs/a.md"], "cannot be compared"),
        (["--from", "2020-01-01"], "store"),
    ],
)
def test_a_failure_to_run_exits_with_2(words, said, commit, run, tmp_path):
    commit(FILES | {"docs/a.md": "Rides", ".gitignore": "build/"})
    write(tmp_path, {"build/a.sql": "SELECT 1"})
    ran = run("diff", *words)
    assert (ran.code, ran.out, said in ran.err) == (2, "", True), ran.err


def test_a_fault_of_provgraph_exits_with_2(commit, run, monkeypatch):
    commit(FILES)
    monkeypatch.setattr("provgraph.quality.diff.compare.compare", lambda *_, **__: 1 / 0)
    assert gate(run).code == 2
