"""Traces of the past, of several spaces, of meaning, and to reports."""

import json
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

import provgraph
from provgraph.lineage import as_of, edges
from provgraph.lineage.objects import Objects
from provgraph.model.lineage import RETIRED, SEMANTIC, Process, ProcessEdge, Reading
from provgraph.model.names import Column, Dataset, Name
from provgraph.model.times import parse_time
from tests.events import at, event
from tests.lineage.readings import copying, store
from tests.support import arrows, names


def now():
    return datetime.now(UTC)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("2026-03-01", "2026-03-01T23:59:59.999999"),
        (date(2026, 3, 1), "2026-03-01T23:59:59.999999"),
        (" 2026-03-01t14:30z ", "2026-03-01T14:30:00"),
        ("2026-03-01 14:30", "2026-03-01T14:30:00"),
        ("2026-03-01 14:30:05 UTC", "2026-03-01T14:30:05"),
        ("2026-03-01T14:30:00.123456789-05:00", "2026-03-01T19:30:00.123456"),
        ("2026-07-01 14:30 Europe/Paris", "2026-07-01T12:30:00"),
    ],
)
def test_as_of_accepts_each_form_of_time(given, wanted):
    assert parse_time(given).isoformat() == wanted + "+00:00"


@pytest.mark.parametrize("given", ["", "03/01/2026", "2026-02-30", "2026-03-01 Mars/Base", "0001-01-01T00:00+05:00", 7])
def test_invalid_time_is_refused(given):
    with pytest.raises(provgraph.UsageError, match="is not a time"):
        parse_time(given)


def test_the_past_has_the_revisions_that_were_in_force(space, load):
    times = [now()]
    for script in ("INSERT INTO t (x) SELECT a FROM s", "INSERT INTO (((", "INSERT INTO t (x) SELECT b FROM s"):
        load(script)
        times.append(now())
    store(space, "script.sql", Reading(RETIRED))
    first, second = {"s.a -> t.x data"}, {"s.b -> t.x data"}
    assert [arrows(space.edges(as_of=time)) for time in (*times, "now")] == [set(), first, first, second, set()]
    assert space.explain("t.x", as_of=times[2]).processes[0].steps[0].columns == ["s.a"]
    assert arrows(space.path("s", "t.x", as_of=times[3]).edges) == second
    with pytest.raises(provgraph.UnknownNameError, match=r"As of 20.*Nothing is named"):
        space.lineage("t.x", as_of=times[0])


def test_past_trace_uses_todays_mappings(space):
    store(space, "a", copying(("SRC", "s", "x"), ("DW", "t", "x")))
    store(space, "b", copying(("warehouse", "t", "x"), ("warehouse", "u", "x")))
    then = now()
    store(space, "a", Reading(RETIRED))
    space.set_namespace("warehouse", connections=["DW"])
    trace = space.lineage("u.x", as_of=then)
    assert names(trace) == {"s.x", "t.x", "u.x"}
    assert f"As of {trace.as_of}, under today's" in str(trace)


def test_runs_count_by_the_time_of_their_events(space):
    space.emit([event("COMPLETE", 9, "a -> c", run="r2"), event("COMPLETE", 5, "a, b -> c")])
    assert names(space.lineage("c", as_of=at(5))) == {"a", "b", "c"}
    assert names(space.lineage("c", as_of="2024-05-01T12:09+02:00")) == {"a", "c"}
    assert space.edges(as_of=at(4)) == []


def test_a_document_is_traced_at_the_version_of_that_time(space):
    times = []
    for source in ("/a.json", "/b.json"):
        with space.job("flow") as job, job.step("map", type="mapping") as step:
            step.record("/out.json", sources=[source])
        times.append(now())
    assert [names(space.lineage("/out.json", as_of=time)) - {"/out.json"} for time in times] == [
        {"/a.json"},
        {"/b.json"},
    ]


def test_a_pruned_past_is_refused_or_marked(space, load):
    load("INSERT INTO t (x) SELECT a FROM s")
    early, cut = now(), now()
    load("INSERT INTO t (x) SELECT b FROM s")
    late = now()
    space.prune(before=cut)
    with pytest.raises(provgraph.StoreError, match="have been pruned"):
        space.edges(as_of=early)
    assert "edges may be missing" in str(space.lineage("t.x", as_of=late))
    assert not space.lineage("t.x", as_of="now").pruned


def test_view_by_log_position_leaves_the_space_unchanged(space, load):
    load({"ddl.sql": "CREATE TABLE s (a int)", "t.sql": "CREATE TABLE t AS SELECT * FROM s"})
    with space._reading() as snapshot:
        assert edges.all_edges(Objects(as_of.as_of(snapshot, 1))) == []
    assert arrows(space.edges()) == {"s.a -> t.a data"}


