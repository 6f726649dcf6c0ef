"""Which columns cross an opaque edge, as the SQL reader gives it where DDL is missing."""

import pytest

from tests.support import quads_of

STAR = "CREATE TABLE t AS WITH q AS (SELECT s.*, x.k, upper(s.n) AS u FROM s, x) SELECT * FROM q"
BY_NAME = "INSERT INTO t SELECT a, b AS c, a + d FROM s WHERE f; CREATE TABLE v AS SELECT z FROM t"
CASES = [
    (STAR, "lineage", "t.k", {"x.k"}),
    (STAR, "lineage", "t.u", {"s.n"}),
    (f"{STAR}; CREATE TABLE v AS SELECT z FROM t", "lineage", "v.z", {"t.z", "s.z"}),
    (BY_NAME, "lineage", "t.c", {"s.b"}),
    (BY_NAME, "lineage", "t.z", {"s?", "s.a?", "s.b?", "s.d?"}),
    (BY_NAME, "impact", "s.b", {"t.c", "t?", "t.z?", "v.z?"}),
    ("INSERT INTO t SELECT a, b, 1 AS k FROM s; INSERT INTO v SELECT a, k FROM t", "impact", "s.b", {"t.b"}),
    ("INSERT INTO t SELECT a, a + 1 FROM s", "impact", "s.a", {"t.a", "t?"}),
    (BY_NAME, "impact", "s.a", {"t.a", "t?", "t.z?", "v.z?"}),
    (BY_NAME, "impact", "s.f", set()),
    ("INSERT INTO t SELECT a FROM s; CREATE TABLE v AS SELECT b FROM s", "impact", "s.b", {"v.b"}),
    ("CREATE TABLE t AS SELECT s.a, s.a + b AS c FROM s, r", "lineage", "t.a", {"s.a"}),
    ("CREATE TABLE t AS SELECT s.a, s.a + b AS c FROM s, r", "lineage", "t.c", {"s.a", "s?", "r?"}),
    ("INSERT INTO t (a) SELECT a FROM x; INSERT INTO t SELECT b + 1 FROM s", "lineage", "t.a", {"x.a", "s?", "s.b?"}),
]


@pytest.mark.parametrize(("sql", "way", "name", "expected"), CASES)
def test_a_column_crosses_an_opaque_edge_only_if_that_may_stand_for_it(space, load, sql, way, name, expected):
    load(sql)
    nodes = getattr(space, way)(name).nodes[1:]
    assert {node.name + "?" * node.dataset_level for node in nodes if node.column or node.dataset_level} == expected


def test_what_is_covered_follows_from_the_records(space, load):
    load(BY_NAME)
    before = quads_of(space)
    space.rebuild()
    assert quads_of(space) == before


def test_an_event_s_sql_keeps_its_assumed_edges(space):
    source, target = ({"namespace": "postgres://db", "name": name} for name in "st")
    job = {"namespace": "n", "name": "fill", "facets": {"sql": {"query": "INSERT INTO t SELECT a, b + 1 FROM s"}}}
    run = {"eventType": "COMPLETE", "eventTime": "2025-01-01T00:00:00Z", "run": {"runId": "1"}}
    space.emit({**run, "job": job, "inputs": [source], "outputs": [target]})
    assert [(edge.source_column, edge.assumed) for edge in space.lineage("t.a").edges] == [("a", True)]
    assert [edge.opaque for edge in space.lineage("t.a", certain=True).edges] == [True]


def test_tables_that_trade_different_columns_by_name_make_no_cycle(space, load):
    load("INSERT INTO t SELECT a FROM s; INSERT INTO s SELECT b FROM r; UPDATE r SET c = t.a FROM t")
    report = space.check(samples=9)
    assert (report.finding_counts["cycle"], report.graph_counts["assumed_edges"]) == (0, 2)
    assert any(True in sample.assumed for sample in report.samples)
    load("INSERT INTO t SELECT a + 1 FROM s; INSERT INTO s SELECT * FROM t")
    assert space.check().finding_counts["cycle"] == 1


def test_explain_leaves_out_unplaced_values_for_a_covered_column(space, load):
    load(BY_NAME)
    steps = {name: [step.expression for step in space.explain(name).processes[0].steps] for name in ("t.c", "t.z")}
    assert steps["t.c"] == ["b", "f"]
    assert "a + d" in steps["t.z"]


@pytest.mark.parametrize(("sql", "way", "name", "reached"), CASES)
def test_templates_end_where_traces_do(space, load, sql, way, name, reached):
    load(sql)
    template, variable = ("original-sources", "source") if way == "lineage" else ("final-consumers", "consumer")
    trace = getattr(space, way)(name)
    data = {edge.target_id if way == "lineage" else edge.source_id for edge in space.edges() if edge.kind == "data"}
    exact = {node.name for node in trace.nodes[1:] if node.column and not node.dataset_level and node.id not in data}
    beyond = {node.dataset for node in trace.nodes if node.dataset_level}
    found = {row[variable] for row in space.query(template=template, parameters={"node": name})}
    assert found == exact | {dataset for dataset in beyond if space.iri(dataset) not in data}
