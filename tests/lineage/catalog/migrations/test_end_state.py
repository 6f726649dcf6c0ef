"""What is left of a folder of migrations."""

import pytest

from tests.support import arrows, write

TABLES = "CREATE TABLE a (x int, y int);\nCREATE TABLE b (x int, y int);\n"


def series(*scripts):
    return {f"db/V{number}__step.sql": script for number, script in enumerate(scripts, 1)}


def problems(report):
    return [(file.path, one.line, one.message) for file in report.files for one in file.problems]


def ends(*expected):
    return {one if one.endswith("control") else f"{one} data" for one in expected}


FUNCTION = "CREATE OR REPLACE FUNCTION f({}) RETURNS void AS $$ BEGIN\n{};\nEND $$ LANGUAGE plpgsql;\n"
TRIGGER = (
    "CREATE FUNCTION log() RETURNS trigger AS $$ BEGIN INSERT INTO b (x) VALUES (NEW.x); RETURN NEW; END $$"
    " LANGUAGE plpgsql;\nCREATE TRIGGER t AFTER INSERT ON a FOR EACH ROW EXECUTE FUNCTION log();\n"
)
VIEW = "CREATE VIEW v AS SELECT x FROM a;"
CASES = {
    "the last view holds": ([VIEW, "CREATE OR REPLACE VIEW v AS SELECT x FROM b"], ends("b.x -> v.x")),
    "also within a line": ([VIEW + " DROP VIEW v; CREATE VIEW v AS SELECT y FROM b"], ends("b.y -> v.y")),
    "a dropped view": ([VIEW, "DROP VIEW v"], set()),
    "a view keeps its star as it was": (
        ["CREATE VIEW v AS SELECT * FROM a", "ALTER TABLE a ADD z int"],
        ends("a.x -> v.x", "a.y -> v.y"),
    ),
    "a view follows renames": (
        [VIEW, "ALTER TABLE a RENAME TO c", "ALTER TABLE c RENAME x TO z", "ALTER VIEW v RENAME TO w"],
        ends("c.z -> w.x"),
    ),
    "renamed in the file that creates it": ([VIEW + "ALTER TABLE a RENAME TO c"], ends("c.x -> v.x")),
    "two columns change names": (
        [VIEW, "ALTER TABLE a RENAME x TO t;\nALTER TABLE a RENAME y TO x;\nALTER TABLE a RENAME t TO y"],
        ends("a.y -> v.x"),
    ),
    "a name is used again": (
        [VIEW, "ALTER TABLE a RENAME TO old;\nCREATE TABLE a (k int);\nCREATE VIEW w AS SELECT * FROM a"],
        ends("old.x -> v.x", "a.k -> w.k"),
    ),
    "cascade": ([VIEW, "CREATE VIEW w AS SELECT x FROM v", "ALTER TABLE a DROP COLUMN x CASCADE"], set()),
    "cascade through a star that is discarded": (
        ["CREATE VIEW v AS WITH c AS (SELECT * FROM a) SELECT x FROM c", "ALTER TABLE a DROP y CASCADE"],
        set(),
    ),
    "created again after a cascade": (
        [
            "CREATE MATERIALIZED VIEW v AS SELECT x FROM a",
            "DROP TABLE a CASCADE",
            "CREATE MATERIALIZED VIEW IF NOT EXISTS v AS SELECT y FROM b",
        ],
        ends("b.y -> v.y"),
    ),
    "if not exists leaves what is there": (
        ["CREATE TABLE IF NOT EXISTS a (k int)", "CREATE VIEW v AS SELECT * FROM a"],
        ends("a.x -> v.x", "a.y -> v.y"),
    ),
    "a schema": (["CREATE VIEW s.v AS SELECT x FROM a", "DROP SCHEMA s CASCADE"], set()),
    "a dropped column": (["INSERT INTO b SELECT x, y FROM a", "ALTER TABLE b DROP y"], ends("a.x -> b.x")),
    "a column of the same name is another": (
        ["INSERT INTO b SELECT x, y FROM a", "ALTER TABLE b DROP y", "ALTER TABLE b ADD y int"],
        ends("a.x -> b.x"),
    ),
    "a dropped table is passed through": (
        ["CREATE TABLE s AS SELECT x FROM a WHERE y > 0", "INSERT INTO b (y) SELECT x FROM s", "DROP TABLE s"],
        ends("a.x -> b.y", "a.y -> b row-control"),
    ),
    "a dropped column is passed through": (
        ["INSERT INTO b (x) SELECT x FROM a", "UPDATE b SET y = x", "ALTER TABLE b DROP x"],
        ends("a.x -> b.y"),
    ),
    "a rebuilt table keeps both sides": (
        [
            "INSERT INTO b (x) SELECT y FROM a;\nCREATE TABLE c AS SELECT x FROM b",
            "CREATE TABLE new_b (x text);\nINSERT INTO new_b SELECT x FROM b;\n"
            "DROP TABLE b;\nALTER TABLE new_b RENAME TO b",
        ],
        ends("a.y -> b.x", "b.x -> c.x"),
    ),
    "a drop in a block": ([VIEW, "DO $$ BEGIN IF true THEN DROP VIEW v; END IF; END $$"], set()),
    "a drop in a routine is none": ([VIEW, FUNCTION.format("", "DROP VIEW v")], ends("a.x -> v.x")),
    "the last routine holds": (
        [FUNCTION.format("", f"INSERT INTO b (x) SELECT {column} FROM a") for column in "xy"],
        ends("a.y -> b.x"),
    ),
    "one overload is dropped": (
        [
            FUNCTION.format("n integer", "INSERT INTO b (x) SELECT x FROM a"),
            FUNCTION.format("n text", "INSERT INTO b (y) SELECT y FROM a"),
            "DROP FUNCTION f(int4)",
        ],
        ends("a.y -> b.y"),
    ),
    "a routine sees the end state": (
        [FUNCTION.format("", "INSERT INTO b (x) SELECT z FROM a"), "ALTER TABLE a ADD z int"],
        ends("a.z -> b.x"),
    ),
    "a dropped routine's faults go with it": (
        [FUNCTION.format("", "INSERT INTO b (x) SELECT x FROM a"), "DROP FUNCTION f;\nDROP TABLE a"],
        set(),
    ),
    "what a dropped routine has moved stays": (
        [FUNCTION.format("", "INSERT INTO b (x) SELECT x FROM a") + "SELECT f();\nDROP FUNCTION f()"],
        ends("a.x -> b.x"),
    ),
    "a view's function is replaced": (
        [
            "CREATE FUNCTION f() RETURNS TABLE (x int) AS 'SELECT x FROM a' LANGUAGE sql;\n"
            "CREATE VIEW v AS SELECT x FROM f()",
            "CREATE OR REPLACE FUNCTION f() RETURNS TABLE (x int) AS 'SELECT y FROM b' LANGUAGE sql",
        ],
        ends("b.y -> f.x", "f.x -> v.x"),
    ),
    "a trigger's function is replaced": (
        [TRIGGER, TRIGGER.partition("\n")[0].replace("CREATE", "CREATE OR REPLACE").replace("NEW.x", "NEW.y")],
        ends("a.y -> b.x"),
    ),
    "a template that may drop first": (
        [VIEW, "{% if again %}DROP VIEW v;{% endif %}\nCREATE OR REPLACE VIEW v AS SELECT x FROM b"],
        ends("b.x -> v.x"),
    ),
    "a trigger follows its table": ([TRIGGER, "ALTER TABLE a RENAME TO c"], ends("c.x -> b.x")),
    "a trigger follows its function": ([TRIGGER, "ALTER FUNCTION log() RENAME TO note"], ends("a.x -> b.x")),
    "a view follows its function": (
        [
            "CREATE FUNCTION f() RETURNS TABLE (x int) AS 'SELECT x FROM a' LANGUAGE sql;\n"
            "CREATE VIEW v AS SELECT x FROM f()",
            "CREATE VIEW w AS SELECT x FROM f();\nALTER FUNCTION f RENAME TO g;\nALTER FUNCTION g RENAME TO h",
        ],
        ends("a.x -> h.x", "h.x -> v.x", "h.x -> w.x"),
    ),
    "a renamed routine is replaced": (
        [
            FUNCTION.format("", "INSERT INTO b (x) SELECT x FROM a").replace(" f(", " old("),
            "ALTER FUNCTION old RENAME TO f",
            FUNCTION.format("", "INSERT INTO b (x) SELECT y FROM a"),
        ],
        ends("a.y -> b.x"),
    ),
    "a renamed schema": (["CREATE VIEW s.v AS SELECT x FROM a", "ALTER SCHEMA s RENAME TO r"], ends("a.x -> r.v.x")),
    "an heir follows its parent": (
        ["CREATE TABLE c () INHERITS (a)", "ALTER TABLE a DROP x, ADD z int", "ALTER TABLE a RENAME y TO w"],
        ends("c.z -> a.z", "c.w -> a.w"),
    ),
    "a trigger goes with its function": ([TRIGGER, "DROP FUNCTION log() CASCADE"], set()),
}


