import pytest

from provgraph.model.connections import Connection, connection_of
from tests.readers.etl.lineage import edges, effects, messages, read, steps
from tests.readers.etl.ssis_xml import (
    NAMESPACE,
    SERVER,
    component,
    declared,
    expression,
    flow,
    gives,
    manager,
    output,
    package,
    source,
    sql_task,
    tag,
    takes,
    target,
    task,
    variable,
)

COPY = flow(source(), target("S>0", x="S.a"))


def traced(*components):
    return read("p.dtsx", package(flow(source(), *components)))


def through(kind, taken, outputs, x, start="C>0", **values):
    return traced(component("C", kind, {"S>0": taken}, outputs, **values), target(start, x=x))


@pytest.mark.parametrize(
    ("text", "data", "control"),
    [
        ('(DT_WSTR,50)[TRIM](#{S.Columns[a]}) + "\\"#{S.Columns[b]}"', "a", ""),
        ("[ISNULL](#{S.Columns[a]}) ? #{S.Columns[b]} : !(c > 1) ? k : NULL(DT_STR, 1, 1252)", "bk", "ac"),
        ('DATEADD("d", -1, (DT_DBDATE)[a]) + @[User::Days] + @Other', "a", ""),
        ("REPLACENULL(a, b)", "ab", ""),
    ],
)
def test_a_derived_column_gives_data_and_its_conditions_control(text, data, control):
    taken = [takes(f"S.{name}") for name in "abck"]
    xml = package(
        flow(
            source(),
            component("C", "DerivedColumn", {"S>0": taken}, [output(gives("C.o", Expression=text))]),
            target("C>0", x="C.o"),
        )
    )
    for name in "ab":
        xml = xml.replace(f'lineageId="S.{name}" name', f'lineageId="S.Columns[{name}]" name').replace(
            f'"S.{name}"', f'"S.Columns[{name}]"'
        )
    reading = read("p.dtsx", xml)
    assert edges(reading) == {f"s.{c} -> t.x" for c in data} | {f"s.{c} ?> t.x" for c in control}
    assert reading.status == "success"


def test_a_column_that_is_replaced_changes_only_downstream_of_that():
    cast = component("M", "Multicast", {"S>0": []}, [output(), output()])
    derived = component(
        "C", "DerivedColumn", {"M>0": [takes("S.a", writable=True, Expression="b"), takes("S.b")]}, [output()]
    )
    assert edges(traced(cast, derived, target("C>0", x="S.a"))) == {"s.b -> t.x"}
    assert edges(traced(cast, derived, target("M>1", x="S.a"))) == {"s.a -> t.x"}


def test_an_unknown_function_is_named():
    reading = through("DerivedColumn", [takes("S.a")], [output(gives("C.o", Expression="FROB(a)"))], "C.o")
    assert (edges(reading), reading.status) == ({"s ~-> t"}, "partial")
    assert "FROB" in messages(reading)


@pytest.mark.parametrize(("start", "deciding"), [("C>1", "b"), ("C>0", "bc"), ("C>2", "bc")])
def test_a_split_tries_its_conditions_in_order(start, deciding):
    cases = [
        {"Expression": "c", "EvaluationOrder": 1},
        {"Expression": "b", "EvaluationOrder": 0},
        {"IsDefaultOut": "true"},
    ]
    reading = through(
        "ConditionalSplit", [takes("S.b"), takes("S.c")], [output(settings=one) for one in cases], "S.a", start
    )
    assert edges(reading) == {"s.a -> t.x"} | {f"s.{name} #> t" for name in deciding}


@pytest.mark.parametrize(("behaviour", "rows"), [(0, set()), (1, {"s.k #> t", "l.id #> t"})])
def test_a_lookup_decides_rows_only_if_it_sends_some_away(behaviour, rows):
    taken, given = [takes("S.k", JoinToReferenceColumn="id")], [output(gives("C.v", CopyFromReferenceColumn="v"))]
    reading = through("Lookup", taken, given, "C.v", SqlCommand="select * from [l]", NoMatchBehavior=behaviour)
    assert edges(reading) == {"l.v -> t.x", "s.k ?> t.x", "l.id ?> t.x"} | rows


