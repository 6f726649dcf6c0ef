import pytest

from tests.readers.projects.scripts.test_queries import data
from tests.support import arrows, shared, write

CONFIG = """
gateways:
  local:
    connection: {type: postgres, password: hunter2x, host: "{{ env_var('HOST') }}"}
    variables: {source: landing}
model_defaults: {dialect: postgres}
variables: {source: raw, amounts: [cents, tip], full: false, api_token: token7x}
"""
EXTERNAL = """- name: '"db"."raw"."rides"'
  description: All rides
  columns: {id: int, cents: int, tip: int}
"""


@pytest.fixture
def project(space, tmp_path):
    def project(files, into=space, **options):
        return into.load(write(tmp_path / "p", {"config.yaml": CONFIG} | files), **options)

    return project


def test_the_shared_model_reaches_its_table(space):
    assert space.load(shared("cases/projects/sqlmesh")).ok
    assert data(space) == {"raw.rides.cents mart.fares.fare", "raw.rides.ride_id mart.fares.ride_id"}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT r.id::text, CAST(tip AS int), FROM s r", {"id id", "tip tip"}),
        ("SELECT @EACH(@amounts, x -> @{x} / 100 AS @{x}_eur) FROM s", {"cents cents_eur", "tip tip_eur"}),
        ("SELECT @EACH(['a', 'b'], x -> f(id, x) AS is_@x) FROM s", {"id is_a", "id is_b"}),
        ("SELECT @IF(@full, cents), id, @IF(1 > 2, tip) FROM s", {"id id"}),
        ("SELECT @IF(@VAR('absent', 2) IN (1, 2), cents, tip) AS v FROM s", {"cents v"}),
        ("SELECT @IF(@gateway = 'a', cents, tip) AS v FROM s", {"cents v", "tip v"}),
        ("@DEF(eur, c -> c / 100);\n@DEF(col, cents);\nSELECT @eur(@col) AS v FROM s", {"cents v"}),
        (
            "SELECT @REDUCE(@FILTER([1, 2], n -> n > 1), (a, b) -> a + b) * @SAFE_DIV(cents, tip) AS v FROM s",
            {"cents v", "tip v"},
        ),
        ("SELECT @GENERATE_SURROGATE_KEY(id, tip, hash_function := 'SHA256') AS v FROM s", {"id v", "tip v"}),
        ("SELECT @STAR(s, t, [cents, tip], 'x_') FROM s AS t", {"id x_id"}),
        ("SELECT @PIVOT(id, ['a', 'b'], then_value := tip) FROM s", {"tip a", "tip b"}),
        ("@UNION('distinct', s, u)", {"id id", "u.id id"}),
        ("WITH d AS (@deduplicate(s, [id], ['tip DESC'])) SELECT cents FROM d", {"cents cents"}),
        ("SELECT @to_euro(cents) AS v FROM s", {"cents v?"}),
        (
            "JINJA_QUERY_BEGIN;\nSELECT {% for c in var('amounts') %}{{ c }},{% endfor %} 1 AS n FROM s\nJINJA_END;",
            {"cents cents", "tip tip"},
        ),
        ("JINJA_QUERY_BEGIN;\nSELECT {{ half('tip') }} AS v FROM s;\nJINJA_END;", {"tip v"}),
        (
            "SELECT id FROM s;\nON_VIRTUAL_UPDATE_BEGIN;\n"
            "GRANT SELECT ON VIEW @this_model TO r;\nON_VIRTUAL_UPDATE_END;",
            {"id id"},
        ),
    ],
)
def test_macros_are_expanded(project, space, query, expected):
    files = {
        "ddl.sql": "CREATE TABLE s (id int, cents int, tip int); CREATE TABLE u (other int, id int)",
        "macros/half.sql": "{% macro half(c) %}\n{{ c }} / 2\n{% endmacro %}",
        "models/m.sql": f"MODEL (name a.m);\n{query}",
    }
    report = project(files)
    assert {edge.removeprefix("s.").replace("a.m.", "") for edge in data(space)} == expected
    assert report.files[-1].status == ("missing-metadata" if "euro" in query else "success")


def test_clause_operators_keep_or_drop_their_clause(project, space):
    query = "SELECT s.a FROM s LEFT @JOIN(@full) u ON f(u.b) = s.b @WHERE(TRUE) s.c > @start_ds @GROUP_BY(FALSE) s.d"
    assert project({"models/m.sql": f"MODEL (name a.m);\n{query}"}).ok
    assert arrows(space.edges()) == {"s.a -> a.m.a data", "s.c -> a.m row-control"}
    assert "s.c > @start_ds" in {edge.expression for edge in space.edges()}


