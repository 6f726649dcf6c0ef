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


UNDO = "ALTER TABLE t ADD a text;"


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"2_b.sql": f"-- Up Migration\n{DROP}-- Down Migration\n{UNDO}"}, 1),
        ({"2_b.sql": f"-- Up Migration\r\nCREATE TABLE z (k int);\r\n-- Down Migration\r\n{DROP}"}, 0),
        ({"2_b.sql": f"-- Down migration is not possible\n{DROP}"}, 1),
        ({"2_b.sql": f"{DROP}---- create above / drop below ----\n{UNDO}"}, 1),
        ({"2_scale_down.sql": DROP}, 1),
        ({"2_scale_down.up.sql": DROP, "2_scale_down.down.sql": UNDO}, 1),
        ({"2_scale_down.sql": DROP, "2_scale_down_rollback.sql": UNDO}, 1),
        ({"2_feature_rollback.sql": DROP, "20_other.sql": "CREATE TABLE z (k int)"}, 1),
        ({"2_feature_rollback.sql": DROP, "2_other.sql": "CREATE TABLE z (k int)"}, 0),
    ],
)
def test_only_what_undoes_is_left_out(status, edits, expected):
    edits = {f"migrations/{name}": text for name, text in edits.items()}
    assert status({"migrations/1_a.sql": TABLE} | JOB, edits) == expected


@pytest.mark.parametrize("folder", ["db/migration/postgresql/rollback", "db/undo"])
def test_flyway_names_in_a_folder_of_rollbacks(status, folder):
    assert status({V1: TABLE} | JOB, {V2: DROP, f"{folder}/V2__step.sql": UNDO}) == 1


def changelog(*paths):
    includes = "".join(f'<include file="{path}"/>' for path in paths)
    return {"db/master.xml": f"<databaseChangeLog>{includes}</databaseChangeLog>"}


FORMATTED = "--liquibase formatted sql\n--changeset me:1\n"


@pytest.mark.parametrize("folder", ["c", "db/c"])
def test_a_changelog_newly_includes_a_file(status, folder):
    files = {"db/c/a.sql": FORMATTED + TABLE, "db/c/b.sql": FORMATTED + DROP} | JOB
    assert status(files | changelog(f"{folder}/a.sql"), changelog(f"{folder}/a.sql", f"{folder}/b.sql")) == 1


def test_a_file_that_a_changelog_may_mean_is_read(status):
    files = {"db/c/a.sql": FORMATTED + TABLE} | JOB | changelog("c/a.sql", "c/${next}.sql")
    assert status(files, {"db/c/b.sql": FORMATTED + DROP}) == 1


PROCEDURE = "CREATE PROCEDURE p() LANGUAGE plpgsql AS $$ BEGIN INSERT INTO t (b) SELECT {} FROM t; END $$;"


@pytest.mark.parametrize(
    ("column", "job", "change", "expected"),
    [
        ("id", "CALL p()", "DROP PROCEDURE p()", 1),
        ("a", "SELECT id FROM t", "DROP PROCEDURE p(); " + DROP, 0),
        ("a", "SELECT id FROM t", "DROP PROCEDURE p(); DROP TABLE t; CREATE TABLE t (id int)", 0),
        ("a", "SELECT 1", "DROP PROCEDURE p(); DROP TABLE t", 0),
        ("a", "SELECT id FROM t", DROP, 1),
    ],
)
def test_two_statements_on_a_line(status, column, job, change, expected):
    first = "CREATE TABLE o (x int); " + TABLE.strip() + PROCEDURE.format(column)
    assert status({V1: first, "job.sql": job}, {V2: change}) == expected


PARTS = """CREATE TABLE p (k int, a text) PARTITION BY LIST (k);
CREATE TABLE m PARTITION OF p FOR VALUES IN (1) PARTITION BY LIST (k);
CREATE TABLE t PARTITION OF m FOR VALUES IN (1);"""
HEIR = "CREATE TABLE p (k int, a text);\nCREATE TABLE t ({}) INHERITS (p);"
APART = "CREATE TABLE p (k int, a text) PARTITION BY LIST (k);\nCREATE TABLE t (k int, a text);"


@pytest.mark.parametrize(
    ("first", "change", "expected"),
    [
        (PARTS, "ALTER TABLE p DROP a", 1),
        (PARTS, "ALTER TABLE p RENAME a TO z", 1),
        (PARTS, "ALTER TABLE p ALTER a TYPE varchar(3)", 1),
        (PARTS, "DROP TABLE p", 1),
        (PARTS, "ALTER TABLE p RENAME TO q; ALTER TABLE q DROP a", 1),
        (PARTS, "ALTER TABLE m DETACH PARTITION t; DROP TABLE p", 0),
        (PARTS, "ALTER TABLE p ADD z int;\nCREATE VIEW v AS SELECT z FROM t", 0),
        (APART, "ALTER TABLE p ATTACH PARTITION t FOR VALUES IN (1); ALTER TABLE p DROP a", 1),
        (HEIR.format("n int"), "ALTER TABLE p DROP a", 1),
        (HEIR.format("n int"), "ALTER TABLE ONLY p DROP a", 0),
        (HEIR.format("n int"), "ALTER TABLE t NO INHERIT p; ALTER TABLE p DROP a", 0),
        (HEIR.format("a text"), "ALTER TABLE p DROP a", 0),
    ],
)
def test_a_parent_changes_its_children(status, first, change, expected):
    assert status({V1: first} | JOB, {V2: change}) == expected


