from provgraph.model.connections import Connection, connection_of
from tests.readers.etl.lineage import edges, messages, read, steps
from tests.readers.etl.ssis.test_components import COPY
from tests.readers.etl.ssis_xml import (
    NAMESPACE,
    SERVER,
    component,
    declared,
    expression,
    flow,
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


def test_a_row_count_reaches_a_later_statement_through_an_expression_task():
    count = flow(source(), component("C", "RowCount", {"S>0": []}, [output()], VariableName="User::N"))
    add = task("Add", "Microsoft.ExpressionTask", tag("ExpressionTask", Expression="@[User::M] = @[User::N] + 1"))
    log = sql_task(
        "Log", "INSERT log (n) VALUES (@n)", tag("ParameterBinding", ParameterName="@n", DtsVariableName="User::M")
    )
    xml = package(log, add, count, variables=[variable("N"), variable("M")], order=["Flow", "Add", "Log"])
    assert edges(read("p.dtsx", xml)) == {"s -> log.n"}


def test_a_loop_over_a_recordset_gives_its_columns_to_variables():
    fill = flow(
        source(), component("R", "RecordsetDestination", {"S>0": [takes("S.a"), takes("S.b")]}, VariableName="User::R")
    )
    each = tag("DTS:ForEachEnumerator", tag("FEEADO", VarName="User::R"))
    mapped = tag("DTS:ForEachVariableMapping", VariableName="User::V", ValueIndex=1)
    log = sql_task(
        "Log", "INSERT t (x) VALUES (?)", tag("ParameterBinding", ParameterName="0", DtsVariableName="User::V")
    )
    loop = tag("DTS:Executable", each, mapped, log, CreationName="STOCK:FOREACHLOOP")
    assert edges(read("p.dtsx", package(fill, loop, variables=[variable("R"), variable("V")]))) == {"s.b -> t.x"}


def test_sql_in_a_file_and_a_bulk_insert():
    managers = manager("DB", SERVER), manager("F", "C:\\sql\\fill.sql", "FILE"), manager("In", "in.csv", "FILE")
    bulk = tag(
        "BulkInsertTaskData", SourceConnectionName="{In}", DestinationConnectionName="{DB}", DestinationTableName="s"
    )
    tasks = task("B", "Microsoft.BulkInsertTask", bulk), sql_task("Q", "F", SqlStmtSourceType="FileConnection")
    reading = read("p.dtsx", package(*tasks, managers=managers), {"sql/fill.sql": "INSERT t (x) SELECT a FROM s"})
    assert edges(reading) == {"in.csv ~-> s", "s.a -> t.x"}