def test_a_lookup_that_is_not_cached_uses_its_own_query():
    taken, given = [takes("S.k", JoinToReferenceColumn="id")], [output(gives("C.v", CopyFromReferenceColumn="v"))]
    query = "select * from (select id, v, since from l) r where id = ? and since < ?"
    reading = through("Lookup", taken, given, "C.v", CacheType=2, SqlCommandParam=query, ParameterMap="#{S.k};#{S.b};")
    assert {"l.since ?> t.x", "s.b ?> t.x", "l.v -> t.x"} <= edges(reading)


def test_a_lookup_reads_a_cache_that_an_earlier_flow_fills():
    fill = flow(
        source("L", "id v"),
        component("K", "Cache", {"L>0": [takes("L.id"), takes("L.v")]}, connection="cache"),
        name="Fill",
    )
    taken, given = [takes("S.k", JoinToReferenceColumn="id")], [output(gives("C.v", CopyFromReferenceColumn="v"))]
    use = flow(
        source(),
        component("C", "Lookup", {"S>0": taken}, given, connection="cache", ConnectionType=1),
        target("C>0", x="C.v"),
    )
    assert edges(read("p.dtsx", package(use, fill, order=["Fill", "Flow"]))) == {
        "l.v -> t.x",
        "s.k ?> t.x",
        "l.id ?> t.x",
    }


def test_a_merge_join_has_the_keys_that_its_inputs_are_sorted_by():
    given = [output(gives("C.o", InputColumnID="#{in:U.d}"), synchronous=False)]
    join = component("C", "MergeJoin", {"S>0": [], "U>0": [takes("U.d")]}, given, NumKeyColumns=1)
    assert edges(traced(source("U", "d k"), join, target("C>0", x="C.o"))) == {"u.d -> t.x", "s.k #> t", "u.k #> t"}


@pytest.mark.parametrize(("kind", "expected"), [(4, "s.a -> t.x"), (2, "s -> t.x")])
def test_an_aggregate_groups_rows(kind, expected):
    columns = (
        gives("C.k", AggregationType=0, AggregationColumnId="#{S.k}"),
        gives("C.o", AggregationType=kind, AggregationColumnId="#{S.a}"),
    )
    assert edges(through("Aggregate", [], [output(*columns, synchronous=False)], "C.o")) == {expected, "s.k #> t"}


@pytest.mark.parametrize(
    ("kind", "taken", "column", "values", "expected"),
    [
        (
            "Sort",
            [takes("S.k", NewSortKeyPosition=1)],
            {"SortColumnId": "#{S.a}"},
            {"EliminateDuplicates": "false"},
            {"s.a -> t.x"},
        ),
        (
            "Sort",
            [takes("S.k", NewSortKeyPosition=-1)],
            {"SortColumnId": "#{S.a}"},
            {"EliminateDuplicates": "true"},
            {"s.a -> t.x", "s.k #> t"},
        ),
        ("CopyMap", [], {"copyColumnId": "#{S.b}"}, {}, {"s.b -> t.x"}),
        (
            "UnPivot",
            [takes(f"S.{n}", DestinationColumn="#{C.o}", PivotKeyValue=n) for n in "ab"],
            {},
            {},
            {"s.a -> t.x", "s.b -> t.x", "s.a #> t", "s.b #> t"},
        ),
        (
            "Pivot",
            [takes("S.k", PivotUsage=1), takes("S.b", PivotUsage=2)],
            {"SourceColumn": "#{S.a}", "PivotKeyValue": "x"},
            {},
            {"s.a -> t.x", "s.b ?> t.x", "s.k #> t"},
        ),
    ],
)
def test_components_that_reshape_rows(kind, taken, column, values, expected):
    assert edges(through(kind, taken, [output(gives("C.o", **column), synchronous=False)], "C.o", **values)) == expected


def test_a_conversion_is_no_copy():
    assert effects(through("DataConvert", [], [output(gives("C.o", SourceInputColumnLineageID="#{S.a}"))], "C.o")) == {}
    assert effects(traced(target("S>0", x="S.a"))) == {"s.a -> t.x": "copy"}


def test_a_command_binds_columns_to_its_parameters():
    taken = {"S>0": [takes("S.k", "Param_1"), takes("S.a", "Param_0")]}
    text = "UPDATE T SET x = ?, y = '?' WHERE id = ?"
    reading = traced(component("C", "OLEDBCommand", taken, external=["Param_0", "Param_1"], SqlCommand=text))
    assert edges(reading) == {"s.a -> t.x", "s.k ?> t.x", "t.id ?> t.x", "s.k ?> t.y", "t.id ?> t.y"}
    assert ("where", "id = ?") in steps(reading)


