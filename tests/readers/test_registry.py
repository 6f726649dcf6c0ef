"""Readers that another package adds."""

import re
import sys

import pytest

from provgraph.readers.registry import readers
from tests.support import ROOT, arrows, write

EXAMPLE = re.search(r"```py\n(.*?)```", (ROOT / "docs/extending.md").read_text(encoding="utf-8"), re.S)[1]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(code):
        files = {
            "arrow_reader.py": code,
            "arrow_reader-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: arrow-reader\nVersion: 1\n",
            "arrow_reader-1.dist-info/entry_points.txt": "[provgraph.readers]\narrows = arrow_reader\n",
        }
        monkeypatch.syspath_prepend(write(tmp_path / "site", files))
        sys.modules.pop("arrow_reader", None)
        readers.cache_clear()

    yield install
    readers.cache_clear()
    sys.modules.pop("arrow_reader", None)


def test_documented_example_gives_edges_that_join_those_of_sql(install, load, space):
    install(EXAMPLE)
    files = {
        "fares.arrows": "raw.rides.cents -> mart.fares.fare\n",
        "totals.sql": "CREATE VIEW totals AS SELECT SUM(fare) AS total FROM mart.fares",
    }
    assert load(files, dialect="postgres").ok
    assert arrows(space.lineage("totals.total").edges) == {
        "raw.rides.cents -> mart.fares.fare data",
        "mart.fares.fare -> totals.total data",
    }


def test_input_error_is_reported_at_its_line_and_keeps_previous_edges(install, load, space):
    install(EXAMPLE)
    load({"fares.arrows": "a.x -> b.y\n"})
    (file,) = load({"fares.arrows": "a.x -> b.z\nnonsense\n"}).files
    assert (file.status, file.problems[0].line) == ("other-error", 2)
    assert "a.x -> b.y data" in arrows(space.edges())


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("datasets=tuple(datasets)", "datasets=()", "a.x, but `datasets` does not list"),
        (", columns=tuple(sorted(columns[name]))", "", "a.x, but `datasets` does not list"),
        ("ProcessEdge(start, end, DATA)", "ProcessEdge(start, end, DATA, (3,))", "has no step 3"),
        ("ProcessEdge(start, end, DATA)", "ProcessEdge(start, end, 'copy')", "'copy' is not a kind of edge"),
        ("Dataset(name, name.dataset,", "Dataset(name, name.dataset, 'sheet',", "'sheet' is not a type of dataset"),
        ('Reading("success"', 'Reading("ok"', "'ok' is not a status"),
    ],
)
def test_a_malformed_reading_fails_its_file_alone(right, wrong, message, install, load, space):
    install(EXAMPLE.replace(right, wrong))
    file, other = load({"fares.arrows": "a.x -> b.y\n", "good.sql": "CREATE VIEW v AS SELECT x FROM a"}).files
    assert (file.status, other.status) == ("other-error", "success")
    assert message in file.problems[0].message
    assert space.verify().ok


@pytest.mark.parametrize(
    "statement",
    [
        "from provgraph.model.revisions import Reading, Rewrite, Settings",
        "from provgraph.model.shapes import Catalog",
        "from provgraph.readers.nearby import Nearby",
        "from provgraph.readers.registry import Link",
    ],
)
def test_reader_that_imports_a_moved_module_is_told_how_to_upgrade(install, statement):
    install(f"{statement}\n{EXAMPLE}")
    with pytest.warns(UserWarning, match=r'"arrows" .* is left out: .* from provgraph\.readers\.registry, where'):
        assert "arrows" not in readers()


def test_reader_that_lacks_another_package_gets_no_upgrade_advice(install):
    install("import no_such_module")
    with pytest.warns(UserWarning, match=r"is left out: ModuleNotFoundError\(.*\)$"):
        assert "arrows" not in readers()


def test_edges_of_a_reader_that_is_left_out_survive_the_next_load(install, load, space):
    install(EXAMPLE)
    files = {"fares.arrows": "a.x -> b.y\n", "c.sql": "CREATE TABLE c (id int)"}
    load(files)
    install(f"import provgraph.model.revisions\n{EXAMPLE}")
    with pytest.warns(UserWarning, match="is left out"):
        load(files)
    assert "a.x -> b.y data" in arrows(space.edges())
