"""A stored problem keeps its class when its message is reworded, so that a store's age changes no verdict."""

import pytest

from provgraph.model.lineage import Problem
from provgraph.quality.diff.problems import asks_for_ddl, is_mistake, missing_name
from tests.readers.sql.routines.reading import read


@pytest.mark.parametrize(
    ("message", "missing"),
    [
        ('"z" in z.x is no table or alias of this query.', None),
        ("[Total] is no measure of the model, and no column that it can see.", "total"),
        ("the project has no model orders, so it is taken for a table of that name.", "orders"),
    ],
)
def test_mistake_in_an_earlier_wording_is_still_a_mistake(message, missing):
    problem = Problem(1, message, status="missing-metadata")
    assert (is_mistake(problem), missing_name(problem)) == (True, missing)


@pytest.mark.parametrize(
    ("query", "mistake"),
    [
        ("SELECT z.x FROM a", True),
        ("SELECT y FROM a", True),
        ("SELECT x FROM a, a AS b", True),
        ("SELECT x FROM a ORDER BY 2", True),
        ("SELECT x FROM a UNION SELECT x, x FROM a", True),
        ("SELECT x, x FROM a", True),
        ("SELECT * FROM b", False),
        ("SELECT y FROM b, c", False),
    ],
)
def test_sql_readers_problem_is_a_mistake_or_asks_for_ddl(query, mistake):
    (problem,) = read(f"CREATE TABLE a (x int); CREATE VIEW v AS {query}", "postgres").problems
    assert (is_mistake(problem), asks_for_ddl(problem)) == (mistake, not mistake)
