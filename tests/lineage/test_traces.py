import pytest

import provgraph
from tests.lineage.readings import stating, store
from tests.support import arrow, arrows, names, shared

CHAIN = """
CREATE TABLE a (x int, k int, f int, unused int);
CREATE TABLE b AS SELECT x, k, 1 AS one FROM a WHERE f > 0;
CREATE TABLE c AS SELECT CASE WHEN k > 0 THEN x END AS v, one FROM b WHERE one = 1;
CREATE TABLE d AS SELECT count(*) AS n FROM c;
CREATE TABLE e AS SELECT v AS w FROM c;
"""
OPAQUE = """
CREATE TABLE raw AS SELECT x, y FROM src;
INSERT INTO unknown SELECT * FROM raw;
CREATE TABLE out AS SELECT z FROM unknown;
"""


def by_name(trace):
    return {node.name: node for node in trace.nodes}


def test_control_none_follows_only_data(space, load):
    load(CHAIN)
    trace = space.lineage("e.w")
    assert arrows(trace.edges) == {"c.v -> e.w data", "b.x -> c.v data", "a.x -> b.x data"}
    assert [(node.name, node.depth, node.via) for node in trace.nodes] == [
        ("e.w", 0, "data"),
        ("c.v", 1, "data"),
        ("b.x", 2, "data"),
        ("a.x", 3, "data"),
    ]
    assert (trace.origin, trace.direction, trace.control, trace.truncated) == ("e.w", "upstream", "none", False)


def test_control_limited_adds_control_edges_only_at_the_origin(space, load):
    load(CHAIN)
    added = arrows(space.lineage("c.v", "limited").edges) - arrows(space.lineage("c.v").edges)
    assert added == {"b.k -> c.v column-control", "b.one -> c row-control"}
    assert space.lineage("c.v", "limited").stops == space.lineage("c.v").stops
    assert arrows(space.lineage("e.w", "limited").edges) == arrows(space.lineage("e.w").edges)
    downstream = space.impact("a.f", "limited")
    assert arrows(downstream.edges) == {"a.f -> b row-control"}
    assert names(downstream) == {"a.f", "b", "b.x", "b.k", "b.one"}


def test_control_complete_follows_data_and_control_in_any_order(space, load):
    load(CHAIN)
    nodes = by_name(space.lineage("e.w", "complete"))
    assert {name for name, node in nodes.items() if node.via == "data"} == {"e.w", "c.v", "b.x", "a.x"}
    assert {name for name, node in nodes.items() if node.via == "control"} == {"b", "c", "b.k", "a.k", "b.one", "a.f"}


@pytest.mark.parametrize(("kind", "found", "absent"), [("column", "a.k", "a.f"), ("row", "a.f", "a.k")])
def test_a_kind_narrows_the_mode(kind, found, absent, space, load):
    load(CHAIN)
    reached = names(space.lineage("e.w", "complete", control_kind=kind))
    assert found in reached
    assert absent not in reached


def test_row_control_reaches_all_columns_and_counts_downstream(space, load):
    load(CHAIN)
    assert {"b.one", "c.one", "c.v", "d.n", "e.w"} <= names(space.impact("a.f", "complete"))
    assert "d.n" not in names(space.impact("a.x", "complete"))


def test_the_dataset_behind_a_count_is_not_expanded(space, load):
    load(CHAIN)
    assert names(space.lineage("d.n")) == {"d.n", "c"}
    assert names(space.lineage("d.n", "complete")) == {"d.n", "c", "b.one", "b", "a.f"}


def test_dataset_trace_includes_its_columns(space, load):
    load(CHAIN)
    assert names(space.lineage("e")) == {"e", "e.w", "c", "c.v", "b", "b.x", "a", "a.x"}
    assert {"a.unused", "b.k", "d", "e.w"} <= names(space.impact("a"))
    assert "a.f -> b row-control" in arrows(space.impact("a", "limited").edges)


def test_column_trace_skips_a_dataset_edge_that_has_column_edges(space, load):
    load(CHAIN)
    assert names(space.impact("a.unused", "complete")) == {"a.unused"}


def test_a_column_trace_crosses_a_job_without_columns_and_marks_what_lies_beyond(space, load):
    load(OPAQUE)
    up, down = by_name(space.lineage("out.z")), by_name(space.impact("src.x"))
    assert {name for name, node in up.items() if node.dataset_level} == {
        "raw",
        "raw.x",
        "raw.y",
        "src",
        "src.x",
        "src.y",
    }
    assert not up["unknown.z"].dataset_level
    assert down["out.z"].dataset_level
    assert not down["raw.x"].dataset_level
    assert down["out.z"].via == "data"


