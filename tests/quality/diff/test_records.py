import pytest

from tests.support import write

TABLES = "CREATE TABLE t (id int, a text, b int);\nCREATE TABLE o (x text);\n"
TRIGGER = "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION tf();\n"


def function(body):
    return f"CREATE FUNCTION tf() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body} RETURN NEW; END $$;\n"


USES = [
    ("postgres", function("INSERT INTO o VALUES (NEW.a);") + TRIGGER),
    ("postgres", function("IF OLD.a > '' THEN INSERT INTO o VALUES (''); END IF;") + TRIGGER),
    (
        "postgres",
        "DO $$ DECLARE r record; BEGIN FOR r IN SELECT * FROM t LOOP INSERT INTO o VALUES (r.a); END LOOP; END $$",
    ),
    ("postgres", "DO $$ DECLARE r t%ROWTYPE; BEGIN SELECT * INTO r FROM t; INSERT INTO o VALUES (r.a); END $$"),
    ("mysql", "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW INSERT INTO o VALUES (NEW.a);"),
    ("oracle", "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW BEGIN INSERT INTO o VALUES (:new.a); END;\n/"),
    ("oracle", "DECLARE r t%ROWTYPE; BEGIN SELECT * INTO r FROM t; INSERT INTO o VALUES (r.a); END;\n/"),
]


@pytest.mark.parametrize(("dialect", "use"), USES)
def test_a_field_that_a_record_lacks_has_a_problem_and_no_edge(dialect, use, disk, tmp_path):
    report = disk.load(write(tmp_path / "p", {"s.sql": TABLES.replace("a text, ", "") + use}), dialect=dialect)
    (problem,) = report.files[0].problems
    assert (problem.status, problem.message.lower().partition(" of ")[0]) == ("missing-metadata", '"a" is not a field')
    assert [edge for edge in disk.edges() if edge.source_column] == []


@pytest.mark.parametrize(("dialect", "use"), USES)
@pytest.mark.parametrize(
    ("action", "status"), [("DROP COLUMN a", 1), ("RENAME COLUMN a TO z", 1), ("DROP COLUMN b", 0)]
)
def test_a_record_needs_only_the_fields_that_are_read(dialect, use, action, status, compared):
    files = {"db/V1__a.sql": TABLES, "job.sql" if use.startswith("D") else "db/V1.1__b.sql": use}
    assert compared(files, {"db/V2__c.sql": f"ALTER TABLE t {action};"}, dialect).status == status


def test_a_function_that_asks_which_table_fired_it(disk, tmp_path, compared):
    body = "IF TG_TABLE_NAME = 't' THEN INSERT INTO o VALUES (NEW.a); ELSE INSERT INTO o VALUES (NEW.c); END IF;"
    sql = TABLES + "CREATE TABLE u (c text);\n" + function(body) + TRIGGER + TRIGGER.replace("ON t ", "ON u ")
    assert disk.load(write(tmp_path / "p", {"s.sql": sql}), dialect="postgres").files[0].problems == []
    assert {(one.source_dataset, one.source_column) for one in disk.edges() if one.source_column} == {
        ("t", "a"),
        ("u", "c"),
    }
    assert compared({"db/V1__a.sql": sql}, {"db/V2__b.sql": "ALTER TABLE t DROP a"}).status == 1


@pytest.mark.parametrize(
    "edits",
    [
        {"db/V2__b.sql": "DROP TRIGGER g ON t"},
        {"db/V2__b.sql": "DROP TABLE t"},
        {"db/V1__a.sql": TABLES + USES[0][1].replace(TRIGGER, "")},
    ],
)
def test_a_function_may_outlast_its_trigger(edits, compared):
    assert compared({"db/V1__a.sql": TABLES + USES[0][1]}, edits).status == 0
