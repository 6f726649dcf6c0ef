import pytest

from provgraph.model.lineage import Call
from provgraph.readers.sql.routines.interpreter import MAX_STATEMENT_LENGTH
from provgraph.readers.sql.routines.syntax.grammar import MAX_BLOCK_NESTING
from tests.readers.sql.routines.reading import read
from tests.support import arrows


def test_each_statement_has_a_report_inside_routines_too():
    reading = read(
        "GRANT SELECT ON a TO r\nGO\nCREATE PROC p @s varchar(9) AS\nINSERT b (x) SELECT x FROM a\n"
        "INSERT c SELECT * FROM a\nUPDATE d SET\nEXEC (@s)\nPRINT @s",
        "tsql",
    )
    assert [(one.line, one.status) for one in reading.statements if one.moves_data] == [
        (4, "success"),
        (5, "missing-metadata"),
        (6, "syntax-error"),
        (7, "other-error"),
    ]
    assert [one.status for one in reading.problems] == ["missing-metadata", "syntax-error", "other-error"]
    assert (reading.status, {process.routine for process in reading.processes}) == ("partial", {"p"})


def test_calls_are_recorded_under_the_names_of_their_definitions():
    reading = read(
        "CREATE PACKAGE BODY pack AS\nPROCEDURE one IS BEGIN two; Other.Job(1); dbms_output.put_line('x'); END;\n"
        "PROCEDURE two IS BEGIN NULL; END; END;\n/\nEXEC Pack.One",
        "oracle",
    )
    assert set(reading.calls) == {
        Call("PACK.ONE", "PACK.TWO", 2),
        Call("PACK.ONE", "OTHER.JOB", 2),
        Call("", "PACK.ONE", 5),
    }


def test_the_lines_of_dynamic_sql_point_at_its_constants():
    reading = read(
        "DECLARE @s varchar(99)\nSET @s = 'INSERT b (x) '\n+ 'SELECT x + 1 FROM a\nWHERE k = 1 '\n\n"
        "SET @s += 'AND j = 2'\nEXEC (@s)",
        "tsql",
    )
    (process,) = reading.processes
    assert (process.line, {step.text: step.line for step in process.steps}) == (2, {"x + 1": 3, "k = 1": 4, "j = 2": 6})


def test_loading_a_procedure_later_fixes_its_caller(space, load):
    caller = load({"caller.sql": "DO $$ DECLARE v int; BEGIN SELECT x INTO v FROM a; CALL p(v); END $$;"})
    assert caller.files[0].status == "missing-metadata"
    load({"p.sql": "CREATE PROCEDURE p(n int) LANGUAGE sql AS 'INSERT INTO b (y) VALUES (n)';"})
    assert arrows(space.edges()) == {"a.x -> b.y data"}


def test_routines_that_call_each_other_across_files_settle(space, load):
    body = "CREATE PROC {0} @v int AS INSERT {0}_log (v) VALUES (@v) EXEC {1} @v"
    start = "DECLARE @x int = (SELECT x FROM a) EXEC p @x"
    assert load({"p.sql": body.format("p", "q"), "q.sql": body.format("q", "p"), "s.sql": start}, dialect="tsql").ok
    assert arrows(space.edges()) == {"a.x -> p_log.v data", "a.x -> q_log.v data"}


def test_blocks_past_the_limit_fail_only_their_batch():
    def nested(depth):
        return "BEGIN " * depth + "INSERT b (x) SELECT x FROM a " + "END " * depth + "\nGO\nDELETE c WHERE k = 1"

    assert read(nested(MAX_BLOCK_NESTING), "tsql").status == "success"
    reading = read(nested(5000), "tsql")
    assert [f"more than {MAX_BLOCK_NESTING} deep" in problem.message for problem in reading.problems] == [True]
    assert [process.operation for process in reading.processes] == ["DELETE"]


