"""A damaged project gives lineage that can be stored, or a clear error."""

import random
import shutil
from pathlib import Path

import provgraph
from tests.readers.bi.test_fuzz import damaged

MANIFEST = """{"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
"adapter_type": "postgres"}, "sources": {"source.p.s": {"name": "s", "schema": "r"}},
"nodes": {"snapshot.p.a": {"name": "a", "schema": "m", "raw_code": "select k from {{ ref('e') }} e", "columns": {"k":
{"name": "k", "description": "x"}}, "config": {"unique_key": ["k"], "strategy": "check", "check_cols": "all"},
"depends_on": {"nodes": ["model.p.e"]}}, "model.p.e": {"name": "e", "compiled_code": "select k from r.s",
"config": {"materialized": "ephemeral"}, "depends_on": {"nodes": ["source.p.s"]}}}}"""


def assert_no_crash(path):
    with provgraph.open(":memory:") as space:
        files = space.load(path).files
        assert [one for file in files for one in file.problems if "reader failed" in one.message] == []
        return len(space.edges())


def test_damaged_manifest(tmp_path, rounds):
    chance, found = random.Random(7), 0
    for _ in range(60 * rounds):
        (tmp_path / "manifest.json").write_text(damaged(MANIFEST, chance))
        found += assert_no_crash("manifest.json")
    assert found


def test_damaged_checkout(tmp_path, rounds):
    project = shutil.copytree(Path(__file__).with_name("bikes"), tmp_path / "bikes")
    files = sorted(path for path in project.rglob("*") if path.is_file())
    files += [path for path in files if path.suffix == ".yml"] * 2
    chance, found = random.Random(7), 0
    for _ in range(15 * rounds):
        before = {path: path.read_text() for path in chance.sample(files, 6)}
        for path, text in before.items():
            path.write_text(damaged(text, chance))
        found += assert_no_crash(project)
        for path, text in before.items():
            path.write_text(text)
    assert found
