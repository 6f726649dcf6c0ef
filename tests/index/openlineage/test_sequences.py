"""Sequences of events that consumers get wrong. Each is tried in every order, an event at a time, and twice over."""

from itertools import islice, permutations

import pytest

import provgraph
from tests.events import (
    DELETED,
    NAMESPACE,
    STREAMING,
    about,
    at,
    change,
    columns,
    dataset,
    event,
    parent,
    schema,
    shown,
    symlinks,
)
from tests.support import names


def orders(*events):
    for order in [*islice(permutations(events), 24), events[::-1]]:
        with provgraph.open(":memory:") as space:
            for payload in order:
                assert space.emit(payload) == 1
                space.edges()
            assert space.emit(list(order)) == 0
            yield space


def runs(space):
    return [(job.name, run.status, run.started, run.ended) for job in space.jobs() for run in job.runs]


def done(minute, flow="", **more):
    return event("COMPLETE", minute, flow, **{"run": f"r{minute}", **more})


def test_a_failed_streaming_run_keeps_its_lineage():
    for space in orders(event("START", 0, "a -> b", facets=STREAMING), event("FAIL", 5)):
        assert runs(space) == [("job", "failed", at(0), at(5))]
        assert shown(space.edges(), "run_state") == {"a -> b failed"}


def test_a_run_adds_up_in_any_order_and_however_often_it_is_sent():
    for space in orders(event("START", 0, "a ->"), event("COMPLETE", 5, "-> b")):
        assert runs(space) == [("job", "complete", at(0), at(5))]
        assert shown(space.edges(), "basis", "run_state") == {"a -> b observed"}
        assert len(list(space.records())) == 2


def test_runs_that_never_end_have_lineage():
    for space in orders(event("START", 0, "a -> b"), event("RUNNING", 1), event("START", 2, "b -> c", job="next")):
        assert names(space.impact("a")) == {"a", "b", "c"}
        assert [status for _, status, *_ in runs(space)] == ["running", "running"]


def test_a_symlink_joins_two_names_that_have_lineage():
    for space in orders(done(0, "a -> x"), done(1, "b -> y", job="other"), about(2, "a", symlinks=symlinks("b"))):
        assert names(space.impact("a")) == names(space.impact("b")) == {"b", "x", "y"}


def test_a_parent_is_kept_though_the_ending_has_none():
    for space in orders(event("START", 0, run_facets=parent("dag", "scheduled__1")), event("COMPLETE", 1)):
        ((run,),) = (job.runs for job in space.jobs())
        assert (run.status, run.parent_job, run.parent_run_id) == ("complete", "dag", "scheduled__1")


def test_each_output_keeps_the_run_that_wrote_it():
    for space in orders(done(0, "a1 -> b1"), done(1, "a2 -> b2")):
        assert shown(space.edges()) == {"a1 -> b1", "a2 -> b2"}


def test_an_input_that_a_later_run_leaves_out_is_history():
    for space in orders(done(0, "a, b -> c"), done(9, "a -> c")):
        assert names(space.lineage("c")) == {"a", "c"}
        assert names(space.lineage("c", as_of=at(0))) == {"a", "b", "c"}
        assert [run.current for run in space.jobs()[0].runs] == [False, True]


def test_a_hundred_runs_give_one_edge(space):
    sides = {
        "inputs": [dataset("a", schema=schema("x"))],
        "outputs": [dataset("b", schema=schema("x"), columnLineage=columns(x=["a.x"]))],
    }
    space.emit([done(minute, **sides) for minute in range(100)])
    assert [edge.source_dataset for edge in space.edges() if edge.source_column] == ["a"]
    assert len(space.query("SELECT ?c { ?c a pg:Column }", scope="current")) == 2


def test_column_lineage_needs_no_schema(space):
    space.emit(done(0, outputs=[dataset("b", columnLineage=columns(y=["a.x"]))]))
    assert shown(space.edges(), "opaque", "effect") == {"a.x -> b.y", "a -> b"}


