"""What dbt's templates declare is reused from one load to the next."""

import base64
import zlib

import pytest

import provgraph
from provgraph.ingest import load as loading
from provgraph.ingest.dbt_results import _key
from provgraph.readers.projects.dbt import template_results, templates
from provgraph.readers.sandbox import TOO_LARGE, TOO_LONG
from tests.support import arrows, write

PROJECT = {
    "dbt_project.yml": "name: shop\nconfig-version: 2\nvars: {table: paid}\n",
    "macros/named.sql": "{% macro named() %}{{ return(var('table')) }}{% endmacro %}",
    "models/a.sql": "{{ config(alias=named()) }} SELECT id FROM orders",
    "models/b.sql": "SELECT id FROM {{ ref('a') }}",
}
EDITS = {
    "a model": {"models/a.sql": "{{ config(alias='due') }} SELECT id FROM orders"},
    "a macro": {"macros/named.sql": "{% macro named() %}{{ return('due') }}{% endmacro %}"},
    "a variable": {"dbt_project.yml": "name: shop\nconfig-version: 2\nvars: {table: due}\n"},
}
ERASURES = {
    "prune": lambda space: space.prune(job="dbt/models/a.sql", force=True),
    "delete the space": lambda space: space.delete_space(),
}


@pytest.fixture
def runs(monkeypatch):
    """The nodes whose templates are run from now on."""
    nodes, sandboxed = [], template_results.sandboxed

    def noting(function, shared, node, answer):
        nodes.append(node.name)
        return sandboxed(function, shared, node, answer=answer)

    monkeypatch.setattr(template_results, "sandboxed", noting)
    return nodes


def kept(space):
    packed = space._store.log().statement_results(space._store.space_id(), _key("shop"))
    return zlib.decompress(packed).decode() if packed else ""


def test_only_an_edited_model_is_parsed_again(space, tmp_path, runs):
    space.load(write(tmp_path / "dbt", PROJECT))
    runs.clear()
    assert space.diff_folder("dbt").changes == []
    assert runs == []
    space.load(write(tmp_path / "dbt", {"models/b.sql": "SELECT id AS n FROM {{ ref('a') }}"}))
    assert set(runs) == {"b"}


@pytest.mark.parametrize("edit", EDITS)
def test_a_reload_gives_what_a_first_load_does(space, tmp_path, edit):
    space.load(write(tmp_path / "dbt", PROJECT))
    space.load(write(tmp_path / "dbt", EDITS[edit]))
    with provgraph.open(":memory:") as fresh:
        fresh.load("dbt")
        assert arrows(space.edges()) == arrows(fresh.edges()) == {"orders.id -> due.id data", "due.id -> b.id data"}


def test_secrets_and_the_values_of_variables_are_not_kept(space, tmp_path):
    models = {
        "models/c.sql": "{{ config(tags=[var('key')]) }} SELECT 1 AS one",
        "models/e.sql": "{{ config(meta={var('key'): true}) }} SELECT 1 AS one",
        "models/d.sql": """{{ config(pre_hook="ALTER USER etl PASSWORD 'hunter2'") }} SELECT 1 AS one""",
    }
    space.load(write(tmp_path / "dbt", PROJECT | models), variables={"key": "k-51966"})
    assert "paid" in kept(space)
    assert "k-51966" not in kept(space)
    assert "hunter2" not in kept(space)


@pytest.mark.parametrize("limit", [TOO_LONG, TOO_LARGE])
def test_a_template_that_met_a_limit_is_run_again(space, tmp_path, monkeypatch, limit):
    sandboxed = template_results.sandboxed

    def overloaded(function, shared, node, answer):
        if function is templates.parse and node.name == "b":
            return templates.Parsed([], [], (limit, 1), False)
        return sandboxed(function, shared, node, answer=answer)

    with monkeypatch.context() as patch:
        patch.setattr(template_results, "sandboxed", overloaded)
        assert not space.load(write(tmp_path / "dbt", PROJECT)).ok
    assert space.load("dbt").ok
    assert "paid.id -> b.id data" in arrows(space.edges())


@pytest.mark.parametrize("erase", ERASURES)
def test_erasure_leaves_no_result_in_any_file(disk, tmp_path, erase):
    disk.load(write(tmp_path / "dbt", PROJECT))
    start = base64.b64encode(disk._store.log().statement_results(disk._store.space_id(), _key("shop")))[:60]

    def holders():
        return [path for path in disk.folder.rglob("*") if path.is_file() and start in path.read_bytes()]

    assert "paid" in kept(disk)
    assert holders()
    ERASURES[erase](disk)
    assert holders() == []


def test_results_do_not_outlast_a_pruning_that_ends_before_the_load(disk, tmp_path, monkeypatch):
    load = loading.load

    def overtaken(*arguments):
        report = load(*arguments)
        with provgraph.open(disk.folder) as other:
            other.prune(job="dbt/models/a.sql", force=True)
        return report

    monkeypatch.setattr(loading, "load", overtaken)
    disk.load(write(tmp_path / "dbt", PROJECT))
    assert kept(disk) == ""
