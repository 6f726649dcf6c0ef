"""What dbt's templates declare is reused from one load to the next."""

import zlib

import pytest

import provgraph
from provgraph.ingest.dbt_results import _key
from provgraph.readers.projects.dbt import template_results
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
        "models/d.sql": """{{ config(pre_hook="ALTER USER etl PASSWORD 'hunter2'") }} SELECT 1 AS one""",
    }
    space.load(write(tmp_path / "dbt", PROJECT | models), variables={"key": "k-51966"})
    assert "paid" in kept(space)
    assert "k-51966" not in kept(space)
    assert "hunter2" not in kept(space)
