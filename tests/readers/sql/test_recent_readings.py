"""A load traces a script again only if the catalog has another answer for it."""

import random

import pytest

import provgraph
from provgraph.model.lineage import Settings
from provgraph.model.names import Column, Name
from provgraph.model.schemas import UNKNOWN, Shape
from provgraph.readers.registry import Source
from provgraph.readers.sql import reader, recent_readings
from provgraph.readers.sql.tables import EMBEDDED, EMBEDDED_BY_TOOL

SCRIPT = "CREATE TABLE o AS SELECT * FROM t JOIN s ON a = b"


class Catalog:
    def __init__(self, **tables):
        self.shapes = {
            Name("default", (name,)): Shape(tuple(Column(key, key) for key in keys), True)
            for name, keys in tables.items()
        }
        self.asked = {}

    def shape(self, dataset):
        return self.asked.setdefault(dataset, self.shapes.get(dataset, UNKNOWN))


@pytest.fixture
def traced(monkeypatch):
    jobs, trace = [], reader._trace
    monkeypatch.setattr(reader, "_trace", lambda *given: jobs.append(given[2].job) or trace(*given))
    return jobs


def read(catalog, text=SCRIPT, job="o.sql", **settings):
    return reader.read_text(text, Source(job, b"", Settings(dialect="postgres", **settings)), catalog)


def test_script_is_traced_once_while_its_tables_stay_the_same(traced):
    with recent_readings.keeping_readings():
        first = read(Catalog(t="a", s="b"))
        assert read(Catalog(t="a", s="b", other="c")) == first
    assert len(traced) == 1
    read(Catalog(t="a", s="b"))
    assert len(traced) == 2


def test_kept_reading_and_its_questions_are_those_of_a_fresh_one(traced):
    generator = random.Random(3)
    cases = [
        (
            {name: generator.choice(["a", "b"]) for name in generator.sample(["t", "s", "x"], 2)},
            {
                "text": generator.choice([SCRIPT, "SELECT a FROM t"]),
                "job": generator.choice(["o.sql", "p.sql"]),
                "default_schema": generator.choice([None, "mart"]),
            },
        )
        for _ in range(120)
    ]

    def outcomes():
        return [(read(catalog := Catalog(**tables), **given), [*catalog.asked]) for tables, given in cases]

    fresh = outcomes()
    traced.clear()
    with recent_readings.keeping_readings():
        assert outcomes() == fresh
    assert len(traced) < 90


@pytest.mark.parametrize(
    "given", [{"options": ((EMBEDDED, EMBEDDED_BY_TOOL),)}, {"text": f"{SCRIPT};" * recent_readings.REUSED_FROM}]
)
def test_embedded_and_long_scripts_are_not_kept(traced, given):
    with recent_readings.keeping_readings():
        read(Catalog(), **given)
        read(Catalog(), **given)
    assert len(traced) == 2


def test_load_does_not_trace_a_file_again_for_a_change_in_its_context(tmp_path, traced, monkeypatch):
    (tmp_path / "orders.sql").write_text("SELECT id FROM raw")  # its path may name a table that another file uses
    (tmp_path / "raw.sql").write_text("SELECT id FROM source")
    (tmp_path / "report.sql").write_text("SELECT id FROM orders")

    def load():
        traced.clear()
        with provgraph.open(":memory:") as space:
            space.load(tmp_path, dialect="spark", workers=1)
            return list(space.edges()), len(traced)

    edges, count = load()
    monkeypatch.setattr(recent_readings, "_MAX_CHARACTERS", 0)
    fresh_edges, fresh_count = load()
    assert edges == fresh_edges
    assert count < fresh_count