def test_a_job_event_declares_and_the_next_replaces_it():
    for space in orders(event("COMPLETE", 0, "old -> b", run=None), event(None, 1, "a -> b", run=None)):
        assert shown(space.edges(), "basis") == {"a -> b imported"}
        assert [(job.status, job.runs) for job in space.jobs()] == [("declared", [])]


def test_a_declared_edge_is_not_shown_beside_the_same_observed_one():
    for space in orders(event(None, 0, "a, c -> b", run=None), done(1, "a -> b")):
        assert shown(space.edges(), "basis") == {"a -> b observed", "c -> b imported"}


@pytest.mark.parametrize("last", ["FAIL", "ABORT", "RUNNING"])
def test_a_run_that_has_not_succeeded_replaces_nothing(last):
    for space in orders(done(0, "a -> c"), event("START", 1, "b -> c"), event(last, 2)):
        assert shown(space.edges(), "run_state") == {"a -> c"}


def test_a_streaming_run_counts_until_it_fails():
    events = done(0, "a -> c"), event("START", 1, "b -> c", facets=STREAMING)
    for space in orders(*events):
        assert shown(space.edges(), "run_state") == {"b -> c"}
    for space in orders(*events, event("FAIL", 2)):
        assert shown(space.edges(), "run_state") == {"a -> c"}


def test_a_job_event_can_say_that_runs_are_streaming():
    typed = {key: value for key, value in event(None, 3, run=None, facets=STREAMING).items() if "puts" not in key}
    for space in orders(done(0, "a -> c"), event("START", 1, "b -> c"), typed):
        assert shown(space.edges()) == {"b -> c"}


def test_nothing_reopens_a_run_and_a_failure_beats_a_completion():
    for space in orders(event("FAIL", 1), event("COMPLETE", 2), event("RUNNING", 3)):
        assert runs(space) == [("job", "failed", None, at(1))]


def test_late_metadata_does_not_make_a_run_the_latest():
    for space in orders(done(0, "a -> c"), done(1, "b -> c"), event("OTHER", 9, run="r0")):
        assert shown(space.edges()) == {"b -> c"}


def test_times_compare_as_instants():
    earlier = done(0, "a -> c", eventTime="2024-05-01T12:00:00.000000001+02:00")
    for space in orders(earlier, done(1, "b -> c", run="a", eventTime="2024-05-01T10:00:00.000000002")):
        assert shown(space.edges()) == {"b -> c"}


def test_a_snapshot_adds_to_no_earlier_event():
    facets = {"jobType": {"processingType": "STREAMING", "emissionPattern": {"eventContentMode": "COMPLETE_SNAPSHOT"}}}
    windows = (event("RUNNING", n, flow, facets=facets) for n, flow in enumerate(["a -> x, y", "b -> x"]))
    for space in orders(*windows, event("COMPLETE", 5)):
        assert shown(space.edges()) == {"a -> y", "b -> x"}


def test_a_newer_facet_replaces_its_like_and_a_deleted_one_does_not_return():
    def columns_of(space):
        return {
            row["name"] for row in space.query("SELECT ?name { [] a pg:Column ; rdfs:label ?name }", scope="current")
        }

    events = about(0, "t", schema=schema("x")), about(1, "t", schema=schema("y")), about(2, "t")
    assert all(columns_of(space) == {"t.y"} for space in orders(*events))
    assert all(columns_of(space) == set() for space in orders(*events[:2], about(2, "t", schema=DELETED)))


def test_deleted_symlink_separates_the_names_again():
    linked = about(2, "a", symlinks=symlinks("b"))
    for space in orders(done(0, "a -> x"), done(1, "b -> y", job="other"), linked, about(3, "a", symlinks=DELETED)):
        assert names(space.impact("a")) == {"a", "x"}


