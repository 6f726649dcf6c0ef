"""Field paths stay few, however often a query nests or takes apart."""

import pytest


@pytest.mark.parametrize("value", ["struct(s AS a, s AS b)", "coalesce(s.a, s.b)"])
def test_paths_that_double_with_each_query_are_cut_short(value, space, load):
    chain = ", ".join(f"c{number + 1} AS (SELECT {value} AS s FROM c{number})" for number in range(40))
    assert load(f"CREATE TABLE o AS WITH {chain} SELECT s FROM c40", dialect="spark").ok
    edges = [edge for edge in space.edges() if edge.source_column]
    assert {(edge.source_column, edge.target_column) for edge in edges} == {("s", "s")}
    assert len(edges) < 5000
