import pytest

from tests.support import arrows, write

DDL = "CREATE TABLE s (a int, b int, c int, day int);"


def edges_of(load, space, sql, **options):
    report = load({"ddl.sql": DDL, "t.sql": sql}, **options)
    return report.files[1], arrows(space.edges())


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("{% for c in ['a', 'b'] %}{{ c }} AS {{ c }}2{{ ',' if not loop.last }}{% endfor %}", "a:a2 b:b2"),
        ("{% set c = 'b' %}{{ c | upper }} AS v", "b:v"),
        ("{% set c %} c {% endset %}{{ c if c | trim == 'c' else 'a' }} AS v", "c:v"),
        ("{% macro twice(x) %}2 * {{ x }}{% endmacro %}{{ twice('a') }} AS v", "a:v"),
        ("{% set all = [] %}{% do all.append('a') %}{{ all | join('+') }} AS v {# b #}", "a:v"),
        ("{% if false %} a {% else %} b {% endif %} AS v", "b:v"),
        ("{% if full %} a {% elif params.half %} b {% else %} c {% endif %} AS v", "a:v b:v c:v"),
        ("{{ 'a' if is_init() else 'b' }} AS v", "a:v b:v"),
        ("{% if n > 3 %} a {% else %} b {% endif %} AS v", "a:v b:v"),
        ("{% if x is defined %} a {% else %} b {% endif %} AS v", "a:v b:v"),
        ("{% if 'x' in flags %} a {% else %} b {% endif %} AS v", "a:v b:v"),
        ("{% if x %}{% if not x %} c + {% endif %} a {% else %} b {% endif %} AS v", "a:v b:v"),
        ("{% if x == 1 and x == 2 %} a {% else %} b {% endif %} AS v", "b:v"),
        ("a {% for k, n in things.items() %} + {{ n }} * b {% endfor %} AS v", "a:v b:v"),
        ("a {% for n in range(count + 1) %} + b {% endfor %} AS v", "a:v b:v"),
        ("a + length('{{ ds | ds_nodash }}{{ name[:3] }}') + {{ n * 2 }} AS v", "a:v"),
        ("{% raw %}a + length('{%'){% endraw %} AS v", "a:v"),
        ("{{ 'a' }} + cardinality('{{1,2},{3,4}}') + cardinality('{{x,y},{z,w}}') AS v", "a:v"),
        ("{{ {'x': 'a', 'y': 'b'}[region] }} AS v", "a:v b:v"),
        ("a + {{ ti.xcom_pull(task_ids='b') }} AS v", "a:v"),
        ("'{#' || a AS v, b || '#}' AS w", "a:v b:w"),
        ("a AS v -- close each {% if\n", "a:v"),
    ],
)
def test_select_list_is_the_union_of_its_branches(load, space, sql, expected):
    file, edges = edges_of(load, space, f"CREATE VIEW o AS SELECT {sql} FROM s")
    assert file.problems == []
    assert edges == {"s.{} -> o.{} data".format(*pair.split(":")) for pair in expected.split()}


def test_conditions_are_tried_in_combination(load, space):
    sql = """CREATE VIEW o AS WITH w AS (SELECT {% if p %} a {% else %} b {% endif %} AS x FROM s)
    SELECT {% if q %} x {% else %} 1 {% endif %} AS v FROM w"""
    assert {"s.a -> o.v data", "s.b -> o.v data"} <= edges_of(load, space, sql)[1]


def test_contradictory_branches_are_not_an_error(load, space):
    sql = """CREATE VIEW o AS {% if old %} SELECT a AS v FROM s {% endif %} {% if both %} UNION ALL {% endif %}
    {% if new %} SELECT b AS v FROM s {% endif %}"""
    file, edges = edges_of(load, space, sql)
    assert (file.status, edges) == ("success", {"s.a -> o.v data", "s.b -> o.v data"})


def test_syntax_error_in_one_branch_is_reported(load, space):
    sql = "CREATE VIEW o AS SELECT\n{% if x %} a\n{% else %} b + + FROM\n{% endif %} AS v FROM s"
    file, edges = edges_of(load, space, sql)
    assert (file.status, edges, [one.line for one in file.problems]) == ("partial", {"s.a -> o.v data"}, [3])


def test_many_conditions_each_get_both_answers(load, space):
    items = "".join(f"{{% if p{n} %}} a {{% else %}} b {{% endif %}} AS v{n}, " for n in range(30))
    file, edges = edges_of(load, space, f"CREATE VIEW o AS SELECT {items} 1 AS z FROM s")
    assert {f"s.{column} -> o.v{n} data" for column in "ab" for n in range(30)} <= edges
    assert "not in every combination" in file.notes[0]


