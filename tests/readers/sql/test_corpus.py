"""Real SQL, checked against other readers of it."""

import csv
import re
from functools import cache

import pytest
import sqlglot
from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.qualify import qualify

import provgraph
from provgraph.lineage.catalog.space_catalog import RecordingCatalog, SpaceCatalog
from provgraph.model.lineage import Settings
from provgraph.readers.registry import Source
from provgraph.readers.sql import reader
from provgraph.readers.sql.parse.detect_dialect import detect_dialect
from tests.support import shared

FOLDERS = {"procedures/tsql": "tsql", "procedures/plsql": "oracle", "procedures/plpgsql": "postgres", "hive": "hive"}


@cache
def loaded(corpus):
    with provgraph.open(":memory:") as space:
        return space.load(shared(f"corpus/sql/{corpus}"), dialect="postgres"), list(space.edges())


def last(dataset):
    return dataset.split(".")[-1].lower()


def columns_by_sqlglot(corpus):
    """Every table's columns, with `*` expanded by sqlglot's optimiser."""
    texts = (path.read_text(encoding="utf-8") for path in sorted(shared(f"corpus/sql/{corpus}").rglob("*.sql")))
    trees = [tree for text in texts if "CREATE TABLE" in text for tree in sqlglot.parse(text, "postgres")]
    tables = {}
    for tree in (tree for tree in trees if isinstance(tree, exp.Create) and tree.kind == "TABLE"):
        if query := tree.expression:
            if query.is_star:
                query = qualify(query, dialect="postgres", validate_qualify_columns=False)
            tables[tree.this.name.lower()] = set(normalize_identifiers(query, dialect="postgres").named_selects)
        else:
            defined = (part for part in tree.this.expressions if isinstance(part, exp.ColumnDef))
            tables[tree.this.this.name.lower()] = {part.name.lower() for part in defined}
    return tables


@pytest.mark.parametrize("corpus", ["mimic", "tpcds"])
def test_every_file_loads_and_every_edge_joins_columns_that_exist(corpus):
    report, edges = loaded(corpus)
    assert {file.status for file in report.files} == {"success"}
    tables = columns_by_sqlglot(corpus)
    ends = {(last(e.source_dataset), e.source_column) for e in edges}
    ends |= {(last(e.target_dataset), e.target_column) for e in edges}
    assert len(ends) > 900
    assert {(table, column) for table, column in ends if column not in {None, *tables[table]}} == set()
    assert not any(edge.opaque for edge in edges)


@pytest.mark.parametrize("corpus", ["mimic", "tpcds"])
def test_edges_that_two_other_tools_agree_on_are_found(corpus):
    lines = (line for line in shared("cases/sql-agreed.tsv").read_text("utf-8").splitlines() if line[0] != "#")
    agreed = {tuple(row[1:]) for row in csv.reader(lines, delimiter="\t") if row[0] == corpus}
    ours = {
        (last(e.source_dataset), e.source_column, last(e.target_dataset), e.target_column.lower())
        for e in loaded(corpus)[1]
        if e.target_column and e.kind in ("data", "column-control")
    }
    assert len(agreed) > 500
    assert agreed - ours == set()


def scripts(folder):
    for path in sorted(shared(f"corpus/sql/{folder}").rglob("*.*")):
        yield path, re.sub(r"\$\{hiveconf:(\w+)\}", r"\1", path.read_text(encoding="utf-8-sig", errors="replace"))


def listed_columns(text):
    """Each CREATE TABLE with a list, and the first words of the list's items that are not constraints."""
    code = re.sub(r"--[^\n]*|/\*.*?\*/|'[^']*'", " ", text, flags=re.DOTALL)
    for head in re.finditer(r"(?im)^\s*create\s+(?:external\s+)?table\s+(?:if not exists\s+)?([^(#;]+?)\s*\(", code):
        rest = code[head.end() : head.end() + 20_000]
        if re.search(r"(?i)\sas\s", head[1] + " ") or re.search(r"(?i)\binherits\b", rest.split(";")[0]):
            continue
        partitions = re.search(r"(?i)partitioned by\s*\(([^)]*)\)", rest.split(";")[0])
        depth, flat = 1, ""
        for character in rest:
            depth += (character == "(") - (character == ")")
            if not depth:
                break
            flat += character if depth == 1 else ""
        items = flat.split(",") + (partitions[1].split(",") if partitions else [])
        words = [re.match(r"\s*(\[[^\]]+\]|\"[^\"]+\"|\w+)", item)[1].lower() for item in items if item.strip()]
        others = ("constraint", "primary", "foreign", "unique", "check", "index", "period")
        yield last(head[1]).strip('[]"'), [word.strip('[]"') for word in words if word not in others]


@pytest.mark.parametrize(("folder", "dialect"), FOLDERS.items())
def test_every_create_table_gives_all_its_columns(folder, dialect):
    checked = 0
    for path, text in scripts(folder):
        # A table that its script drops again is passed through, and so is not among the definitions.
        text = re.sub(r"(?i)\bdrop\s+table\b", "DROP INDEX", text)
        expected = dict(listed_columns(text))
        if expected:
            source = Source(path.name, text.encode(), Settings(dialect=dialect))
            reading = reader.read(source, RecordingCatalog(SpaceCatalog({}), path.name))
            created = [one for one in reading.definitions if one.action == "create"]
            found = {one.dataset.dataset[-1].lower(): [c.name.lower() for c in one.columns] for one in created}
            assert {name: found.get(name) for name in expected} == expected, path
            checked += len(expected)
    assert checked >= {"tsql": 84}.get(dialect, 30)


@pytest.mark.parametrize(("folder", "dialect"), [*FOLDERS.items(), ("mimic", "postgres"), ("tpcds", "postgres")])
def test_no_file_is_detected_as_another_dialect(folder, dialect):
    found = {path.name: detect_dialect(text) for path, text in scripts(folder)}
    assert {name: other for name, other in found.items() if other not in (dialect, "ansi")} == {}
