"""A large file's statements are explained from the index, with the answers that its record gives."""

from datetime import UTC, datetime

import pytest

import provgraph
from provgraph.index import processes
from provgraph.lineage import job_processes

SCRIPT = """
CREATE TABLE orders (id int, total int, extra json);
CREATE VIEW paid AS
SELECT id, total * 2 AS twice, extra->>'note' AS note
FROM orders WHERE total > 0;
CREATE VIEW wide AS SELECT * FROM unknown;
CREATE VIEW guessed AS SELECT x FROM first JOIN second ON first.id = second.id;
INSERT INTO orders (id) SELECT id FROM paid;
INSERT INTO orders (id) SELECT id FROM paid;
UPDATE orders SET total = 0 WHERE id IN (SELECT id FROM wide);
"""
NAMES = ("orders", "orders.id", "orders.total", "paid", "paid.twice", "paid.note", "wide", "guessed", "guessed.x")


@pytest.fixture
def all_large(monkeypatch):
    monkeypatch.setattr(processes, "LARGE_FROM", 1)


@pytest.mark.parametrize("edited", [SCRIPT, "\n\n" + SCRIPT.replace("* 2", "*\n3")], ids=["same", "moved"])
def test_index_gives_the_answers_of_the_record_without_reading_it(space, load, monkeypatch, edited):
    with provgraph.open(":memory:") as recorded:
        load(edited, into=recorded)
        expected = [recorded.explain(name) for name in NAMES]
    monkeypatch.setattr(processes, "LARGE_FROM", 1)
    load(SCRIPT)
    load(edited)
    assert space.verify().ok
    monkeypatch.delattr(job_processes, "recorded_revision")
    assert [space.explain(name) for name in NAMES] == expected


def test_only_the_statements_shown_are_decoded(space, load, all_large, monkeypatch):
    load(SCRIPT)
    decoded, decode = [], processes._process
    monkeypatch.setattr(processes, "_process", lambda *fields: decoded.append(fields[0]) or decode(*fields))
    space.explain("paid.twice")
    assert decoded == ["CREATE VIEW"]


def test_failed_and_smaller_revisions_are_followed(space, load, all_large):
    load(SCRIPT)
    before = space.explain("paid.twice")
    load("CREATE VIEW (((")
    assert space.explain("paid.twice").processes == before.processes
    load("CREATE VIEW paid AS SELECT total * 5 AS twice FROM orders")
    assert [step.expression for step in space.explain("paid.twice").processes[0].steps] == ["total * 5"]
    assert space.verify().ok


def test_earlier_revision_is_explained_as_it_was(space, load, all_large):
    load(SCRIPT)
    before, then = space.explain("paid.twice"), datetime.now(UTC)
    load(SCRIPT.replace("* 2", "* 3"))
    assert space.explain("paid.twice", as_of=then) == before != space.explain("paid.twice")
