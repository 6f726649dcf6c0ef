"""Answers depend on the set of events alone."""

import json

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import provgraph
from provgraph.admin.retention import needed_events
from provgraph.index.compare import index_lines
from provgraph.records.events import decode
from tests.events import DELETED, STREAMING, about, at, change, columns, dataset, event, parent, schema, symlinks

TABLES = st.sampled_from("abc")
MINUTES = st.integers(0, 3)  # few, so that times tie
FACETS = st.fixed_dictionaries(
    {},
    optional={
        "schema": st.sampled_from([schema("x"), schema("x", "y"), DELETED]),
        "columnLineage": st.sampled_from([columns(x=["a.x"]), columns(y=["b.x", "c.y"]), DELETED]),
    },
) | st.sampled_from(
    [{"symlinks": one} for one in (symlinks("c"), symlinks("d"), DELETED)]
    + [{"lifecycleStateChange": change(kind)} for kind in ("DROP", "DROP", "CREATE", "ALTER")]
)
DATASETS = st.lists(st.builds(lambda name, facets: dataset(name, **facets), TABLES, FACETS), max_size=2)
QUERIES = [{"sql": {"query": text}} for text in ("SELECT * FROM a WHERE y", "INSERT INTO b (x) SELECT x FROM d")]
EVENTS = st.builds(
    event,
    st.sampled_from(["START", "RUNNING", "COMPLETE", "COMPLETE", "FAIL", "ABORT", "OTHER"]),
    MINUTES,
    run=st.sampled_from(["r1", "r2", "r3", None]),
    job=st.sampled_from(["one", "one", "two"]),
    facets=st.sampled_from([{}, STREAMING, {"jobType": DELETED}, {"sql": DELETED}, *QUERIES]),
    run_facets=st.sampled_from([{}, parent("two", "r1"), parent("one", "r2")]),
    inputs=DATASETS,
    outputs=DATASETS,
) | st.builds(lambda minute, name, facets: about(minute, name, **facets), MINUTES, TABLES, FACETS)


def graphs_of(space):
    with space._reading() as snapshot:
        quads = snapshot.graphs.select("SELECT ?s ?p ?o ?g { GRAPH ?g { ?s ?p ?o } }")
        by_position = ("event", "period")  # which say where in the log each event is
        return set(quads), {table: rows for table, rows in index_lines(snapshot.index) if table not in by_position}


def spaces(batches):
    space = provgraph.open(":memory:")
    for batch in batches:
        space.emit(batch)
        space.edges()
    return space


@settings(max_examples=30, phases=[Phase.generate])
@given(st.lists(EVENTS, min_size=4, max_size=10), st.randoms(use_true_random=False), MINUTES)
def test_order_and_repeats_change_nothing(events, random, minute):
    shuffled = [*events, *random.choices(events, k=3)]
    random.shuffle(shuffled)
    together, apart = spaces([events]), spaces(shuffled)
    assert (apart.edges(), apart.jobs()) == (together.edges(), together.jobs())
    assert apart.edges(as_of=at(minute)) == spaces([[one for one in events if one["eventTime"] <= at(minute)]]).edges()
    assert graphs_of(apart) == graphs_of(together)


@settings(max_examples=25, phases=[Phase.generate])
@given(st.lists(EVENTS, min_size=6, max_size=14))
def test_retained_records_give_the_same_current_graph(events):
    whole = spaces([events])
    log, number = whole._store.log(), whole._store.space_id()
    by_job = [[decode(one.header, one.xml) for one in log.entries(number, job=job)] for job in log.jobs(number)]
    kept = [json.loads(one.event.text) for some in by_job for one in some if one.header.id in needed_events(some)]
    pruned, everything = spaces([kept]), "SELECT * { ?s ?p ?o } ORDER BY ?s ?p ?o"
    assert pruned.edges() == whole.edges()
    assert pruned.query(everything, scope="current").render("csv") == whole.query(everything, scope="current").render(
        "csv"
    )


def test_repeated_runs_are_not_retained(space):
    space.emit([event(kind, n, "a -> b", run=f"r{n}") for n in range(5) for kind in ("START", "COMPLETE")])
    records = [decode(one.header, one.xml) for one in space._store.log().entries(space._store.space_id())]
    assert needed_events(records) == {one.header.id for one in records[-2:]}
