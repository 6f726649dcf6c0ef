"""A query that is only assumed to fill a table proves nothing about it, and other files can disprove the match."""

from itertools import permutations

import pytest

import provgraph
from tests.readers.sql.marked_edges import marked_arrows
from tests.support import write

QUERY = {"sql/customers.sql": "select id, name from orders"}
READERS = {
    "a lacking column": "create table p as select id, email from crm.customers",
    "a star": "create view w as select * from crm.customers; create table p as select * from w",
    "a lacking column behind a star": "create view w as select * from crm.customers; create table p as select k from w",
    "a join": "create table p as select name, email from crm.customers c join crm.z on z.k = c.id",
    "positions": "create table p (a int, b int); insert into p select * from crm.customers",
}


def certain(space, job):
    return marked_arrows(edge for edge in space.edges() if edge.job == job and not edge.assumed)


@pytest.mark.parametrize("query", ["select id, name from orders", "select * from orders"])
@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_a_match_changes_no_certain_edge_of_another_file(load, space, query, reader):
    other = "create table q as select email from orders join people on people.k = orders.k"
    load({"sql/load.sql": f"{reader}; {other}"})
    before = certain(space, "sql/load.sql")
    load({"sql/customers.sql": query})
    assert before and certain(space, "sql/load.sql") == before


def test_a_column_that_the_query_lacks_disproves_the_match(load, space):
    report = load(QUERY | {"sql/load.sql": READERS["a lacking column"]})
    assert report.ok
    assert "crm.customers.email -> p.email data" in marked_arrows(space.edges())
    assert not any(edge.target_dataset == "crm.customers" for edge in space.edges())
    assert "lacks columns that are read there: email." in report.files[0].notes[0]

    load({"sql/load.sql": "create table p as select id from crm.customers"})
    assert "orders.id -> crm.customers.id data assumed" in marked_arrows(space.edges())


def test_what_follows_from_a_match_is_assumed(load, space):
    load(QUERY | {"sql/load.sql": READERS["a star"], "sql/join.sql": READERS["a join"].replace(" p ", " j ")})
    assert marked_arrows(space.edges()) >= {
        "crm.customers.name -> w.name data assumed",
        "w.name -> p.name data assumed",
        "crm.customers.name -> j.name data assumed",
        "crm.z.email -> j.email data assumed",
    }


def test_partial_name_resolves_the_same_in_any_order(tmp_path):
    files = QUERY | {
        "sql/a.sql": "create table a as select id from crm.customers",
        "sql/b.sql": "create table b as select email from ${db}.customers",
    }
    write(tmp_path, files)
    answers = []
    for order in permutations(files):
        with provgraph.open(":memory:") as space:
            reports = [space.load(path, dialect="postgres") for path in order]
            assert all(file.status != "partial" for report in reports for file in report.files)
            answers.append(marked_arrows(space.edges()))
    assert "crm.customers.id -> a.id data" in answers[0]
    assert all(answer == answers[0] for answer in answers)


def test_dropping_a_column_of_a_matched_query_still_breaks_its_reader(run, tmp_path):
    reader = {"sql/load.sql": "create table p as select name from crm.customers"}
    write(tmp_path / "old", QUERY | reader)
    write(tmp_path / "new", {"sql/customers.sql": "select id from orders"} | reader)
    ran = run("diff", "new", "--against", "old", "--dialect", "postgres")
    assert ran.code == 1
    assert "crm.customers  BREAKING" in ran.out