@pytest.mark.parametrize(("scripts", "expected"), CASES.values(), ids=CASES)
def test_end_state(load, space, scripts, expected):
    report = load(series(TABLES, *scripts))
    assert arrows(space.edges()) == expected
    assert problems(report) == []


@pytest.mark.parametrize("last", ["DROP TRIGGER t ON a", "DROP TABLE a"])
def test_a_trigger_function_without_its_trigger_has_no_source(load, space, last):
    load(series(TABLES, TRIGGER, last))
    assert arrows(space.edges()) == set()


@pytest.mark.parametrize(
    ("dialect", "first", "second"),
    [
        ("tsql", "CREATE PROC p AS INSERT b (x) SELECT x FROM a", "ALTER PROC p AS INSERT b (x) SELECT y FROM a"),
        (
            "mysql",
            "CREATE TRIGGER t AFTER INSERT ON a FOR EACH ROW INSERT INTO b (x) VALUES (NEW.x)",
            "DROP TRIGGER t;\nCREATE TRIGGER u AFTER INSERT ON a FOR EACH ROW INSERT INTO b (x) VALUES (NEW.y)",
        ),
        (
            "mysql",
            "RENAME TABLE a TO old;\n"
            "CREATE TRIGGER t AFTER INSERT ON old FOR EACH ROW INSERT INTO b (x) VALUES (NEW.y)",
            "RENAME TABLE old TO a",
        ),
        (
            "oracle",
            *(
                f"CREATE OR REPLACE PACKAGE BODY k AS PROCEDURE p IS BEGIN INSERT INTO b (x) SELECT {column} FROM a;"
                " END; END;\n/"
                for column in "xy"
            ),
        ),
        ("snowflake", "INSERT INTO a (x) SELECT y FROM b", "ALTER TABLE a SWAP WITH b"),
    ],
)
def test_other_databases(load, space, dialect, first, second):
    report = load(series(TABLES, first, second), dialect=dialect)
    assert set(map(str.lower, arrows(space.edges()))) == ends("a.y -> b.x")
    assert problems(report) == []


