"""The current graph is a function of the records, however they were batched."""

import random
from datetime import UTC, datetime
from functools import partial

import pytest

from provgraph.index.compare import index_lines
from provgraph.index.namespaces import KIND
from provgraph.index.settings import declaration_records
from provgraph.model.connections import Connection
from provgraph.model.lineage import RETIRED, Reading
from provgraph.records.terms import CURRENT_GRAPH
from tests.events import about, change, dataset, event, symlinks
from tests.lineage.readings import copying, store

NAMESPACES = ["dw", "erp", "SRC", "postgres://db:5432", Connection("SRC", "postgres", "db", "sales").namespace]
TABLES = ["a", "A", "public.a", "sales.public.a", "fin.a", "b", "sales.fin.b", "b@erp"]
OPTIONS = {
    "type": ["postgres", "mysql"],
    "database": ["sales"],
    "schema": ["fin"],
    "case_sensitive": [True],
    "links": [{"erp": "erp"}, {"sales": "dw"}],
}


def derived(space):
    with space._reading() as snapshot:
        return set(snapshot.graphs.dump(CURRENT_GRAPH).splitlines()), dict(index_lines(snapshot.index))


def step(space, chance, minute):
    pick = chance.choice
    table = partial(pick, TABLES)
    match pick(["file", "file", "file", "retire", "namespace", "namespace", "run", "symlink", "drop"]):
        case "file":
            source = (pick(NAMESPACES), table(), pick(["x", "X", "y"]))
            reading = copying(
                source, (pick(NAMESPACES), "t", "x"), pick(["parsed", "manual"]), pick(["dataset", "view"])
            )
            store(space, pick("jkl"), reading)
        case "retire":
            store(space, pick("jkl"), Reading(pick([RETIRED, "syntax-error"])))
        case "namespace":
            name = pick(["dw", "erp"])
            value = {field: pick(values) for field, values in OPTIONS.items() if chance.random() < 0.4}
            value["connections"] = ["postgres://db" if name == "dw" else "src"] * pick([0, 1, 1])
            with space._store.writing() as snapshot:
                space._store.append(
                    snapshot, declaration_records(snapshot.index, KIND, {name: pick([value] * 4 + [None])}), {}
                )
        case "run":
            space.emit(event("COMPLETE", minute, f"{table()} -> {table()}", run=f"r{minute}", job=pick("mn")))
        case "symlink":
            space.emit(about(minute, table(), symlinks=symlinks(*[table()] * pick([0, 1, 1]))))
        case "drop":
            dropped = dataset(table(), lifecycleStateChange=change("DROP"))
            space.emit(event("COMPLETE", minute, run=f"r{minute}", job="cleaner", outputs=[dropped]))


@pytest.mark.parametrize("seed", range(16))
def test_the_incremental_graph_equals_a_rebuilt_one(seed, space):
    chance = random.Random(seed)
    for minute in range(24):
        step(space, chance, minute)
        if minute % 8 == 7:
            incremental, edges = derived(space), space.edges()
            space.rebuild()
            assert derived(space) == incremental
            assert space.edges() == edges


@pytest.mark.parametrize("files", [0, 8], ids=["alone", "among others"])
@pytest.mark.parametrize("seed", range(3))
def test_the_past_equals_what_the_present_was(seed, files, space):
    chance = random.Random(seed)
    space.set_namespace("dw", database="sales", connections=["SRC"])
    for number in range(files):
        store(space, f"still {number}", copying(("dw", chance.choice(TABLES), "x"), ("dw", "t", "x")))
    seen = {}
    for _ in range(8):
        seen[datetime.now(UTC)] = space.edges(), space.search("")
        reading = copying((chance.choice(NAMESPACES), chance.choice(TABLES), "X"), ("dw", "T", "y"), type="view")
        store(space, chance.choice("jkl"), chance.choice([reading, reading, Reading(RETIRED), Reading("syntax-error")]))
    assert {time: (space.edges(as_of=time), space.search("", as_of=time)) for time in seen} == seen


def test_a_retired_job_leaves_nothing_in_the_current_graph(space):
    store(space, "job", copying(("dw", "a", "x"), ("dw", "b", "x")))
    assert len(space.edges()) == 2
    store(space, "job", Reading(RETIRED))
    assert list(space.query("SELECT * { ?s ?p ?o }", scope="current")) == []
