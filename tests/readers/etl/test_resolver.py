from provgraph.model.lineage import MASKED, Settings
from provgraph.readers.etl.databases import Database
from provgraph.readers.etl.embedded_sql import Sql, placeholder
from provgraph.readers.etl.fields import Node, Origin, blurred, chosen, computed, condition, passed, rows_of
from provgraph.readers.etl.findings import Findings
from provgraph.readers.registry import Source
from tests.readers.etl.lineage import Ddl, edges, effects, messages


def traced(build, **tables):
    findings = Findings(Source("job", b"", Settings()), Ddl(**tables))
    with findings.mapping("MAPPING", "m", 1):
        build(findings, Database(findings, dialect="tsql"))
    return findings.reading()


def copied(sql, *names, **tables):
    def build(findings, database):
        rows = database.query(Sql(sql, 7, "query"))
        findings.write(database.table("t"), [(name, rows.find(name)) for name in names], rows.rows)

    return traced(build, **tables)


def test_steps_collapse_into_one_process_with_three_kinds_of_edge():
    def build(findings, database):
        source = database.table("[dbo].[s]")
        total = computed([passed(source.value("a"), "sort")], origin=Origin("expression", "a * 2", 3, "calc", "total"))
        fields = [
            ("total", total),
            ("pick", chosen([source.value("b")], [source.value("c")])),
            ("hash", computed([source.value("d")], effect=MASKED)),
        ]
        rows = rows_of(source.rows(), condition([total], Origin("filter", "total > 0", 4, "keep")))
        findings.write(database.table("t"), fields, rows)

    reading = traced(build)
    assert edges(reading) == {
        "dbo.s.a -> t.total",
        "dbo.s.b -> t.pick",
        "dbo.s.c ?> t.pick",
        "dbo.s.d -> t.hash",
        "dbo.s.a #> t",
    }
    assert effects(reading) == {"dbo.s.b -> t.pick": "copy", "dbo.s.d -> t.hash": "masked"}
    ((first, second),) = (process.steps for process in reading.processes)
    assert (first.scope, second.text, second.after) == ("calc, by way of sort", "total > 0", (0,))


def test_a_value_may_depend_on_itself():
    def build(findings, database):
        running = computed([database.table("s").value("a")], origin=Origin("expression", "v + a", 1, "x", "v"))
        running.data.append(running)
        findings.write(database.table("t"), [("v", running)], Node())

    assert edges(traced(build)) == {"s.a -> t.v"}


def test_an_unknown_step_gives_only_edges_between_datasets():
    def build(findings, database):
        findings.write(database.table("t"), [("v", blurred([database.table("s").value("a")]))], Node())

    assert edges(traced(build)) == {"s ~-> t"}


def test_sql_keeps_its_edges_and_its_steps():
    reading = copied("SELECT a, CASE WHEN c > 0 THEN b END AS b, e FROM s WHERE d = 1", "a", "b")
    assert edges(reading) == {"s.a -> t.a", "s.b -> t.b", "s.c ?> t.b", "s.d #> t"}
    (process,) = reading.processes
    assert ("where", "d = 1", 7, "query") in [step[:4] for step in process.steps]
    assert [column.column for column, _ in process.references] == ["e"]


def test_a_named_field_of_a_star_is_a_column_of_its_only_table():
    reading = copied("SELECT * FROM s WHERE d = 1", "a")
    assert (edges(reading), reading.status) == ({"s.a -> t.a", "s.d #> t"}, "success")


def test_a_field_of_a_star_over_two_tables_is_not_guessed():
    reading = copied("SELECT * FROM s JOIN u ON s.k = u.k", "a")
    assert edges(reading) == {"s ~-> t", "u ~-> t", "s.k #> t", "u.k #> t"}
    assert '"a" could be a column of s and u' in messages(reading)
    assert "u.a -> t.a" in edges(copied("SELECT * FROM s JOIN u ON s.k = u.j", "a", s="k", u="j a"))


def test_sql_that_cannot_be_parsed_keeps_its_tables():
    reading = copied("SELECT a,, FROM s WHERE (", "a")
    assert (edges(reading), reading.status) == ({"s ~-> t"}, "partial")


def test_fields_are_bound_into_a_statement():
    def build(findings, database):
        bound = [(name, database.table("s").value(name)) for name in "ak"]
        database.execute(Sql(f"UPDATE t SET v = {placeholder(0)} WHERE id = {placeholder(1)}", 1, "step", bound))

    reading = traced(build)
    assert edges(reading) == {"s.a -> t.v", "s.k ?> t.v", "t.id ?> t.v"}
    assert "provgraph_row" not in repr(reading)


def test_each_branch_of_a_script_gives_its_rows():
    reading = copied("IF @x = 1 SELECT a FROM s ELSE SELECT b AS a FROM u", "a")
    assert edges(reading) == {"s.a -> t.a", "u.b -> t.a"}
