"""What `diff` makes of a new migration, wherever it stands and whatever stands around it."""

import pytest

import provgraph
from tests.support import write

TABLE = "CREATE TABLE t (id int, a text, b int);\n"
DROP = "ALTER TABLE t DROP COLUMN a;\n"
V1, V2, V3 = (f"db/migration/postgresql/V{number}__step.sql" for number in (1, 2, 3))
JOB = {"job.sql": "SELECT a FROM t;"}


@pytest.fixture
def status(tmp_path):
    def status(files, edits, dialect="postgres"):
        write(tmp_path / "base", files)
        write(tmp_path / "pr", files | edits)
        return provgraph.diff("pr", "base", dialect=dialect).status

    return status


COPIES = {
    "schema": {"db/schema.sql": TABLE},
    "schema with more": {"a.sql": TABLE.replace("b int", "b int, c int")},
    "fixture": {"a/fixture.sql": TABLE + "INSERT INTO t VALUES (1, 'x', 2); SELECT id FROM t;"},
    "twin": {"db/migration/h2/V1__step.sql": TABLE.replace("b int", "b int, c int")},
    "same table in another series": {"a/V1__step.sql": TABLE},
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (DROP, 1),
        ("ALTER TABLE t RENAME a TO z", 1),
        ("ALTER TABLE t ALTER a TYPE varchar(3)", 1),
        ("DROP TABLE t", 1),
        ("ALTER TABLE t DROP b", 0),
    ],
)
def test_a_second_definition_hides_nothing(status, copy, change, expected):
    assert status({V1: TABLE} | JOB | copy, {V2: change}) == expected


def test_queries_beside_their_own_ddl(status):
    assert status({V1: TABLE, "q.sql": TABLE + "SELECT a FROM t;"}, {V2: "DROP TABLE t"}) == 1


@pytest.mark.parametrize(
    "other",
    [
        {"crm/V1__step.sql": "CREATE TABLE t (k int, a text)"},
        {"build.sql": TABLE + "INSERT INTO t (a) SELECT a FROM s"},
    ],
)
def test_a_table_that_is_no_copy_stays(status, other):
    assert status({V1: TABLE} | JOB | other, {V2: "DROP TABLE t"}) == 0


@pytest.mark.parametrize(("job", "expected"), [("SELECT id FROM t", 0), ("SELECT a FROM v", 1), ("CALL p()", 1)])
def test_views_and_routines_of_a_stale_dump(status, job, expected):
    ddl = TABLE + "CREATE VIEW v AS SELECT a FROM t;\nCREATE PROCEDURE p() LANGUAGE sql AS 'DELETE FROM t';"
    files = {V1: ddl, "schema.sql": ddl, "job.sql": job}
    assert status(files, {V2: "DROP VIEW v;\nDROP PROCEDURE p;\n" + DROP}) == expected