@pytest.mark.parametrize(
    ("dialect", "changes", "expected"),
    [
        ("postgres", ["BEGIN; DROP TABLE t; ROLLBACK;"], 0),
        ("postgres", ["BEGIN; SAVEPOINT s; DROP TABLE t; ROLLBACK TO SAVEPOINT s; COMMIT;"], 0),
        ("postgres", ["BEGIN; DROP TABLE t; SAVEPOINT s; ROLLBACK TO s; COMMIT;"], 1),
        ("postgres", ["BEGIN; DROP TABLE t; COMMIT; ROLLBACK;"], 1),
        ("postgres", ["BEGIN; DROP TABLE t; END; BEGIN; ROLLBACK;"], 1),
        ("tsql", ["BEGIN TRAN x; DROP TABLE t; ROLLBACK TRAN x;"], 0),
        ("tsql", ["BEGIN TRAN; DROP TABLE t; IF @@ERROR <> 0 ROLLBACK; ELSE COMMIT;"], 1),
        ("tsql", ["BEGIN TRAN; DROP TABLE t; IF @@ERROR = 0 BEGIN COMMIT; RETURN; END; ROLLBACK;"], 1),
        ("mysql", ["START TRANSACTION; DROP TABLE t; ROLLBACK;"], 1),
        ("snowflake", ["DROP TABLE t; UNDROP TABLE t;"], 0),
        ("snowflake", ["DROP TABLE t", "UNDROP TABLE t"], 0),
        ("snowflake", ["DROP SCHEMA public", "UNDROP SCHEMA public"], 0),
        ("snowflake", ["DROP TABLE t; UNDROP TABLE t; DROP TABLE t;"], 1),
    ],
)
def test_a_drop_that_is_taken_back(status, dialect, changes, expected):
    assert status({V1: TABLE} | JOB, dict(zip((V2, V3), changes, strict=False)), dialect) == expected


def routine(name, body):
    return f"CREATE FUNCTION {name}() RETURNS void LANGUAGE plpgsql AS $$ BEGIN {body} END $$;\n"


@pytest.mark.parametrize(
    ("first", "change", "expected"),
    [
        ("", routine("f", DROP) + "SELECT f(); DROP FUNCTION f();", 3),
        (routine("f", "DROP TABLE t;") + routine("g", "PERFORM f();"), "SELECT g();", 3),
        ("", routine("f", DROP), 0),
        ("", routine("f", "CREATE TEMP TABLE s (k int); DROP TABLE s;") + "SELECT f();", 0),
        (
            "",
            routine("f", "ALTER TABLE t DROP CONSTRAINT c; ALTER TABLE t ALTER COLUMN a DROP NOT NULL;")
            + "SELECT f();",
            0,
        ),
    ],
)
def test_a_called_routine_that_changes_tables(status, first, change, expected):
    assert status({V1: TABLE + first} | JOB, {V2: change}) == expected


IN_SCHEMA = "CREATE TABLE s.t (a text);\nCREATE FUNCTION s.f(n int) RETURNS int LANGUAGE sql AS 'SELECT n';"


@pytest.mark.parametrize(
    ("change", "job", "later", "expected"),
    [
        ("ALTER FUNCTION s.f(int) RENAME TO g", "SELECT s.f(1) FROM s.t", None, 1),
        ("ALTER FUNCTION s.f(int) RENAME TO g", "SELECT s.f(1) FROM s.t", "SELECT s.g(1) FROM s.t", 0),
        ("ALTER FUNCTION s.f SET SCHEMA r", "SELECT s.f(1) FROM s.t", None, 1),
        ("ALTER FUNCTION unknown() RENAME TO g", "SELECT a FROM s.t", None, 3),
        ("ALTER SCHEMA s RENAME TO r", "SELECT a FROM s.t", None, 1),
        ("ALTER SCHEMA s RENAME TO r", "SELECT s.f(a) FROM r.t", None, 1),
        ("ALTER SCHEMA s RENAME TO r", "SELECT s.f(a) FROM s.t", "SELECT r.f(a) FROM r.t", 0),
        ("ALTER SCHEMA unknown RENAME TO r", "SELECT a FROM s.t", None, 3),
    ],
)
def test_a_renamed_routine_or_schema(status, change, job, later, expected):
    assert status({V1: IN_SCHEMA, "job.sql": job}, {V2: change, "job.sql": later or job}) == expected