@pytest.mark.parametrize(("value", "column"), [("true", "a"), ("False", "b")])
def test_variable_decides_a_condition(load, space, value, column):
    sql = "CREATE VIEW o AS SELECT {% if params.full %} a {% else %} b {% endif %} AS v FROM s"
    assert edges_of(load, space, sql, variables={"FULL": value})[1] == {f"s.{column} -> o.v data"}


@pytest.mark.parametrize("value", ['["a", "day"]', "a,day", "[a, 'day']"])
def test_variable_may_be_a_list(load, space, value):
    sql = "CREATE VIEW o AS SELECT 1 AS z {% for c in cols if n == '5' and n == 5 %}, {{ c }}{% endfor %} FROM s"
    edges = edges_of(load, space, sql, variables={"cols": value, "n": "5"})[1]
    assert edges - {"s -> o row-control"} == {"s.a -> o.a data", "s.day -> o.day data"}


@pytest.mark.parametrize("item", ["{{ cols | join(', ') }}", "{% for c in cols %}{{ c }}{% endfor %}"])
def test_advice_names_the_variable(load, space, item):
    (problem,) = edges_of(load, space, f"CREATE VIEW o AS SELECT a, {item} FROM s")[0].problems
    assert problem.message.endswith("--var cols=VALUE.")


def test_lines_point_into_the_template(load, space):
    sql = """{% set later %}
      1 AS one,
      c + 1 AS z
    {% endset -%}
    {# a
       comment #}
    CREATE VIEW o AS SELECT
    {% for n in range(3) -%}
      a + {{ n }} AS x{{ n }},
    {% endfor %}
      b * 2 AS y,
      {{ later }}
    FROM s"""
    edges_of(load, space, sql)
    lines = {edge.target_column: edge.line for edge in space.edges() if edge.source_column}
    assert lines == {"x0": 9, "x1": 9, "x2": 9, "y": 11, "z": 3}


def test_unknown_macro_is_reported_and_its_columns_flow_on(load, space):
    sql = "CREATE VIEW o AS SELECT a,\n {{ money.convert('b * 2', 'EUR', part='c') }} AS v FROM s"
    file, edges = edges_of(load, space, sql)
    assert edges - {"s -> o row-control"} == {"s.a -> o.a data", "s.b -> o.v data"}
    assert {edge.target_column for edge in space.edges() if edge.assumed} == {"v"}
    assert [(one.line, "money.convert is not defined" in one.message) for one in file.problems] == [(2, True)]


def test_included_file_is_part_of_the_template(space, tmp_path):
    files = {"o.sql": "CREATE VIEW o AS {% include './parts/body.j2' %}", "parts/body.j2": "SELECT {{ 'a' }} FROM s"}
    space.load(write(tmp_path / "sql", files))
    assert arrows(space.lineage("o.a").edges) == {"s.a -> o.a data"}
    space.load(write(tmp_path / "sql", {"parts/body.j2": "SELECT b FROM s"}))
    assert arrows(space.lineage("o").edges) == {"s.b -> o.b data"}


def test_environment_is_not_read(load, space, monkeypatch):
    monkeypatch.setenv("PLANTED", "c")
    sql = """CREATE VIEW o AS SELECT {{ env_var('PLANTED', 'a') }} AS v,
    '{{ env_var('DB_PASSWORD', 'hunter2') }}' || b AS w"""
    assert edges_of(load, space, sql + " FROM s")[1] == {"s.a -> o.v data", "s.b -> o.w data"}
    assert "hunter2" not in str(space.edges())


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "more than 3 seconds"),
        ("{% for a in range(99999) %}{{ 'x' * 999 }}{% endfor %}", "prints more than"),
        ("{{ 'x' * 10 ** 11 }}", "GiB of memory"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "without end"),
        ("{{ ''.__class__.__mro__ }}", "internals"),
        ("{{ nothing.__class__ }}", "internals"),
        ("{{ '{0.__class__}'.format(1) }}", "internals"),
        ("{% if x %}{{ range | attr('__globals__') }}{% endif %}", "internals"),
        ("{% include '../outside.sql' %}", "not among the files"),
        ("{% if %}", "syntax error in Jinja"),
        ("{{ 1 / 0 }}{% set x = 1 %}", "division by zero"),
    ],
)
def test_bad_template_fails_its_own_file_alone(space, tmp_path, template, message):
    files = {"a.sql": f"SELECT a\n{template} FROM s", "b.sql": "CREATE VIEW o AS SELECT {{ 'a' }} FROM s"}
    write(tmp_path, {"outside.sql": ", b"})
    bad, good = space.load(write(tmp_path / "sql", files)).files
    assert [(one.line, message in one.message) for one in bad.problems] == [(2, True)], bad.problems
    assert (good.status, arrows(space.edges())) == ("success", {"s.a -> o.a data"})
