"""A store that a release wrote opens whole in every later one."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import provgraph
from tests.support import arrows


@pytest.mark.parametrize("version", [1])
def test_a_released_store_gives_its_answers_and_goes_on(version, tmp_path, load):
    (tmp_path / ".provgraph").mkdir()
    with closing(sqlite3.connect(tmp_path / ".provgraph/store.sqlite")) as db:
        db.executescript((Path(__file__).parent / f"released/{version}.sql").read_text(encoding="utf-8"))
    with provgraph.open() as space:
        assert arrows(space.edges()) == {
            *(f"orders.{column} -> paid.{column} data" for column in ("id", "total", "paid")),
            "orders.paid -> paid row-control",
            "orders.total -> takings.amount data",
            "orders.total -> takings row-control",
            "ex:totals -> ex:chart data opaque",
            "/a./n -> /m.name data",
        }
        assert [change.version for change in space.history("paid")] == [1, 2]
        assert [change.action for change in space.history("/a")] == ["archived"]
        assert [step.role for step in space.explain("/m").processes[0].steps][-1] == "match"
        assert space.report("broken.sql").files[0].status == "syntax-error"
        assert space.jobs()[-1].steps[0].mastering_summary["merges"] == 1

        files = {
            "tables.sql": "CREATE TABLE orders (id int, total int, paid bit, tip int);"
            "CREATE TABLE takings (amount int)",
            "call.sql": "DECLARE @n int; SELECT @n = least FROM limits; EXEC fill @n",
        }
        assert load(files, into=space, dialect="tsql").ok
        assert {"orders.tip -> paid.tip data", "limits.least -> takings row-control"} < arrows(space.edges())