def test_trace_terminates_on_a_cycle(space, load):
    load("INSERT INTO a (x) SELECT x FROM b; INSERT INTO b (x) SELECT x + 1 FROM a WHERE x > 0; UPDATE a SET x = x * 2")
    assert arrows(space.impact("a.x").edges) == {"a.x -> b.x data", "b.x -> a.x data", "a.x -> a.x data"}
    assert "shown elsewhere" in str(space.lineage("a.x", "complete"))


@pytest.mark.parametrize(("depth", "count", "truncated"), [(0, 0, True), (2, 2, True), (3, 3, False), (9, 3, False)])
def test_trace_says_whether_depth_cut_it(depth, count, truncated, space, load):
    load(CHAIN)
    trace = space.lineage("e.w", depth=depth)
    assert (len(trace.edges), trace.truncated, "cut by" in str(trace)) == (count, truncated, truncated)


def test_leaf_with_only_control_inputs_suggests_how_to_continue(space, load):
    load("CREATE TABLE b AS SELECT CASE WHEN k THEN 1 END AS s FROM a; CREATE TABLE c AS SELECT s FROM b")
    assert "provgraph lineage c.s --control complete --control-kind column" in str(space.lineage("c.s"))
    assert space.lineage("c.s", "complete").stops == []


def test_every_edge_ends_at_nodes_of_its_trace(space):
    space.load_demo()
    for one in space.search("dw."):
        for trace in (space.lineage(one.id, "complete", depth=2), space.impact(one.id, "limited")):
            assert {end for e in trace.edges for end in (e.source_id, e.target_id)} <= {node.id for node in trace.nodes}


def test_an_edge_of_two_jobs_stays_until_both_drop_it(space, load):
    load({"one.sql": "INSERT INTO b (x) SELECT x FROM a", "two.sql": "\nINSERT INTO b (x) SELECT x + 1 FROM a"})
    assert [(e.job, e.line, e.expression) for e in space.lineage("b.x").edges] == [
        ("one.sql", 1, "x"),
        ("two.sql", 2, "x + 1"),
    ]
    load({"one.sql": "-- nothing"})
    assert [edge.job for edge in space.lineage("b.x").edges] == ["two.sql"]
    load({"two.sql": "-- nothing"})
    assert space.search("") == []


def test_path_is_shortest_prefers_data_and_works_in_either_direction(space, load):
    load(CHAIN)
    assert list(map(arrow, space.path("a.x", "e.w").edges)) == ["a.x -> b.x data", "b.x -> c.v data", "c.v -> e.w data"]
    assert arrows(space.path("a.k", "c").edges) == {"a.k -> b.k data", "b.k -> c.v column-control"}
    assert space.path("e.w", "a.x").direction == "upstream"
    assert space.path("a.k", "c", "none").edges == []
    assert arrows(space.path("a.f", "b.x").edges) == {"a.f -> b row-control"}
    assert space.path("a.unused", "e.w").edges == []


@pytest.mark.parametrize("options", [{"control": "all"}, {"control_kind": "row"}, {"depth": -1}])
def test_wrong_options_are_refused(options, space, load):
    load(CHAIN)
    with pytest.raises(provgraph.UsageError):
        space.lineage("e.w", **options)


def test_clinical_score_is_traced_to_its_sources(space):
    assert space.load(shared("corpus/sql/mimic"), dialect="postgres").ok
    behind = names(space.lineage("sepsis3.sofa_score", "complete", control_kind="column"))
    assert {"mimiciv_derived.chemistry.creatinine", "mimiciv_derived.complete_blood_count.platelet"} < behind
    assert "mimiciv_hosp.labevents.valuenum" in behind
    assert "mimiciv_derived.sepsis3.sofa_score" in names(space.impact("chartevents.valuenum", "complete"))
    files = [one.file.rpartition("/")[2] for one in space.impact("chartevents.valueuom").references]
    assert files == ["oxygen_delivery.sql", "ventilator_setting.sql"]


def test_a_dataset_trace_follows_counts_and_row_control_beyond_its_first_edge(space, load):
    load("""CREATE TABLE b AS SELECT x FROM a WHERE f; CREATE TABLE copy AS SELECT x FROM b;
        CREATE TABLE t AS SELECT count(*) AS n FROM copy;
        CREATE TABLE flag AS SELECT 1 AS o WHERE EXISTS (SELECT 1 FROM copy)""")
    assert {"t.n", "flag.o"} < names(space.impact("a", "complete"))
    assert "a.f" in names(space.lineage("t", "complete"))
    assert len(space.path("a", "t.n").edges) == 3


@pytest.mark.parametrize("mark", ["", " assumed"])
def test_an_edge_met_again_from_a_field_does_not_count_as_cut_by_depth(mark, space):
    store(space, "job.sql", stating("s.b -> s.a.x", f"s.a -> t.c{mark}"))
    trace = space.impact("s", depth=1)
    assert len(trace.edges) == 2
    assert (trace.truncated, trace.stops) == (False, [])
