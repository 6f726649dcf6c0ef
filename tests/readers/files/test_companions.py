import os
from dataclasses import replace
from types import SimpleNamespace

import pytest

from provgraph.ingest.kept_options import LoadOptions
from provgraph.ingest.load import load_contents
from provgraph.ingest.plan import no_progress
from provgraph.model.lineage import Settings
from provgraph.readers import registry
from provgraph.readers.files.companions import DiskTree, Nearby, TreeNearby
from provgraph.readers.sql import reader as sql
from tests.support import arrows, write

FILES = dict.fromkeys(["top/in/a.x", "top/in/B.Y", "top/in/.c.y", "top/in/sub/d.y", "top/by/e.y", "f.y"], b"")


@pytest.mark.parametrize(
    ("pattern", "found"),
    [("*", ["B.Y"]), ("**/*.y", ["B.Y", "sub/d.y"]), ("..\\BY\\*.y", ["../by/e.y"]), ("/f.y", []), ("none/*", [])],
)
def test_files_are_found_alike_on_disk_and_in_memory(tmp_path, pattern, found):
    folder = (write(tmp_path, FILES) / "top/in").as_posix()
    assert list(TreeNearby(DiskTree(tmp_path / "top"), f"{folder}/a.x", folder)(pattern)) == found
    assert list(Nearby.among("top/in/a.x", FILES)(pattern)) == found


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_nothing_outside_the_root_is_found(tmp_path):
    folder = write(tmp_path, FILES) / "top/in"
    (folder / "link.z").symlink_to(tmp_path / "f.y")
    nearby = TreeNearby(DiskTree(tmp_path / "top"), f"{folder}/a.x", str(folder))
    assert [nearby(pattern) for pattern in ("../../f.y", "*.z", "../**/e.y")] == [{}, {}, {}]


@pytest.fixture
def copies(monkeypatch):
    """A format whose file names a view, and whose companions name the tables that it copies."""

    def read(source, catalog):
        selects = " UNION ALL ".join(f"SELECT * FROM {one.decode()}" for one in source.nearby("*.from").values())
        text = f"CREATE VIEW {source.content.decode()} AS {selects};"
        return sql.read_text(text, replace(source, settings=Settings(dialect="postgres")), catalog)

    reader = SimpleNamespace(
        EDITION="1",
        check=lambda settings: None,
        recognises=lambda source: source.job.endswith(".copy"),
        companion=lambda source: "It names a table." if source.job.endswith(".from") else None,
        survey=lambda source: (set(), set()),
        read=read,
    )
    monkeypatch.setitem(registry.readers(), "copy", reader)


def test_a_file_is_read_again_when_a_companion_changes_comes_or_goes(copies, space, load, tmp_path):
    load({"ddl.sql": "CREATE TABLE s (a int); CREATE TABLE t (a int);"})
    folder = write(tmp_path / "in", {"v.copy": "v", "1.from": "s"})
    assert [[file.status for file in space.load(folder).files] for _ in range(2)] == [
        ["skipped", "success"],
        ["skipped", "unchanged"],
    ]
    space.load(write(folder, {"1.from": "t"}))
    assert arrows(space.edges()) == {"t.a -> v.a data"}
    space.load(write(folder, {"2.from": "s"}))
    assert arrows(space.edges()) == {"t.a -> v.a data", "s.a -> v.a data"}
    (folder / "1.from").unlink()
    space.load(folder)
    assert arrows(space.edges()) == {"s.a -> v.a data"}
    assert space.original("v.copy", 2, companion="1.from") == b"t"


def test_a_file_from_memory_is_read_again_with_its_stored_companions(copies, space, load):
    load_contents(space._store, {"in/v.copy": b"v"}, LoadOptions(Settings()), no_progress, beside={"in/1.from": b"s"})
    space.rebuild()
    load({"ddl.sql": "CREATE TABLE s (a int);"})
    assert arrows(space.edges()) == {"s.a -> v.a data"}