def test_lines_point_into_the_file(project):
    model = "MODEL (\n name a.m\n);\nSELECT\n @EACH(\n[a],\n x -> x),\n b\nFROM s, u"
    assert [problem.line for problem in project({"models/m.sql": model}).files[-1].problems] == [5, 8]


def test_properties_give_columns_keys_tests_and_descriptions(project, space):
    model = """-- Fares by ride
    MODEL (
      name mart.fares, owner anna, tags [finance], dialect duckdb,
      kind SCD_TYPE_2_BY_TIME (unique_key ride),
      columns (ride int, fare double),
      column_descriptions (fare = 'In euros'),
      audits (not_null(columns := (fare)), above(column := ride)),
    );
    SELECT id, cents / 100 FROM @{source}.rides;
    AUDIT (name above); SELECT * FROM @this_model WHERE @column < 0
    """
    assert project({"models/fares.sql": model, "models/v.sql": "MODEL (name a.v); SELECT * FROM mart.fares"}).ok
    assert {"landing.rides.cents mart.fares.fare", "mart.fares.valid_to a.v.valid_to"} <= data(space)
    assert "landing.rides.id -> mart.fares row-control" in arrows(space.edges())
    assert all(text in repr(space.describe("mart.fares")) for text in ("Fares by ride", "anna", "finance"))
    assert "In euros" in repr(space.describe("mart.fares.fare"))
    assert "not_null" in repr(space.impact("mart.fares.fare").references)


def test_seeds_and_external_models_give_columns(project, space):
    files = {
        "external_models.yaml": EXTERNAL,
        "seeds/zones.csv": "zone;name\n1;Mitte\n",
        "models/zones.sql": "MODEL (name a.zones, kind SEED (path '$root/seeds/zones.csv',"
        " csv_settings (delimiter = ';')));",
        "models/a/m.sql": "MODEL (kind FULL); SELECT cents, name FROM raw.rides, a.zones",
    }
    assert project(files).ok
    assert data(space) == {"db.raw.rides.cents a.m.cents", "a.zones.name a.m.name"}


def test_blueprints_make_a_table_each_and_a_disabled_model_none(project, space):
    files = {
        "models/b.sql": "MODEL (name @city.m, blueprints ((city := oslo, c := x),"
        " (city := rome, c := y))); SELECT @c AS v FROM s",
        "models/off.sql": "MODEL (name a.off, enabled @full); SELECT z FROM s",
    }
    assert project(files).ok
    assert data(space) == {"s.x oslo.m.v", "s.y rome.m.v"}


def test_a_python_configuration_is_read_and_not_run(space, tmp_path):
    config = (
        'open("ran", "w")\nd = {"dialect": "tsql"}\n'
        'config = Config(model_defaults=Defaults(**d), variables={"db": "raw"})'
    )
    write(tmp_path / "p", {"config.py": config, "models/m.sql": "MODEL (name a.m); SELECT TOP 1 [a] FROM @db.s"})
    assert space.load("p").files[-1].dialect == "tsql"
    assert data(space) == {"raw.s.a a.m.a"}
    assert not (tmp_path / "ran").exists()


def test_no_secret_of_the_configuration_is_stored(project, disk):
    project({"models/m.sql": "MODEL (name a.m); SELECT f(a, @api_token) AS a FROM @source.s"}, into=disk)
    (revision,) = disk.revisions("m.sql")
    stored = b"".join(disk.original("m.sql", companion=name) for name in revision.companions)
    assert b"landing" in stored
    assert b"hunter2x" not in stored
    assert b"token7x" not in stored


@pytest.mark.parametrize(
    ("model", "line", "message"),
    [
        ("\nMODEL (name a.m;\nSELECT 1", 2, "a parenthesis is not closed"),
        ("MODEL (name a.m);", 1, "the model has no query"),
        ("MODEL (name a.m, dialect nosuch); SELECT 1", 1, "nosuch"),
        ("MODEL (name a.m);\n@DEF(f, x -> @f(x));\nSELECT @f(a) FROM s", 3, "which is the limit"),
    ],
)
def test_a_bad_model_fails_alone_with_its_line(project, model, line, message):
    (problem,) = project({"models/m.sql": model}).files[-1].problems
    assert problem.line == line
    assert message in problem.message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "gb18030"])
def test_model_with_a_byte_order_mark_is_recognised(load, space, encoding):
    text = "\ufeffMODEL (name shop.totals, dialect duckdb);\nSELECT amount FROM shop.orders"
    assert load({"m.sql": text.encode(encoding)}).ok
    assert ("shop.totals", "amount") in {(edge.target_dataset, edge.target_column) for edge in space.edges()}
