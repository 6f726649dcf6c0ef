from provgraph.readers.openlineage import queries
from provgraph.readers.sandbox import Limit
from provgraph.readers.sql.preprocess import pipeline
from tests.support import arrows


def event(query):
    def dataset(name):
        return [{"namespace": "postgres://db", "name": f"shop.public.{name}"}]

    return {
        "eventType": "COMPLETE",
        "eventTime": "2024-01-01T00:00:00Z",
        "run": {"runId": "1"},
        "job": {"namespace": "n", "name": "j", "facets": {"sql": {"query": query}}},
        "inputs": dataset("s"),
        "outputs": dataset("t"),
    }


def columns(space):
    return {(edge.source_column, edge.target_column) for edge in space.edges()}


def test_a_regex_rule_that_backtracks_fails_only_its_file(load, space, monkeypatch):
    monkeypatch.setattr(pipeline, "MAX_SECONDS", 1)
    files = {"a.sql": f"-- {'word' * 20}!\nSELECT 1", "b.sql": "CREATE VIEW v AS SELECT a FROM s -- plain words"}
    slow, plain = load(files, rules=[{"type": "regex", "pattern": r"-- (\w+\s?)+$", "replacement": ""}]).files
    assert (slow.status, plain.status) == ("other-error", "success")
    assert r"the regex rule `-- (\w+\s?)+$` runs for more than 1 seconds" in slow.problems[0].message
    assert arrows(space.edges()) == {"s.a -> v.a data"}


def test_an_events_query_that_never_ends_costs_only_its_columns(space, monkeypatch):
    monkeypatch.setattr(queries, "_LIMIT", Limit("the parser", 1))
    doubling = "".join(f", c{n + 1} AS (SELECT *, * FROM c{n})" for n in range(15))
    union = " UNION ALL ".join(["SELECT DISTINCT * FROM c15"] * 2000)
    space.emit(event(f"INSERT INTO t WITH c0 AS (SELECT a FROM s){doubling} {union}"))
    assert columns(space) == {(None, None)}
    assert "the parser runs for more than 1 seconds" in repr(list(space.check().findings))


def test_an_events_long_query_is_read_like_a_short_one(space):
    space.emit(event(f"INSERT INTO t (b) SELECT a FROM s /* {'-' * 5000} */"))
    assert ("a", "b") in columns(space)


def test_a_huge_text_that_may_hold_secrets_is_left_out(space):
    space.emit(event("INSERT INTO t SELECT a FROM s WHERE " + "password = 'x1y2z3' OR " * 30_000))
    assert columns(space) == {(None, None)}
    assert "x1y2z3" not in "".join(record.xml for record in space.records())