def test_deleted_column_lineage_is_gone_until_it_is_stated_again():
    def written(minute):
        return done(minute, "a ->", outputs=[dataset("b", columnLineage=columns(y=["a.x"]))])

    for space in orders(written(0), about(1, "b", columnLineage=DELETED)):
        assert shown(space.edges(), "opaque") == {"a -> b opaque"}
    for space in orders(written(0), about(1, "b", columnLineage=DELETED), written(2)):
        assert "a.x -> b.y" in shown(space.edges())


def test_deleted_sql_takes_its_edges_along():
    ran = done(0, "a -> b", facets={"sql": {"query": "INSERT INTO b (y) SELECT x FROM a"}})
    for space in orders(ran, event(None, 1, run=None, facets={"sql": DELETED})):
        assert shown(space.edges(), "opaque") == {"a -> b opaque"}


DROP = {"job": "dropper", "outputs": [dataset("b", lifecycleStateChange=change("DROP"))]}


@pytest.mark.parametrize("drop", [done(1, **DROP), about(1, "b", lifecycleStateChange=change("DROP"))])
def test_a_drop_hides_a_dataset_until_it_is_written_again(drop):
    for space in orders(done(0, "a -> b"), drop):
        assert not space.edges()
        assert not space.search("b")
        assert space.query("ASK { ?b rdfs:label 'b' ; prov:wasDerivedFrom [] }")
    for space in orders(done(0, "a -> b"), drop, done(2, "a -> b")):
        assert shown(space.edges()) == {"a -> b"}


def test_a_failed_drop_hides_nothing():
    for space in orders(done(0, "a -> b"), event("START", 1, **DROP), event("FAIL", 2, job="dropper")):
        assert shown(space.edges()) == {"a -> b"}


def test_a_dropped_staging_table_stays_while_lineage_passes_through_it():
    events = done(0, "a -> b"), done(1, "b -> c", job="next"), done(2, **DROP)
    for space in orders(*events):
        assert names(space.lineage("c")) == {"a", "b", "c"}
    for space in orders(*events, done(3, "a -> c", job="next")):
        assert shown(space.edges()) == {"a -> c"}


def test_a_dropped_path_is_revived_under_its_table_name():
    path = dataset("/b", "file", lifecycleStateChange=change("DROP"), symlinks=symlinks("b"))
    events = done(0, "a -> b"), done(1, job="dropper", outputs=[path])
    assert not any(space.edges() for space in orders(*events))
    assert all(shown(space.edges()) == {"a -> b"} for space in orders(*events, done(2, "a -> b")))


def test_a_rename_is_followed_and_joins_no_names():
    renamed = dataset(
        "new", lifecycleStateChange=change("RENAME", previousIdentifier={"namespace": NAMESPACE, "name": "old"})
    )
    for space in orders(done(0, "a -> old"), done(1, job="renamer", outputs=[renamed])):
        assert shown(space.edges(), "expression") == {"a -> old", "old -> new renamed"}


def test_an_alteration_leaves_what_was_written():
    for space in orders(done(0, "a -> b"), done(1, outputs=[dataset("b", lifecycleStateChange=change("ALTER"))])):
        assert shown(space.edges()) == {"a -> b"}


def test_sql_is_resolved_through_datasets_that_are_known_only_later():
    ran = done(0, "-> b", facets={"sql": {"query": "CREATE TABLE b AS SELECT * FROM a WHERE f"}})
    for space in orders(ran):
        assert not space.edges()
        assert "Its SQL names a, which does not match exactly one dataset of the events." in space.jobs()[0].notes
    for space in orders(
        ran, about(1, "/a", "file", symlinks=symlinks("a")), about(2, "/a", "file", schema=schema("x", "f"))
    ):
        assert shown(space.edges()) == {"a -> b", "a.x -> b.x", "a.f -> b.f", "a.f -> b row-control"}
        assert not space.jobs()[0].notes
