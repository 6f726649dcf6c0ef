import pytest

from tests.support import write

FILES = {
    "db/V1__start.sql": """CREATE TABLE rides (id int, cents bigint, note text, spare int);
CREATE TABLE old (id int);
INSERT INTO rides (id, spare) SELECT id, id FROM old;
CREATE VIEW fares AS SELECT id, cents / 100 AS fare FROM rides;
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 2';""",
    "jobs/daily.sql": "CREATE TABLE daily AS\nSELECT twice(f.id) AS id,\n  fare,\n  note\n"
    "FROM fares f\nJOIN rides r ON r.id = f.id",
}


@pytest.mark.parametrize(
    ("migration", "broken", "line"),
    [
        ("ALTER TABLE rides DROP COLUMN note", "rides.note", 4),
        ("ALTER TABLE rides RENAME COLUMN note TO remark", "rides.note", 4),
        ("ALTER TABLE rides ALTER COLUMN note TYPE varchar(5)", "rides.note", 4),
        ("ALTER TABLE rides RENAME TO trips", "rides", 6),
        ("DROP VIEW fares", "fares", 5),
        ("ALTER VIEW fares RENAME TO prices", "fares", 5),
        ("DROP VIEW fares; CREATE VIEW fares AS SELECT id FROM rides", "fares.fare", 3),
        ("ALTER TABLE rides DROP COLUMN cents CASCADE", "fares", 5),
        ("DROP FUNCTION twice", "twice()", 2),
    ],
)
def test_a_migration_that_takes_what_a_job_needs(migration, broken, line, compared):
    edits = {"db/V2__next.sql": f"-- Tidy up\n{migration};"}
    diff = compared(FILES, edits)
    (change,) = (one for one in diff.changes if one.breaking)
    assert ".".join(filter(None, (change.dataset, change.column))) == broken
    assert [(need.file, need.line, need.assumed) for need in change.needs] == [("pr/jobs/daily.sql", line, False)]
    assert ((change.file, change.line), diff.errors, diff.unchecked) == (("pr/db/V2__next.sql", 2), [], [])
    assert [one.dataset for one in diff.changes if one.change == "changed" and not one.breaking] == []


def test_a_new_migration_against_the_store(disk, tmp_path):
    disk.load(write(tmp_path / "base", FILES), dialect="postgres")
    assert disk.diff_folder(write(tmp_path / "base", {"db/V2__next.sql": "DROP VIEW fares"})).status == 1


@pytest.mark.parametrize(
    "migration",
    [
        "DROP TABLE old",
        "ALTER TABLE rides DROP COLUMN spare",
        "ALTER TABLE rides RENAME COLUMN cents TO pence",
        "ALTER TABLE rides ADD COLUMN tip int; UPDATE rides SET tip = 0",
        "ALTER TABLE rides ALTER COLUMN id TYPE bigint",
        "CREATE OR REPLACE VIEW fares AS SELECT id, cents / 100 AS fare, note AS remark FROM rides",
        "ALTER TABLE rides RENAME TO trips; CREATE VIEW rides AS SELECT * FROM trips",
        "ALTER TABLE rides ADD COLUMN n text; UPDATE rides SET n = note; "
        "ALTER TABLE rides DROP COLUMN note; ALTER TABLE rides RENAME COLUMN n TO note",
    ],
)
def test_a_harmless_migration(migration, compared):
    diff = compared(FILES, {"db/V2__next.sql": migration})
    assert diff.ok, diff


def test_a_routine_that_only_an_earlier_migration_called(compared):
    files = {"db/V1__a.sql": FILES["db/V1__start.sql"], "db/V2__b.sql": "UPDATE rides SET spare = twice(id)"}
    assert compared(files, {"db/V3__c.sql": "DROP FUNCTION twice"}).ok


@pytest.mark.parametrize(
    ("has_ddl", "name", "script", "status"),
    [
        (True, "tidy.sql", "DROP TABLE IF EXISTS other, rides", 1),
        (True, "tidy.sql", "ALTER TABLE rides RENAME TO trips", 1),
        (True, "tidy.sql", "DROP TABLE rides; CREATE TABLE rides (id int)", 1),
        (False, "tidy.sql", 'DROP TABLE "rides"', 1),
        (False, "tidy.sql", "ALTER TABLE rides DROP COLUMN cents", 1),
        (False, "tidy.sql", "ALTER TABLE rides ALTER COLUMN cents TYPE smallint", 3),
        (True, "tidy.sql", "DROP TABLE rides; CREATE TABLE rides (id int, cents int)", 0),
        (True, "tidy.sql", "-- DROP TABLE rides\nSELECT 'DROP TABLE rides'", 0),
        (True, "tidy.sql", "DROP TABLE staged", 0),
        (True, "teardown.sql", "DROP TABLE rides", 0),
    ],
)
def test_a_script_that_is_not_a_migration(has_ddl, name, script, status, compared):
    files = {"stage.sql": "CREATE TABLE staged AS SELECT cents FROM rides", "use.sql": "SELECT cents FROM staged"}
    files |= {"ddl.sql": "CREATE TABLE rides (id int, cents int)"} if has_ddl else {}
    diff = compared(files, {name: f"\n{script}"})
    assert diff.status == status
    breaks = [(one.file, one.line, one.breaks, one.assumed) for one in diff.changes if one.breaking]
    assert breaks == [("pr/tidy.sql", 2, ["pr/stage.sql"], True)] * (status == 1)