FIRST, LAST = TABLES + VIEW, "CREATE OR REPLACE VIEW v AS SELECT x FROM b;"
UNDO = "CREATE OR REPLACE VIEW v AS SELECT y AS x FROM a;"
LAYOUTS = {
    "flyway": {"sql/V2__a.sql": FIRST, "sql/V10__b.sql": LAST, "sql/U10__b.sql": UNDO},
    "flyway's points": {"V1__z.sql": FIRST, "V1_1__a.sql": LAST},
    "flyway's repeatables": {"db/migration/2024/V9__a.sql": FIRST, "db/migration/reports/R__v.sql": LAST},
    "pairs": {"db/1_a.up.sql": FIRST, "db/2_b.up.sql": LAST, "db/2_b.down.sql": UNDO},
    "diesel": {"m/2020-01-01-1_a/up.sql": FIRST, "m/2020-02-01-1_b/up.sql": LAST, "m/2020-02-01-1_b/down.sql": UNDO},
    "prisma": {"m/20200101_a/migration.sql": FIRST, "m/20200201_b/migration.sql": LAST},
    "up and down folders": {"m/up/1.sql": FIRST, "m/up/2.sql": LAST, "m/down/2.sql": UNDO},
    "numbered": {"migrations/9_a.sql": FIRST, "migrations/10_b.sql": LAST, "migrations/10_b_rollback.sql": UNDO},
    "numbered, in any folder": {"db/001_a.sql": FIRST, "db/002_b.sql": LAST},
    "dated": {"db/2024-01-31_a.sql": FIRST, "db/2024-02-01_b.sql": LAST},
    "releases": {"migrations/1.9/2.sql": FIRST, "migrations/1.10/1.sql": LAST},
    "goose": {"db/1.sql": f"-- +goose Up\n{FIRST}", "db/2.sql": f"-- +goose Up\n{LAST}\n-- +goose Down\n{UNDO}"},
    "liquibase's order": {
        "db/changelog/master.xml": '<databaseChangeLog><!-- <include file="old/a.sql"/> -->'
        '<include file="classpath:db/changelog/one.yaml"/><includeAll path="new/"/></databaseChangeLog>',
        "db/changelog/one.yaml": "databaseChangeLog:\n- include:\n    file: old/z.sql\n- include:\n    file: old/a.sql",
        "db/changelog/old/z.sql": FIRST,
        "db/changelog/old/a.sql": UNDO,
        "db/changelog/new/a.sql": LAST,
    },
    "liquibase's changesets": {
        "c.sql": f"--liquibase formatted sql\n--changeset me:1 endDelimiter://\n{FIRST[:-1]}//\n--changeset me:2\n"
        f"{LAST[:-1]}\n--changeset me:3 ignore:true\n{UNDO}\n--changeset me:4 dbms:oracle,h2\n{UNDO}"
    },
    "liquibase": {
        "db/changes.sql": f"--liquibase formatted sql\n--changeset me:1\n{FIRST}\n--rollback DROP VIEW v;\n"
        f"--changeset me:2\n{LAST}\n--rollback {UNDO}\n/* liquibase rollback\n{UNDO}\n*/"
    },
}


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(space, tmp_path, files):
    report = space.load(write(tmp_path, files), dialect="postgres")
    assert arrows(space.edges()) == ends("b.x -> v.x")
    assert {file.status for file in report.files if file.path.endswith(".sql")} == {"success"}


