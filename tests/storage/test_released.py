"""A store that a release wrote opens whole in every later one."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import provgraph
from provgraph.records.events import decode, encode_revision
from provgraph.storage.database import FORMAT_VERSION
from tests.support import arrows

RELEASED = Path(__file__).parent / "released"


def opened(version):
    Path(".provgraph").mkdir()
    with closing(sqlite3.connect(".provgraph/store.sqlite")) as db:
        db.executescript((RELEASED / f"{version}.sql").read_text(encoding="utf-8"))
    return provgraph.open()


def test_every_format_version_has_its_store():
    assert {path.name for path in RELEASED.iterdir()} == {f"{n}.sql" for n in range(1, FORMAT_VERSION + 1)}


def test_version_1_gives_its_answers_and_goes_on(load):
    with opened(1) as space:
        assert space.verify().faults == []
        assert space._store.log().database.format() == 1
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
        assert space._store.log().database.format() == FORMAT_VERSION


def test_version_2_gives_its_answers_and_goes_on(load):
    with opened(2) as space, provgraph.open(space="second") as second:
        assert arrows(space.edges()) == {
            "/a./n -> /m.name data",
            "Revenue -> orders.total semantic",
            "ex:totals -> ex:chart data opaque",
            "orders.id -> paid.id data",
            "orders.total -> paid row-control",
            "orders.total -> paid.total data",
            "paid.id -> raw.x data",
            "raw.x -> clean.x data",
        }
        assert arrows(second.edges()) == {"raw.x -> clean.x data"}
        found = space.verify()
        assert (found.faults, found.pruned) == ([], 2)
        assert space.profile().scope == "Kept for tests"
        assert [(run.number, run.counts.get("retired")) for run in space.task_runs("nightly")] == [(1, None), (2, 1)]
        assert space.original("nightly/paid.sql", 1) == b"CREATE VIEW paid AS SELECT id FROM orders"
        assert {node.dataset for node in space.lineage("/m").nodes} == {"/m", "/a", "/b", "/c"}
        assert sorted(one.reason for one in space.amendments()) == ["A source was missed", "A test run"]
        assert {one.dataset for one in space.tags()} == {"orders", "paid", "raw", "clean"}
        assert [(link.owner, link.reason) for link in space.links()] == [("ann", "Copied by hand")]
        assert [(user.name, len(user.tokens)) for user in space.users()] == [("ann", 1)]
        assert [message.offset for message in space.rejected_messages()] == [7]
        assert space.report("broken.sql").files[0].status == "syntax-error"

        edges = space.edges()
        assert space.prune(before="2100-01-01").removed > 0
        assert space.edges() == edges
        assert load("CREATE TABLE later AS SELECT * FROM orders", into=space).ok
        assert "orders.total -> later.total data" in arrows(space.edges())


def test_revisions_and_processes_keep_the_ids_that_a_release_gave_them():
    with opened(2) as space, space._reading() as snapshot:
        entries = [one for one in snapshot.log.entries(snapshot.space) if one.header.type == "revision"]
        again = [encode_revision(decode(one.header, one.xml).event)[0] for one in entries]
        processes = [re.findall(rb"id:p[0-9a-f]{32}", one.xml) for one in entries]
        assert any(processes)
        assert [re.findall(rb"id:p[0-9a-f]{32}", one.xml) for one in again] == processes
        assert [one.header.id for one in again] == [one.header.id for one in entries]