def test_a_script_hides_only_what_it_makes():
    script = component(
        "C",
        "ManagedComponentHost",
        {"S>0": [takes("S.b")]},
        [output(gives("C.o"))],
        UserComponentTypeName="Microsoft.ScriptComponentHost",
    )
    reading = traced(script, target("C>0", x="S.a", y="C.o"))
    assert (edges(reading), reading.status) == ({"s.a -> t.x", "s ~-> t"}, "partial")
    assert "C: ScriptComponentHost" in messages(reading)


def test_another_makers_component_is_not_taken_for_a_known_one():
    assert through("Acme.Sort", [], [output()], "S.a").status == "partial"


def test_sql_in_a_variable_is_built_from_its_expression():
    built = variable(
        "Query",
        "stale",
        EvaluateAsExpression="True",
        Expression='"SELECT b AS a FROM " + (@[User::Table] + " WHERE c > ") + (DT_WSTR,4)YEAR(GETDATE())',
    )
    own = source(OpenRowset="old", AccessMode=3, SqlCommandVariable="User::Query", columns="a")
    xml = package(flow(own, target("S>0", x="S.a")), variables=[built, variable("Table", "u")])
    assert edges(read("p.dtsx", xml)) == {"u.b -> t.x", "u.c #> t"}
    assert edges(read("p.dtsx", xml, variables=(("Table", "v"),))) == {"v.b -> t.x", "v.c #> t"}


def test_a_property_expression_beats_the_stored_statement():
    more = expression("SqlStatementSource", '"INSERT t (x) SELECT a FROM " + @[$Project::From]')
    value = tag("SSIS:Properties", '<SSIS:Property SSIS:Name="Value">s</SSIS:Property>')
    own = f'<SSIS:Parameter SSIS:Name="From">{value}</SSIS:Parameter>'
    parameters = f'<SSIS:Parameters xmlns:SSIS="www.microsoft.com/SqlServer/SSIS">{own}</SSIS:Parameters>'
    reading = read("p.dtsx", package(sql_task("Q", "DELETE old", more=more)), {"Project.params": parameters})
    assert edges(reading) == {"s.a -> t.x"}


def test_a_value_goes_from_a_query_through_a_variable_into_a_filter():
    first = sql_task(
        "Q", "SELECT MAX(upto) FROM marks", tag("ResultBinding", ResultName="0", DtsVariableName="User::Since")
    )
    own = source(
        OpenRowset="",
        AccessMode=2,
        SqlCommand="SELECT a FROM s WHERE b > ?",
        ParameterMapping='"P0:Input",{Since};',
        columns="a",
    )
    xml = package(flow(own, target("S>0", x="S.a")), first, variables=[variable("Since")], order=["Q", "Flow"])
    assert edges(read("p.dtsx", xml)) == {"s.a -> t.x", "s.b #> t", "marks.upto #> t"}


def test_a_loop_over_files_names_them_all():
    files = tag("DTS:ForEachEnumerator", tag("FEFEProperty", Folder="C:\\in"), tag("FEFEProperty", FileSpec="*.csv"))
    mapped = tag("DTS:ForEachVariableMappings", tag("DTS:ForEachVariableMapping", VariableName="User::File"))
    inner = flow(source(kind="FlatFileSource", connection="In"), target("S>0", x="S.a"))
    loop = tag("DTS:Executable", files, tag("DTS:Executables", inner), mapped, CreationName="STOCK:FOREACHLOOP")
    managers = (
        manager("DB", SERVER),
        manager("In", "old.csv", "FLATFILE", expression("ConnectionString", "@[User::File]")),
    )
    assert edges(read("p.dtsx", package(loop, managers=managers, variables=[variable("File", "x")]))) == {
        "*.csv.a -> t.x"
    }


def test_a_sheet_is_a_dataset_of_its_workbook():
    managers = manager("DB", SERVER), manager("X", "Provider=ACE;Data Source=C:\\in\\b.xlsx", "EXCEL")
    own = source(kind="ExcelSource", connection="X", OpenRowset="Sheet1$", AccessMode=0)
    assert edges(read("p.dtsx", package(flow(own, target("S>0", x="S.a")), managers=managers))) == {
        "b.xlsx#sheet1.a -> t.x"
    }