@pytest.mark.parametrize(
    "files",
    [
        {
            "etl/01_stage.sql": "CREATE TABLE s AS SELECT x FROM a",
            "etl/02_drill_down.sql": "INSERT INTO t (x) SELECT x FROM s",
            "etl/03_end.sql": "DROP TABLE s",
        },
        {
            "etl/1.sql": "DROP TABLE IF EXISTS s; CREATE TABLE s AS SELECT x FROM a",
            "etl/2.sql": "DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT x FROM s",
        },
        {
            "ddl/1_views.sql": "CREATE OR REPLACE VIEW s AS SELECT * FROM a; CREATE VIEW t AS SELECT x FROM s",
            "ddl/2_tables.sql": "DROP TABLE IF EXISTS a; CREATE TABLE a (x int)",
        },
        {
            "demo/1_views.sql": "CREATE VIEW s AS SELECT x FROM a; CREATE VIEW t AS SELECT x FROM s",
            "demo/9_teardown.sql": "DROP VIEW t; DROP VIEW s",
        },
    ],
)
def test_a_numbered_pipeline_retires_nothing(load, space, files):
    assert problems(load(files)) == []
    assert arrows(space.edges()) == ends("a.x -> s.x", "s.x -> t.x")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("DROP TABLE a", "a no longer exists: db/V2__step.sql:2 drops it."),
        ("ALTER TABLE a RENAME TO c", "a no longer exists: db/V2__step.sql:2 renames it to c."),
        ("ALTER TABLE a DROP x", '"x" is not a column of a'),
        ("DROP TABLE a; CREATE TABLE a (y int)", '"x" is not a column of a'),
    ],
)
def test_a_job_that_names_what_is_gone_gets_a_problem(load, space, change, message):
    load(series(TABLES) | {"job.sql": "\nINSERT INTO t (x) SELECT x FROM a"})
    ((path, line, said),) = problems(load({"db/V2__step.sql": "\n" + change}))
    assert (path, line) == ("job.sql", 2)
    assert said.startswith(message)
    assert not any(edge.source_column for edge in space.edges())


