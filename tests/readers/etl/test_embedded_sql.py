import pytest

from provgraph.model.lineage import Settings
from provgraph.readers.etl.databases import Database
from provgraph.readers.etl.embedded_sql import Sql, placeholder
from provgraph.readers.etl.findings import Findings
from provgraph.readers.flow.collapse import collapse
from provgraph.readers.registry import Source
from provgraph.readers.sql.statements import processes
from tests.readers.etl.lineage import Ddl, edges, messages


def traced(build, dialect="tsql", **tables):
    findings = Findings(Source("job", b"", Settings()), Ddl(**tables))
    with findings.mapping("MAPPING", "m", 1):
        build(findings, Database(findings, dialect=dialect))
    return findings.reading()


def copied(sql, *names, **tables):
    def build(findings, database):
        rows = database.query(Sql(sql, 7, "query"))
        findings.write(database.table("t"), [(name, rows.find(name)) for name in names], rows.rows)

    return traced(build, **tables)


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


@pytest.mark.parametrize("dialect", ["postgres", None])
def test_sql_reader_leaves_the_collapse_to_the_mapping(dialect, monkeypatch):
    collapsed = []
    monkeypatch.setattr(processes, "collapse", lambda writes, _: collapsed.extend(writes) or collapse([]))
    script = "CREATE TEMPORARY TABLE w AS SELECT a + 1 AS a FROM s WHERE d = 1; SELECT a FROM w"
    reading = copied(script, "a", dialect=dialect)
    assert (edges(reading), reading.status) == ({"s.a -> t.a", "s.d #> t"}, "success")
    assert not collapsed


def test_edge_shows_every_condition_that_its_source_is_in():
    (process,) = copied("SELECT a FROM s WHERE k > 0 GROUP BY a, k", "a").processes
    (edge,) = (edge for edge in process.edges if edge.source.column == "k")
    assert [process.steps[position].role for position in edge.steps] == ["where", "group-by"]


def test_condition_on_a_selected_column_reads_the_table_itself():
    (process,) = copied("SELECT a FROM s GROUP BY 1", "a").processes
    assert [([name.column for name in step.reads], step.after) for step in process.steps] == [(["a"], ())] * 2


def test_field_of_a_stored_struct_keeps_its_path():
    (process,) = copied("SELECT s.address.city AS a FROM s", "a", dialect="bigquery").processes
    assert [(edge.source.column, edge.source_field) for edge in process.edges if edge.source.column] == [
        ("address", "city")
    ]


def test_star_over_a_union_does_not_hide_its_other_branch():
    reading = copied("SELECT * FROM s UNION ALL SELECT a, b FROM u", "a")
    assert edges(reading) == {"s ~-> t", "u ~-> t"}


def test_statements_that_name_the_same_columns_each_keep_their_edges():
    script = "INSERT INTO t (x, y) SELECT a, b FROM s; INSERT INTO t (x, y) SELECT b, a FROM s"
    reading = traced(lambda _, database: database.execute(Sql(script, 1, "step")))
    assert edges(reading) == {"s.a -> t.x", "s.b -> t.y", "s.b -> t.x", "s.a -> t.y"}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "CREATE VIEW v AS SELECT x AS y FROM t WHERE k = 1\nGO\nUPDATE v SET y = {}",
            {"t.x -> v.y", "t.k #> v", "s.a -> t.x", "t.k ?> t.x"},
        ),
        ("CREATE PROC p @n int AS UPDATE t SET x = @n, y = z\nGO\nEXEC p {}", {"t.z -> t.y", "s.a -> t.x"}),
    ],
    ids=["view", "procedure"],
)
def test_bound_field_reaches_the_table_behind(script, expected):
    def build(findings, database):
        database.execute(Sql(script.format(placeholder(0)), 1, "step", [("a", database.table("s").value("a"))]))

    assert edges(traced(build)) == expected


def test_each_branch_of_a_template_gives_its_edges():
    reading = copied("SELECT {% if x %} b {% else %} c {% endif %} AS a FROM s", "a")
    assert edges(reading) == {"s.b -> t.a", "s.c -> t.a"}


def test_edge_that_another_dialect_would_not_have_is_assumed():
    (process,) = copied('SELECT a FROM s WHERE b = "c"', "a", dialect=None).processes
    assert {edge.source.column: edge.assumed for edge in process.edges if edge.source.column} == {
        "a": False,
        "b": False,
        "c": True,
    }


def test_ambiguous_column_of_a_template_keeps_its_datasets():
    reading = copied("SELECT {% if x %} b {% else %} c {% endif %} AS a FROM s JOIN u ON s.k = u.k", "a")
    assert edges(reading) == {"s ~-> t", "u ~-> t", "s.k #> t", "u.k #> t"}
