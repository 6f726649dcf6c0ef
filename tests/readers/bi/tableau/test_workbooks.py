import zipfile

import pytest

from provgraph.model.errors import InputError
from provgraph.readers.files import archives
from tests.readers.bi.samples import calculated, data_source, into, read, records, sheet, workbook, zipped
from tests.readers.etl.lineage import edges, effects, messages
from tests.support import arrows


def reading_of(*parts, **options):
    return read("w.twb", workbook(*parts), **options)


@pytest.mark.parametrize(
    ("formula", "data", "control"),
    [
        ("SUM([a]) / ZN(b) // [c]", "a b", ""),
        ("IF [a] > 0 THEN [b] ELSEIF NOT ISNULL([c]) THEN 'end' END", "b", "a c"),
        ("case [a] when 1 then [b] when [c] then 2 else 3 end", "b", "a c"),
        ("IIF([a] IN (1, 2), [b], 0, [c])", "b c", "a"),
        ("{FIXED [a], [b] : MAX([c])}", "c", "a b"),
        ("{ FIXED : MAX([c]) } - {MIN([b])}", "b c", ""),
        ("WINDOW_SUM(SUM([a]), -[Parameters].[n], MAX([b]))", "a", "b"),
        ("{PARTITION [a] : {ORDERBY [b] DESC : RUNNING_SUM(SUM([c]))}}", "c", "a b"),
        ("\"[b] \\\"if\\\"\" + 'it''s' + STR(#2020-01-01#) + [ds].[a]", "a", ""),
        ("SPLIT([a], '\\', 1) + '-' + [b]", "a b", ""),
    ],
)
def test_calculations(formula, data, control):
    reading = reading_of(data_source(more=calculated("x", formula)))
    wanted = {f"w.ds.{name} ->" for name in data.split()} | {f"w.ds.{name} ?>" for name in control.split()}
    assert (messages(reading), into(edges(reading), "w.ds.x")) == ("", wanted)


@pytest.mark.parametrize(
    ("formula", "named"), [('RAWSQL_INT("f(%1)", [a])', "RAWSQL_INT"), ("IF [a] THEN", "parsed"), ("[z]", "[z]")]
)
def test_what_is_not_known_is_named_and_kept_by_dataset(formula, named):
    reading = reading_of(data_source(more=calculated("x", formula)))
    assert reading.status == "partial" and named in messages(reading)
    assert "w.ds ~-> w.ds" in edges(reading) and not into(edges(reading), "w.ds.x")


def test_field_that_has_lost_its_column_is_reported_and_has_no_column_edge():
    reading = reading_of(data_source(fields=records("t", "a"), more="<column name='[old]'/>"))
    assert '"old"' in messages(reading) and edges(reading) == {"dbo.t.a -> w.ds.a", "dbo.t #> w.ds"}


def test_custom_sql_has_doubled_signs_and_parameters():
    sql = "SELECT x AS a FROM t WHERE y &lt;&lt;= &lt;[Parameters].[Top N]&gt; AND z &lt;&lt;&gt;&gt; 1"
    reading = reading_of(data_source(f"<relation name='q' type='text'>{sql}</relation>", records("q", "a")))
    assert (reading.status, edges(reading)) == ("success", {"t.x -> w.ds.a", "t.y #> w.ds", "t.z #> w.ds"})
    assert any("<[Parameters].[Top N]>" in step.text for step in reading.processes[0].steps)


def test_initial_sql_fills_a_temporary_table():
    connection = "class='sqlserver' server='db' one-time-sql='SELECT x AS a INTO #w FROM t'"
    source = data_source("<relation name='w' table='[#w]' type='table'/>", records("w", "a"), connection=connection)
    assert edges(reading_of(source)) == {"t.x -> w.ds.a"}


def test_relationships_unions_and_filters_decide_rows():
    union = "".join(f"<relation name='{name}' table='[{name}]' type='table'/>" for name in ("u1", "u2"))
    relation = f"<relation type='collection'><relation name='t' table='[t]'/><relation name='u' type='union'>{union}"
    keys = "<expression op='='><expression op='[a]'/><expression op='[k]'/></expression>"
    more = f"<object-graph><relationships><relationship>{keys}</relationship></relationships></object-graph>"
    more += calculated("big", "[b] > 1") + "<filter class='categorical' column='[big]'/>"
    reading = reading_of(
        data_source(relation + "</relation></relation>", records("t", "a b") + records("u", "k"), more)
    )
    assert into(edges(reading), "w.ds") == {"t.a #>", "t.b #>", "u1.k #>", "u2.k #>"}
    assert into(edges(reading), "w.ds.k") == {"u1.k ->", "u2.k ->"}


