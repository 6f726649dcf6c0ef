"""A column's value that a tool puts into SQL, or hands from task to task."""

import pytest

from tests.readers.etl import powercenter_xml as pc
from tests.readers.etl.lineage import edges, messages, read
from tests.readers.etl.ssis_xml import (
    component,
    flow,
    gives,
    output,
    package,
    source,
    sql_task,
    tag,
    takes,
    target,
    variable,
)

RESULT = tag("ResultBinding", ResultName="0", DtsVariableName="User::Last")
OUTPUT = tag("ParameterBinding", ParameterName="0", DtsVariableName="User::Last", ParameterDirection="Output")
WATERMARK = sql_task("Get", "SELECT MAX(d) FROM w", RESULT)


def after(task, expression, *components):
    built = variable("Q", "SELECT a FROM s", EvaluateAsExpression="True", Expression=expression)
    variables = [variable("Last", "1900-01-01"), built]
    return read("p.dtsx", package(task, flow(*components), variables=variables, order=["Get", "Flow"]))


def querying(expression):
    reader = source(columns="a", AccessMode=3, SqlCommandVariable="User::Q", OpenRowset="")
    return after(WATERMARK, expression, reader, target("S>0", x="S.a"))


@pytest.mark.parametrize(
    "value",
    [
        '\'" + (DT_WSTR, 30) @[User::Last] + "\'"',
        '" + (DT_WSTR, 30) @[User::Last]',
        'N\'" + SUBSTRING(@[User::Last], 1, 10) + " 00:00\'"',
    ],
)
def test_a_variable_in_the_text_of_sql_decides_its_rows(value):
    reading = querying(f'"SELECT a FROM s WHERE d > {value}')
    assert (reading.status, edges(reading)) == ("success", {"s.a -> t.x", "s.d #> t", "w.d #> t"})


@pytest.mark.parametrize("expression", ['"SELECT a FROM " + @[User::Last]', 'REPLACE("x", "y", @[User::Last])'])
def test_one_that_cannot_be_placed_is_reported(expression):
    assert "comes from a column and shapes the text of its SQL" in messages(querying(expression))


@pytest.mark.parametrize("task", [WATERMARK, sql_task("Get", "SELECT ? = MAX(d) FROM w", OUTPUT)])
@pytest.mark.parametrize(("text", "arrow"), [('DATEADD("d", 1, @[User::Last])', "->"), ("@Last > 1 ? 1 : 0", "?>")])
def test_a_variable_that_is_an_expression_has_the_sources_of_those_in_it(task, text, arrow):
    derived = component("D", "DerivedColumn", {"S>0": []}, [output(gives("D.n", Expression="@[User::Q]"))])
    assert edges(after(task, text, source(), derived, target("D>0", x="D.n"))) == {f"w.d {arrow} t.x", "s #> t"}


def test_a_column_that_a_command_overwrites_loses_its_source():
    taken = {"S>0": [takes("S.k", "@k", writable=True)]}
    call = component("U", "OLEDBCommand", taken, [output()], external=["@k"], SqlCommand="EXEC p ? OUTPUT")
    assert edges(read("p.dtsx", package(flow(source(), call, target("U>0", x="S.k"))))) == {"s ~-> t"}


def test_a_temporary_table_leads_from_one_task_to_another():
    tasks = (
        sql_task("Make", "IF OBJECT_ID('tempdb..##st') IS NOT NULL DROP TABLE ##st; CREATE TABLE ##st (x int)"),
        flow(source(), target("S>0", settings={"OpenRowset": "[##st]", "AccessMode": 3}, x="S.a")),
        sql_task("Use", "INSERT INTO f (y) SELECT x FROM tempdb..##st; DROP TABLE ##st"),
    )
    reading = read("p.dtsx", package(*tasks, order=["Make", "Flow", "Use"]))
    assert (reading.status, edges(reading)) == ("success", {"s.a -> p##st.x", "p##st.x -> f.y"})


def test_temporary_tables_that_each_task_makes_stay_apart():
    tasks = (sql_task(n, f"SELECT a INTO #t FROM s{n}; INSERT INTO f{n} (y) SELECT a FROM #t") for n in "12")
    assert edges(read("p.dtsx", package(*tasks))) == {"s1.a -> f1.y", "s2.a -> f2.y"}


def test_a_variable_that_one_session_hands_to_the_sql_of_the_next():
    setter = pc.step("E", "Expression", pc.ports("A", "INPUT"), pc.output("O", "SETMAXVARIABLE($$Max, A)"))
    reader = pc.step("Q", "Source Qualifier", pc.ports("N"), pc.settings({"Source Filter": "R.D > '$$From'"}))
    ends = pc.instance("R", "Source Definition"), pc.instance("T", "Target Definition")
    second = pc.tag("MAPPING", *ends, reader, pc.links("R", "Q", "N"), pc.links("Q", "T", "N>Y"), NAME="m2")
    parts = []
    for name, when, pair in (("m", "Post-session success", "$$Wf $$Max"), ("m2", "Pre-session", "$$From $$Wf")):
        assigned = pc.tag("VALUEPAIR", **dict(zip(("NAME", "VALUE"), pair.split(), strict=True)))
        part = pc.tag("SESSIONCOMPONENT", assigned, TYPE=f"{when} variable assignment")
        parts.append(pc.tag("SESSION", part, NAME=f"s_{name}", MAPPINGNAME=name))
        parts.append(pc.tag("TASKINSTANCE", NAME=f"s_{name}", TASKNAME=f"s_{name}", TASKTYPE="Session"))
    folder = pc.source("R", "N D"), second, pc.tag("WORKFLOW", *parts, NAME="wf")
    reading = read("m.xml", pc.mapping(setter, pc.links("SQ", "E", "A"), folder=folder))
    assert edges(reading, "m2") == {"r.n -> t.y", "r.d #> t", "s.a #> t"}
