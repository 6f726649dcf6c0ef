"""Assumed edges, `certain`, and opaque edges that stand beside column edges."""

import csv
import io
import json
import random
from dataclasses import replace

import pytest

import provgraph
from provgraph.model.lineage import Problem
from tests.lineage.readings import doubtful, stating, store
from tests.shapes import check, union
from tests.support import arrows, names, quads_of

BY_NAME = ("s.a -> t.a assumed copy", "s.b -> t.b assumed copy", "s -> t opaque")


def exact(trace):
    return {node.name for node in trace.nodes if node.column and not node.dataset_level}


def beyond(trace):
    return {node.name for node in trace.nodes if node.dataset_level}


@pytest.fixture
def by_name(space):
    """`t.z` and `s.y` are columns that no edge of the middle job covers."""
    store(space, "fill.sql", stating("r.a -> s.a copy", "r.y -> s.y copy"))
    problem = Problem(1, "The columns of t are not known.", status="missing-metadata")
    store(space, "insert.sql", replace(stating(*BY_NAME), status="missing-metadata", problems=(problem,)))
    store(space, "use.sql", stating("t.a -> u.a copy", "t.z -> u.z copy"))
    return space


def test_a_covered_column_does_not_fan_out_over_the_opaque_edge(by_name):
    assert names(by_name.lineage("u.a")) == {"r.a", "s.a", "t.a", "u.a"}
    assert {node.name for node in by_name.lineage("u.a").nodes if node.assumed} == {"s.a", "r.a"}
    store(by_name, "use.sql", stating("t.a -> u.a copy"))
    assert names(by_name.impact("r.a")) == {"r.a", "s.a", "t.a", "u.a"}


def test_a_column_that_nothing_covers_is_still_reached_at_dataset_level(by_name):
    assert beyond(by_name.lineage("u.z")) == {"s", "s.a", "s.b", "s.y", "r.a", "r.y"}
    assert beyond(by_name.impact("r.y")) == beyond(by_name.impact("r.a")) == {"t", "t.z", "u.z"}
    assert not by_name.path("r.y", "u.a").edges


def test_certain_goes_on_at_dataset_level_where_an_assumed_edge_covered_the_column(by_name):
    upstream, downstream = by_name.lineage("u.a", certain=True), by_name.impact("r.a", certain=True)
    assert (exact(upstream), exact(downstream)) == ({"u.a", "t.a"}, {"r.a", "s.a"})
    assert {"s.a", "r.a"} < beyond(upstream)
    assert {"t.a", "u.a"} < beyond(downstream)
    assert not any(edge.assumed for edge in upstream.edges + downstream.edges)


def test_certain_says_where_it_stops_without_an_opaque_edge(space):
    store(space, "a.sql", stating("s.a -> t.a assumed", "t.a -> u.a"))
    trace = space.lineage("u.a", certain=True)
    assert [(stop.id, stop.reason) for stop in trace.stops] == [(space.iri("t.a"), "assumed")]
    assert (names(trace), trace.truncated) == ({"u.a", "t.a"}, False)
    for format in ("tree", "summary", "dot", "mermaid", "svg", "html"):
        assert "ssumed edges" in trace.render(format)
    assert not space.path("s.a", "u.a", certain=True).edges
    assert arrows(space.edges(certain=True)) == {"t.a -> u.a data"}


def test_an_opaque_edge_of_another_job_or_statement_is_still_crossed(by_name):
    store(by_name, "other.sql", stating("s -> t opaque"))
    assert "s.y" in beyond(by_name.lineage("u.a"))
    first, second = stating("p.a -> q.a assumed", "p -> q opaque"), stating("p -> q opaque")
    store(by_name, "both.sql", replace(first, processes=first.processes + second.processes))
    assert beyond(by_name.lineage("q.a")) == {"p"}


def test_an_edge_is_certain_if_any_statement_gives_it_for_certain(space):
    guess, proof = stating("s.a -> t.a assumed"), stating("s.a -> t.a")
    store(space, "guess.sql", guess)
    assert space.query("ASK { ?t pg:assumedDataFrom ?s }", scope="current")
    store(space, "both.sql", replace(guess, processes=guess.processes + proof.processes + guess.processes))
    assert {(edge.job, edge.assumed) for edge in space.edges()} == {("guess.sql", True), ("both.sql", False)}
    assert not space.query("ASK { ?t pg:assumedDataFrom ?s }", scope="current")
    assert "assumed" not in str(space.lineage("t.a")) + space.lineage("t.a").render("dot")
    trace = space.lineage("t.a", certain=True)
    assert ([edge.job for edge in trace.edges], trace.stops) == (["both.sql"], [])
    store(space, "both.sql", stating("x.a -> y.a"))
    assert space.query("ASK { ?t pg:assumedDataFrom ?s }", scope="current")


