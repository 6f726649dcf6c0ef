"""A wide walk reads edges by dataset, and its outline describes objects late. Neither may change an answer."""

import random
from dataclasses import replace
from itertools import product

import pytest

from provgraph.index import rows
from provgraph.lineage import neighbours
from provgraph.lineage import trace as traces
from provgraph.lineage.outlines import outline, outline_of
from tests.lineage.readings import doubtful, store, tangle

SQL = """CREATE TABLE b AS SELECT x, CASE WHEN k THEN y END AS v FROM a WHERE f;
CREATE TABLE c AS SELECT COUNT(*) AS n, x FROM (SELECT x, v FROM b) q GROUP BY x;
UPDATE b SET x = c.n FROM c WHERE c.x = b.v;
"""
OPAQUE = "CREATE TABLE d AS SELECT * FROM a; CREATE TABLE e AS SELECT z FROM d JOIN c ON c.n = d.w"
TWICE = "INSERT INTO b (x) SELECT x FROM a"
THRESHOLDS = [("_WIDE", 1), ("_WIDE", 3), ("_HUB", 2)]


def comparable(found):
    return set(map(found.node, found.ids)), sorted(found.links), set(found.stops), set(found.references)


def compare(space, monkeypatch, threshold, chosen=list, certain=False):
    ids = [one.id for one in space.search("")]
    questions = chosen(list(product(ids, (True, False), ("none", "limited", "complete"), (None, 1))))

    def traced(iri, upstream, control, depth):
        trace = (space.lineage if upstream else space.impact)(iri, control, depth=depth, certain=certain)
        return replace(trace, _hops=sorted(trace._hops))

    expected = [traced(*question) for question in questions]
    assert sum(len(trace.edges) for trace in expected) > 100
    monkeypatch.setattr(neighbours, *threshold)
    monkeypatch.setattr(rows, "_MANY", 2)
    wide = 0
    for question, trace in zip(questions, expected, strict=True):
        assert traced(*question) == trace
        iri, upstream, control, depth = question
        with space._view(None, None) as view:
            assert comparable(outline(view.objects, *question, "data", "", certain)) == comparable(outline_of(trace))
            wide += traces.reach(view.objects, iri, upstream, control, None, depth, "data").walk.neighbours.is_wide
    assert wide > len(questions) / 5


@pytest.mark.parametrize("threshold", THRESHOLDS)
@pytest.mark.parametrize("sql", [SQL, SQL + OPAQUE])
def test_reading_edges_by_dataset_gives_the_same_traces(sql, threshold, space, load, monkeypatch):
    load({"load.sql": sql, "twice.sql": TWICE})
    compare(space, monkeypatch, threshold)


@pytest.mark.parametrize("threshold", THRESHOLDS)
@pytest.mark.parametrize("seed", range(3))
def test_it_does_in_any_graph(seed, threshold, space, monkeypatch):
    chance = random.Random(seed)
    for job in range(4):
        store(space, f"{job}.sql", tangle(chance))
    compare(space, monkeypatch, threshold, lambda questions: chance.sample(questions, 60))


@pytest.mark.parametrize("certain", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_it_does_with_assumed_edges_and_fields(seed, certain, space, monkeypatch):
    chance = random.Random(seed)
    for job in range(6):
        store(space, f"{job}.sql", doubtful(chance))
    compare(space, monkeypatch, THRESHOLDS[0], lambda questions: chance.sample(questions, 40), certain)