def test_a_column_is_gone_from_a_table_without_ddl(load, space):
    report = load(series("ALTER TABLE a DROP x") | {"job.sql": "INSERT INTO t (x, y) SELECT x, y FROM a"})
    assert problems(report) == [("job.sql", 1, "a.x no longer exists: db/V1__step.sql:1 drops it.")]
    assert arrows(space.edges()) == ends("a.y -> t.y")


def test_a_migration_drops_what_a_schema_file_declares_but_not_what_a_script_builds(load, space):
    files = {"schema.sql": TABLES, "build.sql": "CREATE TABLE c AS SELECT x FROM b"}
    files |= {f"{name}.sql": f"INSERT INTO t ({name}) SELECT x FROM {name}" for name in "ac"}
    report = load(series("DROP TABLE a, c") | files)
    assert [path for path, _, _ in problems(report)] == ["a.sql"]
    assert arrows(space.edges()) == ends("b.x -> c.x", "c.x -> t.c")


def test_views_and_routines_of_earlier_migrations_break_too(load, space):
    routine = "CREATE PROC p AS INSERT b (x) SELECT x FROM a"
    report = load(series(TABLES, VIEW, routine, "EXEC sp_rename 'a', 'c'"), dialect="tsql")
    message = "a no longer exists: db/V4__step.sql:1 renames it to c."
    assert problems(report) == [("db/V2__step.sql", 1, message), ("db/V3__step.sql", 1, message)]
    assert arrows(space.edges()) == set()


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
def test_a_star_that_is_expanded_when_the_view_is_read(load, space, dialect):
    files = series(TABLES + "CREATE VIEW v AS SELECT * FROM a", "ALTER TABLE a DROP y; ALTER TABLE a ADD z int")
    assert problems(load(files, dialect=dialect)) == []
    assert arrows(space.edges()) == ends("a.x -> v.x", "a.z -> v.z")


def test_two_definitions_outside_migrations_are_reported(load, space):
    def reported():
        return [(one.subject, one.related) for one in space.check().findings if one.kind == "defined-twice"]

    load(series(FIRST, LAST) | {"dump.sql": LAST})
    assert reported() == []
    load({"other.sql": UNDO})
    assert reported() == [("v", ["db/V2__step.sql", "dump.sql", "other.sql"])]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("ALTER TABLE a ALTER x TYPE bigint", '"x" is not a column of a.'),
        ("ALTER TABLE a RENAME x TO w", '"x" is not a column of a.'),
        ("ALTER TABLE b ADD z int", "b no longer exists: db/V2__step.sql:1 drops it."),
        ("DROP TABLE b", "b no longer exists: db/V2__step.sql:1 drops it."),
        ("ALTER TABLE a DROP IF EXISTS x; DROP TABLE IF EXISTS b", None),
        ("DO $$ BEGIN ALTER TABLE a DROP x; EXCEPTION WHEN undefined_column THEN NULL; END $$", None),
    ],
)
def test_a_migration_that_changes_what_is_gone(load, last, message):
    report = load(series(TABLES, "ALTER TABLE a RENAME x TO z; DROP TABLE b", last))
    assert problems(report) == ([("db/V3__step.sql", 1, message)] if message else [])