def test_every_form_of_a_trace_marks_an_assumed_edge(by_name):
    trace = by_name.lineage("t.a")
    assert "└── s.a  (insert.sql:1, assumed)" in str(trace)
    assert [edge["assumed"] for edge in json.loads(trace.render("json"))["edges"]] == [True, False]
    assert [row["assumed"] for row in csv.DictReader(io.StringIO(trace.render("csv")))] == ["true", "false"]
    assert 'label="assumed"' in trace.render("dot")
    assert "-->|assumed|" in trace.render("mermaid")
    assert ">assumed</text>" in trace._repr_svg_()
    assert "parsed, assumed" in trace.render("html")
    assert "<assumed>" in trace.render("summary")
    assert "assumed" in by_name.edges()._repr_html_()
    assert "assumed" in str(by_name.path("r.a", "u.a"))


def test_explain_lists_assumed_edges_and_says_why(by_name):
    (process,) = by_name.explain("t.a").processes
    assert (process.assumed, process.assumptions) == (["s.a -> t.a"], ["The columns of t are not known."])


def test_the_marks_fit_the_ontology_and_survive_a_rebuild_and_a_mapping(by_name):
    store(by_name, "fields.sql", stating("u.a.x -> v.b.y assumed", "u.a.k -> v row-control assumed"))
    check(union(by_name))
    before = quads_of(by_name)
    by_name.rebuild()
    assert quads_of(by_name) == before
    by_name.set_namespace("default", database="shop", schema="sales")
    assert len(by_name.lineage("u.a").nodes) == 4
    assert {edge.target_field for edge in by_name.edges() if edge.assumed} == {None, "y"}


def test_the_commands_take_certain(disk, run):
    store(disk, "a.sql", stating("s.a -> t.a assumed", "s.b -> t.a"))
    for words in (("lineage", "t.a"), ("impact", "s.a"), ("path", "s.a", "t.a"), ("edges",)):
        assert '"assumed": true' in run(*words, "--format", "json").out
        assert '"assumed": true' not in run(*words, "--format", "json", "--certain").out
    for words in ((), ("--lineage", "t.a")):
        assert "AssumedFlow" in run("export", "--format", "turtle", *words).out
        assert "AssumedFlow" not in run("export", "--format", "turtle", *words, "--certain").out


@pytest.mark.parametrize("seed", range(4))
def test_certain_gives_the_answer_of_a_space_without_assumed_edges(space, seed):
    chance = random.Random(seed)
    with provgraph.open(":memory:") as bare:
        for job in range(5):
            reading = doubtful(chance)
            store(space, f"{job}.sql", reading)
            (process,) = reading.processes
            kept = process._replace(edges=tuple(link for link in process.edges if not link.assumed))
            store(bare, f"{job}.sql", replace(reading, processes=(kept,)))
        assert len(bare.edges()) < len(space.edges())
        for result in space.search(""):
            for way in ("lineage", "impact"):
                found, expected = (
                    getattr(space, way)(result.id, "complete", certain=True),
                    getattr(bare, way)(result.id, "complete"),
                )
                assert (found.nodes, found.edges) == (expected.nodes, expected.edges)


@pytest.mark.parametrize("seed", range(6))
def test_a_column_is_in_the_impact_of_those_in_its_lineage(space, seed):
    chance = random.Random(seed)
    for job in range(4):
        (process,) = (reading := doubtful(chance, tables=6)).processes
        links = tuple(link._replace(source_field="", target_field="") for link in process.edges)
        store(space, f"{job}.sql", replace(reading, processes=(process._replace(edges=links),)))
    columns = [result.id for result in space.search("") if result.column]
    upstream = {(node.id, iri) for iri in columns for node in space.lineage(iri).nodes if node.column}
    assert upstream == {(iri, node.id) for iri in columns for node in space.impact(iri).nodes if node.column}