def test_a_statement_past_the_limit_is_refused():
    reading = read("SELECT " + "x, " * (MAX_STATEMENT_LENGTH // 3) + "x FROM a; DELETE FROM c WHERE k = 1", "postgres")
    assert ["which is the limit" in problem.message for problem in reading.problems] == [True]
    assert reading.status == "partial"


@pytest.mark.parametrize("dialect", ["postgres", "mysql", "tsql"])
def test_a_query_among_thousands_of_constant_rows_is_found_on_its_line(dialect):
    rows = [f"({n}, 'it''s ({n})', -1.5)" for n in range(3000)]
    rows[2000] = "(1, (SELECT max(s) FROM a), NULL)"
    (process,) = read("INSERT INTO t (n, s, f) VALUES\n" + ",\n".join(rows), dialect).processes
    assert ("max(s)", 2002) in {(step.text.lower(), step.line) for step in process.steps}


def test_every_repeated_insert_has_a_report_and_a_wrong_one_is_noticed():
    text = "CREATE TABLE t (n int);\n" + "INSERT INTO t VALUES (1);\n" * 50 + "INSERT INTO t VALUES (1, 2);"
    reading = read(text, "postgres")
    assert (len(reading.statements), [problem.line for problem in reading.problems]) == (52, [52])


def test_a_guard_does_not_quote_the_secrets_of_a_bad_statement():
    (problem,) = read("BEGIN\nfoo bar IDENTIFIED BY 'hunter2';\nEND;", "oracle").problems
    assert "hunter2" not in problem.fragment + problem.message


def test_code_in_quotes_within_quotes_is_refused_past_the_limit():
    tags = [f"$q{n}$" for n in range(600)]
    text = "".join(f"EXECUTE IMMEDIATE {tag} " for tag in tags) + "".join(reversed(tags))
    assert ["which is the limit" in problem.message for problem in read(text, "snowflake").problems] == [True]


@pytest.mark.parametrize(
    ("dialect", "calls", "named"),
    [
        ("tsql", "dbo.rate(x), XACT_STATE(), x.value('a', 'int')", "dbo.rate()"),
        ("oracle", "util.clean(x), rate(x), dbms_lob.substr(x), sys_context('a', 'b')", "util.clean(), rate()"),
        ("postgres", "rate(x), jsonb_build_object('a', x), pg_catalog.age(x)", "rate()"),
    ],
)
def test_a_function_that_is_not_loaded_is_noted(dialect, calls, named):
    reading = read(f"SELECT {calls} FROM a", dialect)
    assert (reading.status, [note.partition(": ")[2] for note in reading.notes]) == ("success", [f"{named}."])


def test_loading_the_function_removes_the_note(load, space):
    assert load("CREATE VIEW v AS SELECT rate(x) AS y FROM a").files[0].notes
    load({"f.sql": "CREATE FUNCTION rate(int) RETURNS int AS 'SELECT r FROM rates' LANGUAGE sql"})
    assert [file.notes for file in space.report().files] == [[], []]


@pytest.mark.parametrize(
    ("dialect", "script"),
    [
        ("postgres", "SELECT max(dt) AS d FROM cal \\gset\nINSERT INTO b (dt) VALUES (:'d');"),
        ("oracle", "COLUMN d NEW_VALUE dd\nSELECT max(dt) d FROM cal;\nINSERT INTO b (dt) VALUES ('&dd');"),
    ],
)
def test_a_result_that_the_client_keeps_is_noted(load, dialect, script):
    assert any("not followed" in note for note in load(script, dialect=dialect).files[0].notes)


@pytest.mark.parametrize("key", ["SCOPE_IDENTITY()", "@@IDENTITY"])
def test_a_copy_of_a_generated_key_is_noted(key):
    (note,) = read(f"INSERT head (x) VALUES (1)\nINSERT line (head_id) VALUES ({key})", "tsql").notes
    assert note.startswith(key)
