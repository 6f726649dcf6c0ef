import pytest

from tests.readers.bi.samples import dataset, into, read, report, textbox
from tests.readers.etl.lineage import edges, effects, messages
from tests.support import arrows

TWO = dataset() + dataset("e", "SELECT a, k FROM u", "a k")


def tablix(inside):
    return f'<Tablix Name="grid"><DataSetName>d</DataSetName>{inside}</Tablix>'


def filters(expression, value):
    condition = f"<FilterExpression>{expression}</FilterExpression><Operator>GreaterThan</Operator>"
    values = f"<FilterValues><FilterValue>{value}</FilterValue></FilterValues>"
    return f"<Filters><Filter>{condition}{values}</Filter></Filters>"


@pytest.mark.parametrize(
    ("expression", "data", "control"),
    [
        ('="Fields!c.Value" & Fields!a.Value.ToString("n") & Fields("b").Value', "d.a d.b", ""),
        ("=IIf(Fields!a.Value Is Nothing, Fields!b.Value, 0) ' Fields!c.Value", "d.b", "d.a"),
        ('=Switch(Fields!a.Value > 1, "x", Not Fields!b.Value, Fields!c.Value)', "d.c", "d.a d.b"),
        ("=Choose(Fields!a.Value, Fields!b.Value, 2)", "d.b", "d.a"),
        ('=Sum(Fields!a.Value, "e") / Sum(Fields!b.Value, "grid")', "e.a d.b", ""),
        ('=Lookup(Fields!a.Value, Fields!k.Value, Fields!a.Value, "e")', "e.a", "d.a e.k"),
        ('=RunningValue(Fields!a.Value, Sum, Nothing) + CountRows("e")', "d.a e", ""),
        ('=Split(Fields!a.Value, ")(")(0).Trim & Math.Round(Fields!b.Value) & vbCrLf', "d.a d.b", ""),
        ("=DateAdd(DateInterval.Day, -1, Fields!a.Value).Year & Globals!PageNumber & Code.Today()", "d.a", ""),
        ("=ReportItems!other.Value * 2", "d.c", ""),
    ],
)
def test_expressions(expression, data, control):
    reading = read("r.rdl", report(TWO, tablix(textbox(expression) + textbox("=Fields!c.Value", "other"))))
    wanted = {f"r.{name} ->" for name in data.split()} | {f"r.{name} ?>" for name in control.split()}
    assert (messages(reading), into(edges(reading), "r.x")) == ("", wanted)
    assert not any(edge.endswith("r.x") for edge in effects(reading)) or control


def test_custom_code_is_named_and_kept_by_dataset():
    reading = read("r.rdl", report(dataset(), textbox("=Code.Grade(Fields!a.Value)")))
    assert reading.status == "partial" and "Code.Grade" in messages(reading)
    assert edges(reading, "r") == {"r.d ~-> r"}


def test_field_of_no_known_dataset_is_not_guessed():
    reading = read("r.rdl", report(TWO, textbox("=Fields!a.Value")))
    assert "could be a field of d or e" in messages(reading)
    assert edges(reading, "r") == {"r.d ~-> r", "r.e ~-> r"}


def test_filters_groups_and_visibility():
    group = '<Group Name="g"><GroupExpression>=Fields!b.Value</GroupExpression></Group>'
    looks = (
        "<Visibility><Hidden>=Fields!b.Value</Hidden></Visibility><Style><Color>=Code.F(Fields!c.Value)</Color></Style>"
    )
    items = tablix(group + filters("=Fields!a.Value", "0") + textbox("=Fields!a.Value", more=looks))
    reading = read("r.rdl", report(dataset(more=filters("=Fields!c.Value", "=1")), items))
    assert reading.status == "success"
    assert into(edges(reading), "r.d") == {"t.c #>"}
    assert edges(reading, "r") == {"r.d.a -> r.x", "r.d.b ?> r.x", "r.d.c ?> r.x", "r.d.a #> r", "r.d.b #> r"}
    assert "Fields!a.Value > 0" in {step.text for step in reading.processes[-1].steps}


def test_parameter_from_a_list_decides_the_rows_of_the_query():
    bound = '<QueryParameter Name="@p"><Value>=Parameters!p.Value</Value></QueryParameter>'
    listed = "<DataSetReference><DataSetName>e</DataSetName><ValueField>k</ValueField></DataSetReference>"
    more = f'<ReportParameters><ReportParameter Name="p">{listed}</ReportParameter></ReportParameters>'
    datasets = dataset("d", "SELECT a FROM t WHERE b IN (@p)", "a", bound) + dataset("e", "SELECT k FROM u", "k")
    reading = read("r.rdl", report(datasets, more=more))
    assert (reading.status, into(edges(reading), "r.d")) == ("success", {"t.b #>", "r.e.k #>"})