def test_pivot_of_a_spreadsheet():
    relation = (
        "<relation name='p' type='pivot'><tag name='n'/><groups><group name='v'><field name='[2020]'/>"
        "<field name='[2021]'/></group></groups><relation name='s' table='[Plan$]' type='table'/></relation>"
    )
    source = data_source(relation, records("p", "n v"), connection="class='excel-direct' filename='plan.xlsx'")
    assert into(edges(reading_of(source)), "w.ds.v") == {"plan.xlsx#plan.2020 ->", "plan.xlsx#plan.2021 ->"}


def test_sheet_has_its_shelves_filters_and_measure_values():
    view = "<filter column='[ds].[none:c:nk]'/><filter column='[ds].[:Measure Names]'>"
    view += "<groupfilter function='member' member='&quot;[ds].[sum:b:qk]&quot;'/></filter>"
    shelves = "<rows>[ds].[none:a:nk]</rows><cols>[ds].[Multiple Values]</cols>"
    board = "<dashboards><dashboard name='d'><zones><zone name='s'/></zones></dashboard></dashboards>"
    reading = reading_of(data_source(), sheet(view, shelves), board)
    assert edges(reading, "s") == {"w.ds.a -> w.s.a", "w.ds.b -> w.s.b", "w.ds.a #> w.s", "w.ds.c #> w.s"}
    assert edges(reading, "d") == {"w.s.a -> w.d.a", "w.s.b -> w.d.b"}
    assert "w.ds.a -> w.s.a" in effects(reading) and "w.ds.b -> w.s.b" not in effects(reading)
    assert {one.label: one.type for one in reading.datasets if one.parts[0] == "w"} == {
        "w.ds": "model",
        "w.s": "report",
        "w.d": "report",
    }


def test_measure_values_with_an_escaped_name():
    share = calculated("% of #1", "SUM([b])")
    view = "<filter column='[ds].[:Measure Names]'>"
    view += r"<groupfilter function='member' member='&quot;[ds].[usr:\% of \#1:qk]&quot;'/></filter>"
    reading = reading_of(data_source(more=share), sheet(view, "<cols>[ds].[Multiple Values]</cols>"))
    assert (reading.status, edges(reading, "s")) == ("success", {"w.ds.% of #1 -> w.s.% of #1"})


def test_filter_that_sheets_share():
    shared = "<shared-views><shared-view name='ds'><filter column='[ds].[none:c:nk]'/></shared-view></shared-views>"
    sheets = sheet("<slices><column>[ds].[none:c:nk]</column></slices>") + sheet(name="other")
    reading = reading_of(data_source(), sheets, shared)
    assert (edges(reading, "s"), edges(reading, "other")) == ({"w.ds.c #> w.s"}, {"w.ds #> w.other"})


def test_published_data_source_joins_the_workbooks_that_use_it(load, space):
    published = data_source(more="<column name='[a]' caption='Amount'/>")
    proxy = data_source(
        "<relation name='sqlproxy' table='[sqlproxy]'/>",
        records("sqlproxy", "a"),
        "",
        "class='sqlproxy' dbname='MySales'",
    )
    assert load({"w.twb": workbook(proxy)}).files[0].status == "missing-metadata"
    load({"My Sales.tdsx": zipped({"x.tds": published})})
    assert {"dbo.t.a -> My Sales.Amount data", "My Sales.Amount -> w.ds.a data"} <= arrows(space.edges())


def test_namespace_of_the_load_holds_only_for_a_single_database():
    second = data_source(connection="class='mysql' server='other'").replace("name='ds'", "name='ds2'")
    for sources, count in ((data_source(), 0), (data_source() + second, 2)):
        reading = reading_of(sources, namespace="dw")
        assert len({one.name.namespace for one in reading.datasets} - {"dw"}) == count
        assert "hunter2" not in repr(reading)


def test_packaged_workbook_reads_as_the_plain_one():
    text = workbook(data_source())
    assert edges(read("w.zip", zipped({"Data/x.tds": "<x/>", "w.twb": text}))) == edges(read("w.twb", text))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"w.twb": " " * 2000}), "more than the limit"),
        (zipped({"w.twb": "<workbook/>"}, zipfile.ZIP_BZIP2), "Deflate"),
        (zipped({"data.csv": "a"}), "no .twb"),
        (zipped({"w.twb": "<workbook/>"})[:40], "damaged"),
    ],
    ids=["large", "method", "empty", "cut"],
)
def test_bad_archives_are_refused(monkeypatch, content, message):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match=message):
        read("w.twbx", content)


def test_data_source_and_sheet_of_one_name_can_be_told_apart():
    reading = reading_of(data_source(), sheet(table="<rows>[ds].[a]</rows>", name="ds"))
    assert "w.ds (data source).a -> w.ds.a" in edges(reading)
