"""Every current edge of an event is also a PROV derivation or influence."""

import io

import pytest

from provgraph.readers.openlineage import event_lineage
from tests.events import about, columns, dataset, event, schema
from tests.support import quads_of

SQL = "INSERT INTO t (x) SELECT a FROM s WHERE day = '2024-05-01'"
MISSING = """SELECT * {
  VALUES (?now ?ever) {
    (pg:dataFrom prov:wasDerivedFrom) (pg:rowControlledBy prov:wasInfluencedBy)
    (pg:columnControlledBy prov:wasInfluencedBy)
  }
  ?t ?now ?s FILTER NOT EXISTS { ?t ?ever ?s }
}"""


def run(sql, flow="s -> t", kind="COMPLETE", minute=1, **more):
    return event(kind, minute, flow, facets={"sql": {"query": sql}}, **more)


def ever(space, name):
    query = f"SELECT DISTINCT ?name {{ <{space.iri(name)}> prov:wasDerivedFrom/rdfs:label ?name }}"
    return {row["name"] for row in space.query(query)}


@pytest.mark.parametrize(
    "events",
    [
        [run(SQL)],
        [run(SQL, run=None)],
        [run("SELECT a AS x FROM s WHERE day = 1")],
        [run(SQL, outputs=[dataset("t", columnLineage=columns(x=["s.a"]))])],
        [run(SQL, "", "START", 0), event("COMPLETE", 1, "s -> t")],
        [run(SQL, "-> t"), about(2, "s", schema=schema("a", "day"))],
        [run(SQL + " " * event_lineage.MAX_LENGTH + ";")],
    ],
    ids=["run", "job", "select", "facet", "two events", "named later", "long"],
)
def test_edges_from_sql_are_derivations(space, events):
    for payload in events:
        space.emit(payload)
    assert ever(space, "t.x") == {"s.a"}
    assert space.query("ASK { ?t pg:rowControlledBy ?s }")
    assert not list(space.query(MISSING))
    quads = quads_of(space)
    space.rebuild()
    assert quads_of(space) == quads


def test_inputs_and_outputs_of_different_events_are_derivations(space):
    space.emit([event("START", 0, "s ->"), event("COMPLETE", 1, "-> t")])
    assert ever(space, "t") == {"s"}


def test_history_keeps_the_edges_of_an_earlier_run(space):
    space.emit([run(SQL), run(SQL.replace("SELECT a", "SELECT b"), minute=2, run="r2")])
    assert ever(space, "t.x") == {"s.a", "s.b"}
    space.export(file := io.BytesIO(), "prov-n")
    assert f"{space.iri('s.b').rpartition(':')[2]}, -, -, -" in file.getvalue().decode()


def test_runs_that_differ_in_values_share_one_parse(space):
    event_lineage._read.cache_clear()
    space.emit([run(SQL.replace("-01", f"-{day}"), minute=day, run=f"r{day}") for day in range(10, 20)])
    assert event_lineage._read.cache_info().misses == 1
