"""A wide walk reads edges by dataset, and its outline describes objects late. Neither may change an answer."""

from dataclasses import replace
from itertools import product

import pytest

from provgraph.lineage import neighbours, traces
from provgraph.lineage.outlines import outline, outline_of

SQL = """CREATE TABLE b AS SELECT x, CASE WHEN k THEN y END AS v FROM a WHERE f;
CREATE TABLE c AS SELECT COUNT(*) AS n, x FROM (SELECT x, v FROM b) q GROUP BY x;
UPDATE b SET x = c.n FROM c WHERE c.x = b.v;
"""
OPAQUE = "CREATE TABLE d AS SELECT * FROM a; CREATE TABLE e AS SELECT z FROM d JOIN c ON c.n = d.w"
TWICE = "INSERT INTO b (x) SELECT x FROM a"


def comparable(found):
    return set(map(found.node, found.ids)), sorted(found.links), set(found.stops), set(found.references)


@pytest.mark.parametrize("wide", [1, 3])
@pytest.mark.parametrize("sql", [SQL, SQL + OPAQUE])
def test_reading_edges_by_dataset_gives_the_same_traces(sql, wide, space, load, monkeypatch):
    load({"load.sql": sql, "twice.sql": TWICE})
    ids = [one.id for one in space.search("")]
    questions = list(product(ids, (True, False), ("none", "limited", "complete"), (None, 1)))

    def traced(iri, upstream, control, depth):
        trace = (space.lineage if upstream else space.impact)(iri, control, depth=depth)
        return replace(trace, _hops=sorted(trace._hops))

    expected = [traced(*question) for question in questions]
    assert sum(len(trace.edges) for trace in expected) > 100
    monkeypatch.setattr(neighbours, "_WIDE", wide)
    with space._view(None, None) as view:
        view.objects.fetch()
        assert traces.reach(view.objects, space.iri("a"), False, "none", None, None, "data").walk.neighbours.is_wide
    for question, trace in zip(questions, expected, strict=True):
        assert traced(*question) == trace
        with space._view(None, None) as view:
            assert comparable(outline(view.objects, *question, "data")) == comparable(outline_of(trace))
