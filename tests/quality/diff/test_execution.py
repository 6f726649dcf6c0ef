"""PostgreSQL is the judge: `diff` fails a change exactly when the project then lacks an object or a column."""

from collections import Counter

import psycopg

from benchmarks.bench_gate import RIGHT, judged


def test_the_gate_agrees_with_building_the_project(postgres_url, rounds, tmp_path):
    outcomes, wrong = Counter(), []
    with psycopg.connect(postgres_url) as connection:
        for seed in range(20 * rounds):
            outcome, status, details = judged(connection, seed, tmp_path / str(seed))
            outcomes[outcome] += 1
            wrong += [details] * (status != RIGHT.get(outcome, status))
    assert wrong == []
    assert min(outcomes["missing"], outcomes["builds"]) >= 6
