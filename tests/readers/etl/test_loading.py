"""ETL edges beside those of SQL, as users ask for them."""

from tests.readers.etl import kettle_xml as kettle
from tests.readers.etl import powercenter_xml as pc
from tests.readers.etl import ssis_xml as ssis
from tests.readers.etl.powercenter.test_mappings import lookup
from tests.support import arrows, write


def test_bound_connections_join_three_tools_with_sql(space, tmp_path):
    session = pc.connection("SQ", "Source Qualifier", "ORA") + pc.connection("T", "Target Definition", "ORA")
    own = (
        ssis.source("T", "x"),
        ssis.component(
            "W",
            "OLEDBDestination",
            {"T>0": [ssis.takes("T.x", "y")]},
            external=["y"],
            OpenRowset="[dbo].[U]",
            AccessMode=0,
        ),
    )
    files = {
        "etl/wf": pc.mapping(pc.links("SQ", "T", "A>X"), folder=[pc.workflow(session)]),
        "etl/p.dtsx": ssis.package(ssis.flow(*own)),
        "etl/a.ktr": kettle.transformation(kettle.query(sql="SELECT * FROM u"), kettle.table("V")),
        "sql/tables.sql": "CREATE TABLE u (y int); CREATE VIEW w AS SELECT y AS z FROM v",
    }
    write(tmp_path, files)
    space.set_namespace("dw", type="tsql", database="Sales", connections=["ORA", "DB"])
    space.load("sql", namespace="dw", dialect="tsql")
    assert {one.status for one in space.load("etl").files} == {"success"}
    found = {one.lower().replace("dbo.", "") for one in arrows(space.impact("S.A").edges)}
    assert found == {"s.a -> t.x data", "t.x -> u.y data", "u.y -> v.y data", "v.y -> w.z data"}


def test_explain_opens_a_mapping_from_source_to_target(load, space):
    keep = pc.step("F", "Filter", pc.ports("A B"), pc.settings({"Filter Condition": "B > 0"}))
    total = pc.step("E", "Expression", pc.ports("A V", "INPUT"), pc.output("O", "A * V"))
    wires = pc.links("SQ", "F", "A B") + pc.links("F", "LKP", "A>IN_K") + pc.links("F", "E", "A")
    load({"wf.xml": pc.mapping(total, keep, lookup(), wires, pc.links("LKP", "E", "V"), pc.links("E", "T", "O>X"))})
    (process,) = space.explain("T.X").processes
    assert [(step.decides, step.role, step.expression, step.columns) for step in process.steps] == [
        ("value", "lookup", "LK = IN_K", ["L.LK", "S.A"]),
        ("value", "expression", "V of L", ["L.V"]),
        ("value", "expression", "A * V", ["S.A"]),
        ("value", "expression", "E.O", []),
        ("rows", "filter", "B > 0", ["S.B"]),
    ]


def test_rows_go_into_and_come_out_of_procedures(load, space):
    procedures = "CREATE PROC give AS SELECT a AS v FROM s\nGO\nCREATE PROC take @v int AS INSERT t (x) VALUES (@v)"
    command = {"S>0": [ssis.takes("S.v", "@v")]}
    own = (
        ssis.source(columns="v", OpenRowset="", AccessMode=2, SqlCommand="EXEC dbo.give"),
        ssis.component("C", "OLEDBCommand", command, external=["@RETURN_VALUE", "@v"], SqlCommand="EXEC take ?"),
    )
    report = load({"p.dtsx": ssis.package(ssis.flow(*own)), "p.sql": procedures}, dialect="tsql", namespace="dw")
    assert {one.status for one in report.files} == {"success"}
    assert arrows(space.impact("s.a").edges) == {"s.a -> give.v data", "give.v -> t.x data"}