@pytest.fixture
def teams(load, tmp_path):
    with (
        provgraph.open(tmp_path / ".provgraph", "etl") as etl,
        provgraph.open(tmp_path / ".provgraph", "bi") as bi,
    ):
        load({"a.sql": "CREATE TABLE t (x int, y int); INSERT INTO t SELECT a, b FROM s"}, into=etl, namespace="dw")
        load({"a.sql": "CREATE VIEW v AS SELECT x FROM sales.public.t"}, into=bi, namespace="DWH")
        etl.set_namespace("dw", database="sales", connections=["DWH"])
        yield etl, bi


def test_a_trace_spans_the_spaces_named_under_the_mappings_of_all(teams, run):
    etl, bi = teams
    assert names(etl.impact("s.a")) == {"s.a", "t.x"}
    trace = bi.lineage("v.x", spaces=["etl"])
    assert [(edge.source_dataset, edge.space) for edge in trace.edges] == [("t", "bi"), ("s", "etl")]
    assert {"t.y", "v.x"} <= names(bi.impact("t", spaces=["etl"]))
    assert bi.explain("t.x", spaces=["etl"]).processes[0].operation == "INSERT"
    assert len(bi.edges(spaces=["etl"], as_of="now")) == len(bi.edges()) + len(etl.edges())
    assert {one.namespace for one in bi.search("t.x")} == {"DWH"}
    assert "(a.sql:1, space bi)" in run("impact", "s.a", "--spaces", "etl,bi").out
    assert 'no space "nowhere"' in run("impact", "s.a", "--spaces", "etl,nowhere").err


def test_environments_never_mix(teams):
    etl, bi = teams
    etl.set_profile(environment="production")
    bi.set_profile(environment="test")
    with pytest.raises(provgraph.UsageError, match='"bi" is test, "etl" is production'):
        bi.edges(spaces=["etl"])


def test_spaces_must_agree_on_a_namespace(teams):
    _, bi = teams
    bi.set_namespace("dw", database="other")
    with pytest.raises(provgraph.UsageError, match="its database is other in one and sales in another"):
        bi.edges(spaces=["etl"])


def test_the_semantic_flow_joins_terms_and_columns_and_the_data_flow_does_not(space, load):
    load("CREATE TABLE customer (id int); CREATE VIEW v AS SELECT id FROM customer")
    party, customer = (Dataset(Name("glossary", ("", "term", one)), (one,), "term") for one in ("Party", "Customer"))
    customer = replace(customer, descriptions=(("", "Someone who has paid."),))
    table = Dataset(Name("default", ("customer",)), ("customer",), columns=(Column("id", "id"),))
    links = (
        ProcessEdge(party.name, customer.name, SEMANTIC),
        ProcessEdge(customer.name, table.name.child("id"), SEMANTIC),
    )
    process = Process("DEFINE", 1, (customer.name, table.name), edges=links, basis="manual")
    store(space, "glossary", Reading("success", datasets=(party, customer, table), processes=(process,)))
    trace = space.lineage("customer.id", flow="semantic")
    assert [(node.name, node.via) for node in trace.nodes[1:]] == [("Customer", "semantic"), ("Party", "semantic")]
    assert "over 2 semantic edges" in str(trace)
    assert names(space.impact("customer", flow="semantic")) == {"Customer", "customer.id"}
    assert names(space.impact("Customer", "complete")) == {"customer", "customer.id", "v", "v.id"}
    assert space.explain("glossary:Customer").description == "Someone who has paid."
    assert [one.description for one in space.search("customer", namespace="glossary")] == ["Someone who has paid."]
    with pytest.raises(provgraph.UsageError, match="belongs to the data flow"):
        space.lineage("customer.id", "limited", flow="semantic")


def test_an_impact_can_keep_to_reports(disk, load, run):
    load("CREATE VIEW v AS SELECT x FROM s WHERE y > 0; CREATE VIEW w AS SELECT x FROM s", into=disk)
    reading = copying(("default", "v", "x"), ("default", "Sales", "Total"))
    store(disk, "report", replace(reading, datasets=(reading.datasets[0], replace(reading.datasets[1], type="report"))))
    assert names(disk.impact("s.x", reports=True)) == {"s.x", "v.x", "Sales.Total"}
    (found,) = json.loads(run("impact", "s.y", "--reports", "--control", "complete", "--format", "json").out)
    assert (found["report"], found["fields"], found["via"]) == ("Sales", ["Total"], "control")
    none = run("impact", "s.y", "--reports")
    assert (none.out, "--control complete" in none.err) == ("", True)