def test_a_replaced_star_proves_nothing(load, space):
    files = series(*(f"CREATE OR REPLACE VIEW v AS SELECT * FROM {table}" for table in "ab"))
    load(files | {"job.sql": "INSERT INTO t (x) SELECT x FROM v"})
    assert arrows(space.edges()) == ends("b.x -> v.x", "v.x -> t.x") | {"b -> v data opaque"}
    assert not any(edge.assumed for edge in space.edges())


@pytest.mark.parametrize(
    ("dialect", "delimiter"), [("mysql", "//"), ("mysql", "$$"), ("postgres", "#"), ("tsql", "GO")]
)
def test_a_changesets_own_delimiter(load, space, dialect, delimiter):
    body = f"\n{delimiter}\n".join((VIEW[:-1], "DROP VIEW v", "CREATE VIEW v AS SELECT x FROM b", ""))
    report = load(f"--liquibase formatted sql\n--changeset me:1 endDelimiter:{delimiter}\n{body}", dialect=dialect)
    assert (arrows(space.edges()), problems(report)) == (ends("b.x -> v.x"), [])


def test_a_migration_that_is_added_between_others_sees_only_those_before(load, space):
    load({"V1__a.sql": TABLES, "V3__c.sql": "ALTER TABLE b RENAME x TO z"})
    assert problems(load({"V2__b.sql": "INSERT INTO b (x) SELECT y FROM a"})) == []
    assert arrows(space.edges()) == ends("a.y -> b.z")


def test_a_call_of_a_dropped_routine(load):
    files = series("CREATE PROC p AS SELECT 1", "DROP PROC p") | {"job.sql": "EXEC p"}
    assert problems(load(files, dialect="tsql")) == [("job.sql", 1, "p no longer exists: db/V2__step.sql:1 drops it.")]


def test_a_view_that_cannot_be_parsed_still_replaces_the_old_one(load, space):
    files = series(TABLES + VIEW, "DROP VIEW v;\nCREATE VIEW v AS SELECT FROM WHERE")
    report = load(files | {"job.sql": "INSERT INTO t (x) SELECT x FROM v"})
    assert [path for path, _, _ in problems(report)] == ["db/V2__step.sql"]
    assert arrows(space.edges()) == ends("v.x -> t.x")


def test_what_is_gone_cannot_be_found_and_comments_follow_a_rename(disk, tmp_path):
    scripts = TABLES + "COMMENT ON COLUMN a.x IS 'The key';", "DROP TABLE b;\nALTER TABLE a RENAME TO c"
    disk.load(write(tmp_path, series(*scripts, "ALTER TABLE c RENAME x TO z;\nALTER TABLE c DROP y")) / "db")
    for _ in range(2):
        rows = disk.query(
            "SELECT ?name { ?x a ?kind; rdfs:label ?name FILTER (?kind IN (pg:Dataset, pg:Column)) }", scope="current"
        )
        assert {row["name"] for row in rows} == {"c", "c.z"}
        assert disk.explain("c.z").description == "The key"
        disk.rebuild()


@pytest.mark.parametrize(
    ("dialect", "change"),
    [
        ("postgres", "ALTER COLUMN x TYPE varchar(5)"),
        ("postgres", "ALTER x SET DATA TYPE varchar(5) USING left(x, 5)"),
        ("tsql", "ALTER COLUMN x varchar(5) NOT NULL"),
        ("mysql", "MODIFY x varchar(5) NOT NULL"),
        ("mysql", "CHANGE x x varchar(5)"),
        ("oracle", "MODIFY (y NOT NULL, x varchar(5))"),
        ("snowflake", "MODIFY COLUMN x SET DATA TYPE varchar(5)"),
    ],
)
def test_a_new_type_reaches_the_catalog(load, space, dialect, change):
    load(series("CREATE TABLE a (x varchar(50), y int)"), dialect=dialect)
    before = space.query("SELECT (MAX(?t) AS ?t0) { ?r prov:endedAtTime ?t }")
    load({"db/V2__step.sql": f"ALTER TABLE a {change}"}, dialect=dialect)
    (one,) = space.diff(before=next(iter(before))["t0"]).changes
    assert (one.column.lower(), one.details) == ("x", ["type varchar(50) is now varchar(5)"])