def test_a_projects_connection_is_read_without_its_password():
    reading = read("p.dtsx", package(COPY, managers=()), {"DB.conmgr": declared(manager("DB", SERVER))})
    assert {connection_of(one.name.namespace) for one in reading.datasets} == {Connection("DB", "tsql", "db1", "Sales")}
    assert "hunter2" not in repr(reading)


def test_a_namespace_that_the_user_names_wins_over_the_only_connection():
    assert {one.name.namespace for one in read("p.dtsx", package(COPY), namespace="dw").datasets} == {"dw"}


def test_a_disabled_task_is_left_out_and_an_unknown_one_is_named():
    disabled = COPY.replace("DTS:refId", 'DTS:Disabled="True" DTS:refId', 1)
    reading = read(
        "p.dtsx",
        package(disabled, task("Run", "Microsoft.ExecuteProcess", tag("ExecuteProcessData", Arguments="-P hunter2"))),
    )
    assert (edges(reading), reading.status, reading.notes) == (
        set(),
        "partial",
        ("Flow is disabled, and is left out.",),
    )
    assert "Run: ExecuteProcess" in messages(reading)
    assert "hunter2" not in repr(reading)


def test_a_package_of_2008_has_numbers_guids_and_properties():
    old = f"""<DTS:Executable {NAMESPACE} DTS:ExecutableType="SSIS.Package.2">
    <DTS:ConnectionManager><DTS:Property DTS:Name="ObjectName">DW</DTS:Property>
      <DTS:Property DTS:Name="DTSID">{{C1}}</DTS:Property><DTS:Property DTS:Name="CreationName">OLEDB</DTS:Property>
      <DTS:ObjectData><DTS:ConnectionManager><DTS:Property DTS:Name="ConnectionString">{SERVER}</DTS:Property>
      </DTS:ConnectionManager></DTS:ObjectData></DTS:ConnectionManager>
    <DTS:Executable DTS:ExecutableType="SSIS.Pipeline.2"><DTS:Property DTS:Name="Disabled">0</DTS:Property>
    <DTS:ObjectData><pipeline><components>
      <component id="1" name="S" componentClassID="{{G1}}" contactInfo="OLE DB Source;Microsoft Corporation;7">
        <properties><property name="OpenRowset">[dbo].[s]</property><property name="AccessMode">0</property>
        </properties><connections><connection connectionManagerID="{{C1}}"/></connections>
        <outputs><output id="2" synchronousInputId="0"><outputColumns>
          <outputColumn id="3" name="renamed" lineageId="3" externalMetadataColumnId="4"/></outputColumns>
          <externalMetadataColumns><externalMetadataColumn id="4" name="a"/></externalMetadataColumns>
        </output></outputs>
      </component>
      <component id="5" name="D" componentClassID="{{G2}}" contactInfo="Abgeleitete Spalte;Microsoft Corporation;0">
        <inputs><input id="6"/></inputs>
        <outputs><output id="7" synchronousInputId="6"><outputColumns><outputColumn id="8" name="o" lineageId="8">
          <properties><property name="Expression">[UPPER](#3)</property>
          <property name="FriendlyExpression">UPPER(renamed)</property></properties></outputColumn>
        </outputColumns></output></outputs>
      </component>
      <component id="9" name="T" componentClassID="DTSAdapter.OLEDBDestination.2">
        <properties><property name="OpenRowset">t</property><property name="AccessMode">3</property></properties>
        <connections><connection connectionManagerID="{{C1}}"/></connections>
        <inputs><input id="10"><inputColumns><inputColumn id="11" lineageId="8" externalMetadataColumnId="12"/>
          </inputColumns><externalMetadataColumns><externalMetadataColumn id="12" name="x"/></externalMetadataColumns>
        </input></inputs>
      </component></components>
      <paths><path startId="2" endId="6"/><path startId="7" endId="10"/></paths>
    </pipeline></DTS:ObjectData></DTS:Executable></DTS:Executable>"""
    reading = read("p.dtsx", old)
    assert (edges(reading), reading.status) == ({"dbo.s.a -> t.x"}, "success")
    assert ("expression", "UPPER(renamed)") in steps(reading)
    assert connection_of(reading.datasets[0].name.namespace).server == "db1"


def test_a_databases_settings_are_never_taken_for_a_files_name():
    reading = read("p.dtsx", package(flow(source(kind="FlatFileSource"), target("S>0", x="S.a"))))
    assert edges(reading) == {"db.a -> t.x"}
    assert "hunter2" not in repr(reading)