def test_stored_procedure(load, space):
    query = '<CommandType>StoredProcedure</CommandType><QueryParameters><QueryParameter Name="@n"><Value>=1</Value>'
    files = {"r.rdl": report(dataset("d", "dbo.p", "a", query + "</QueryParameter></QueryParameters>"))}
    assert load(files, namespace="dw").files[0].status == "missing-metadata"
    load({"p.sql": "CREATE PROCEDURE dbo.p @n int AS SELECT x AS a FROM t"}, dialect="tsql", namespace="dw")
    assert {"t.x -> dbo.p.a data", "dbo.p.a -> r.d.a data"} <= arrows(space.edges())


@pytest.mark.parametrize(
    ("sql", "provider", "status", "wanted"),
    [
        ('="SELECT a FROM " & Parameters!name.Value', "SQL", "success", {"given.a -> r.d.a"}),
        ('="SELECT a FROM t" & IIf(1, " WHERE b", "")', "SQL", "partial", {"t ~-> r.d"}),
        ("SELECT [Measures].[a] ON 0 FROM [Sales]", "OLEDB-MD", "partial", {"sales ~-> r.d"}),
        ("<Query/>", "ENTERDATA", "success", set()),
        ("IF 1 = 2 SELECT a FROM t ELSE SELECT a FROM u", "SQL", "success", {"t.a -> r.d.a", "u.a -> r.d.a"}),
    ],
)
def test_kinds_of_query(sql, provider, status, wanted):
    reading = read("r.rdl", report(dataset("d", sql, "a"), provider=provider), variables=(("name", "given"),))
    assert (reading.status, edges(reading)) == (status, wanted)
    assert "hunter2" not in repr(reading)


def test_shared_dataset_and_data_source():
    own = '<DataSet Name="d"><SharedDataSet><SharedDataSetReference>/Sets/Base</SharedDataSetReference></SharedDataSet>'
    own += '<Fields><Field Name="n"><DataField>inner</DataField></Field></Fields></DataSet>'
    beside = {
        "sets/base.rsd": "<SharedDataSet><DataSet><Query><DataSourceReference>DW</DataSourceReference>"
        '<CommandText>SELECT a FROM t</CommandText></Query><Fields><Field Name="inner"><DataField>a</DataField></Field>'
        "</Fields></DataSet></SharedDataSet>",
        "reports/DW.rds": "<RptDataSource><ConnectString>Server=far</ConnectString></RptDataSource>",
    }
    assert "Put Base.rsd beside it" in messages(read("reports/r.rdl", report(own)))
    reading = read("reports/r.rdl", report(own), beside=beside)
    assert (reading.status, edges(reading)) == ("success", {"t.a -> r.d.n", "t.a -> r.d.inner"})
    assert any("server=far" in one.name.namespace for one in reading.datasets)


def test_sql_with_a_call_among_its_strings_is_traced_by_column():
    listed = "<DataSetReference><DataSetName>e</DataSetName><ValueField>k</ValueField></DataSetReference>"
    parameter = f'<ReportParameter Name="P"><ValidValues>{listed}</ValidValues></ReportParameter>'
    sql = '="SELECT a FROM t WHERE b IN (" & Join(Parameters!P.Value, ",") & ")"'
    datasets = dataset(sql=sql, fields="a") + dataset("e", "SELECT k FROM u", "k")
    reading = read("r.rdl", report(datasets, more=f"<ReportParameters>{parameter}</ReportParameters>"))
    assert edges(reading) == {"t.a -> r.d.a", "t.b #> r.d", "r.e.k #> r.d", "u.k -> r.e.k"}


def test_an_impact_reaches_the_report_that_shows_a_subreport(space, tmp_path):
    (tmp_path / "Lines.rdl").write_text(report(dataset(), textbox("=Fields!a.Value")))
    inner = '<Subreport Name="s"><ReportName>/Sales/Lines</ReportName></Subreport>'
    (tmp_path / "Order.rdl").write_text(report("", inner))
    space.load(tmp_path)
    assert [(one.report, one.dataset_level) for one in space.impact("t.a").reports] == [
        ("Lines", False),
        ("Order", True),
    ]
