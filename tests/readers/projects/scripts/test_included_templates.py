"""A template that other loaded files include or extend has no lineage of its own."""

import pytest

from tests.support import arrows, write

BASE = "INSERT INTO o (x) SELECT {% block c %}a{% endblock %} FROM s"
CHILD = "{% extends 'base.sql' %}{% block c %}b{% endblock %}"


@pytest.mark.parametrize("folder", ["", "templates/"])
def test_a_parent_counts_only_while_no_file_extends_it(space, tmp_path, folder):
    project = write(tmp_path / "p", {f"{folder}base.sql": BASE, "q.sql": CHILD})
    report = space.load(project)
    assert arrows(space.edges()) == {"s.b -> o.x data"}
    assert [note for file in report.files for note in file.notes if "as part of" in note and "q.sql" in note]

    space.load(write(project, {"q.sql": "SELECT 1"}))
    assert arrows(space.edges()) == {"s.a -> o.x data"}


def test_included_fragments_give_no_edges_and_no_errors(space, tmp_path):
    files = {
        "q.sql": "INSERT INTO o (x, y) SELECT {% include 'items.sql' %} FROM ({% include 'rows.sql' %}) r",
        "items.sql": "a, b",
        "rows.sql": "SELECT a, b FROM s",
    }
    assert space.load(write(tmp_path / "p", files)).ok
    assert arrows(space.edges()) == {"s.a -> o.x data", "s.b -> o.y data"}


def test_a_script_whose_macros_are_imported_keeps_its_edges(space, tmp_path):
    files = {
        "q.sql": "{% import 'lib.sql' as lib %}INSERT INTO o (x) SELECT {{ lib.pick() }} FROM s",
        "lib.sql": "{% macro pick() %}a{% endmacro %}INSERT INTO p (y) SELECT b FROM s",
    }
    space.load(write(tmp_path / "p", files))
    assert arrows(space.edges()) == {"s.a -> o.x data", "s.b -> p.y data"}


def test_an_included_query_still_fills_its_target(space, tmp_path):
    files = {"q.sql": "SELECT a FROM ({% include 'rows.sql' %}) r", "rows.sql": "SELECT a FROM s"}
    space.load(write(tmp_path / "p", files), target="m.{stem}")
    assert arrows(space.edges()) == {"s.a -> m.q.a data", "s.a -> m.rows.a data"}
