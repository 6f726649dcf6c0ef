import json

from provgraph.model.connections import Connection, connection_of
from tests.readers.etl.kettle.test_steps import calculation
from tests.readers.etl.kettle_xml import fields, query, step, table, transformation, xml
from tests.readers.etl.lineage import edges, messages, read


def test_a_mapping_is_followed_into_its_file():
    inner = step("C", "Calculator", calculation=calculation("sum", "ADD", "value", "b"))
    sub = transformation(step("I", "MappingInput"), inner, step("O", "MappingOutput"))
    wires = {
        "input": {"mapping": {"rename_on_output": "Y", "connector": {"parent": "a", "child": "value"}}},
        "output": {"mapping": {"connector": {"parent": "sum", "child": "o"}}},
    }
    call = step("M", "Mapping", filename="${Internal.Entry.Current.Directory}/../lib/sub.ktr", mappings=wires)
    text = transformation(query(), call, table(x="o", y="a"))
    assert edges(read("etl/load.ktr", text, {"lib/sub.ktr": sub})) == {"s.a -> t.x", "s.b -> t.x", "s.a -> t.y"}
    assert "sub.ktr, which is not beside it" in messages(read("etl/load.ktr", text))


def test_a_file_that_one_writes_and_another_reads_is_one_dataset():
    written = step(
        "W", "TextFileOutput", file={"name": "${Internal.Entry.Current.Directory}/../out/x", "extention": "csv"}
    )
    reader = step("R", "CsvInput", filename="${Internal.Transformation.Filename.Directory}\\x.csv", fields=fields("a"))
    first, second = (
        read("etl/a.ktr", transformation(query(), written)),
        read("out/b.ktr", transformation(reader, table())),
    )
    assert first.outputs() == second.inputs()


def test_variables_come_from_the_user_then_parameters_then_properties():
    info = {"parameters": {"parameter": {"name": "B", "default_value": "own"}}}
    text = transformation(query(sql="SELECT a FROM ${A}.%%B%%_${C}"), table(), info=info)
    reading = read("a.ktr", text, {"kettle.properties": "A=no\nB=no\nC = shared"}, variables=(("A", "mine"),))
    assert edges(reading) == {"mine.own_shared.a -> t.a"}


def test_passwords_are_never_kept():
    connection = {
        "name": "DB",
        "type": "POSTGRESQL",
        "server": "db1",
        "port": 5432,
        "database": "sales",
        "password": "hunter2",
    }
    listed = (
        step("R", "CsvInput", filename="sftp://me:hunter2@host/x.csv", fields=fields("a")),
        step(
            "F",
            "FilterRows",
            compare={"condition": {"leftvalue": "password", "function": "=", "value": {"text": "hunter2"}}},
        ),
        step("X", "ExecSQL", connection="DB", sql="CREATE USER x IDENTIFIED BY 'hunter2' oops ${DB_PASSWORD}"),
        table(),
    )
    reading = read("a.ktr", transformation(*listed, connection=connection), variables=(("DB_PASSWORD", "hunter2"),))
    assert "hunter2" not in repr(reading)
    assert connection_of(reading.outputs()[0].namespace) == Connection("DB", "postgres", "db1:5432", "sales")


def test_hop_finds_a_connection_in_its_projects_metadata():
    own = {"manualUrl": "jdbc:postgresql://me:hunter2@db1/sales?password=hunter2", "password": "hunter2"}
    beside = {"p/metadata/rdbms/DB.json": json.dumps({"name": "DB", "rdbms": {"GENERIC": own}})}
    reading = read("p/etl/a.hpl", transformation(query(), table(x="a"), root="pipeline"), beside)
    assert {connection_of(one.name.namespace) for one in reading.datasets} == {
        Connection("DB", "postgres", "db1", "sales")
    }


def test_a_job_runs_sql_and_calls_transformations():
    entries = [
        step("Fill", "SQL", sql="INSERT INTO t (x) SELECT a FROM s"),
        step("Load", "TRANS", filename="${D}/a.ktr"),
        step("Sh", "SHELL"),
    ]
    reading = read("a.kjb", xml({"job": {"entries": {"entry": entries}}}))
    assert (edges(reading), [call.callee for call in reading.calls]) == ({"s.a -> t.x"}, ["a.ktr"])
    assert "Sh: SHELL" in messages(reading)


def test_a_project_gives_variables_and_shared_connections():
    shared = {"sharedobjects": {"connection": {"name": "DB", "type": "ORACLE", "server": "${HOST}"}}}
    config = {"config": {"variables": [{"name": "HOST", "value": "db1"}]}}
    beside = {"p/shared.xml": xml(shared), "p/project-config.json": json.dumps(config)}
    written = step("W", "ExcelOutput", file={"name": "${PROJECT_HOME}/out/x", "extention": "xls", "sheetname": "S1"})
    reading = read("p/etl/a.hpl", transformation(query(), written), beside)
    assert connection_of(reading.inputs()[0].namespace) == Connection("DB", "oracle", "db1")
    assert reading.outputs()[0].dataset[-1] == "p/out/x.xls#S1"
