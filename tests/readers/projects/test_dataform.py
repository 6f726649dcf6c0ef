import pytest

from tests.readers.projects.scripts.test_queries import data
from tests.support import arrows, write

SETTINGS = "defaultProject: p\ndefaultDataset: mart\nvars: {source: raw}\n"
RIDES = 'config { type: "declaration", schema: dataform.projectConfig.vars.source, name: "rides" }'


@pytest.fixture
def project(space, tmp_path):
    def project(files, **options):
        files = {name if "/" in name else f"definitions/{name}": text for name, text in files.items()}
        defaults = {"workflow_settings.yaml": SETTINGS, "definitions/sources/declared.sqlx": RIDES}
        report = space.load(write(tmp_path / "p", defaults | files), **options)
        return {file.path.rpartition("/")[2]: file for file in report.files}

    return project


def test_refs_join_actions_whatever_their_schemas(project, space):
    files = project(
        {
            "a.sqlx": 'config { type: "view" }\nSELECT * FROM ${ref("fares")} -- ${not_code}',
            "z.sqlx": """config { type: "table", schema: "stg", name: "fares", tags: ["daily"], // a } in a comment
                description: "Fares", columns: {fare: "In euros"}, assertions: {nonNull: ["fare"]} }
                SELECT cents / 100 AS fare FROM ${ref({schema: "raw", name: "rides"})} WHERE note != '{'""",
        }
    )
    assert {file.status for file in files.values()} == {"success", "skipped"}
    assert data(space) == {"p.raw.rides.cents p.stg.fares.fare", "p.stg.fares.fare p.mart.a.fare"}
    assert all(text in repr(space.describe("stg.fares")) for text in ("Fares", "daily"))
    assert "In euros" in repr(space.describe("fares.fare"))
    assert "fares nonNull" in repr(space.impact("fares.fare").references)


def test_an_incremental_table_has_the_edges_of_both_runs(project, space):
    sqlx = """config { type: "incremental", uniqueKey: ["id"] }
    SELECT id, day FROM ${ref("rides")}
    ${when(incremental(), `WHERE day > (SELECT MAX(day) FROM ${self()})`)}
    post_operations { INSERT INTO log.runs (last) SELECT MAX(id) FROM ${self()} }"""
    assert project({"t.sqlx": sqlx})["t.sqlx"].status == "success"
    assert arrows(space.edges()) == {
        "p.raw.rides.id -> p.mart.t.id data",
        "p.raw.rides.day -> p.mart.t.day data",
        "p.raw.rides.id -> p.mart.t row-control",
        "p.raw.rides.day -> p.mart.t row-control",
        "p.mart.t.day -> p.mart.t row-control",
        "p.mart.t.id -> log.runs.last data",
    }


def test_includes_js_blocks_scripts_and_variables_are_run(project, space):
    files = {
        "includes/money.js": "module.exports = {eur: c => `${c} / 100 AS ${c}_eur`}",
        "t.sqlx": 'config {type: "table"}\njs { const cs = ["a", "b"] }\n'
        'SELECT ${cs.map(money.eur)} FROM ${ref("rides")}',
        "more.js": '["x", "y"].forEach(n =>\n'
        'publish(n).type("view").query(ctx => `SELECT a_eur FROM ${ctx.ref("t")}`))',
    }
    project(files, variables={"source": "lake"})
    assert data(space) == {
        "p.lake.rides.a p.mart.t.a_eur",
        "p.lake.rides.b p.mart.t.b_eur",
        "p.mart.t.a_eur p.mart.x.a_eur",
        "p.mart.t.a_eur p.mart.y.a_eur",
    }
    assert {edge.line for edge in space.edges() if edge.target_dataset == "p.mart.x"} == {2}


def test_operations_run_as_written_and_assertions_move_no_data(project, space):
    files = {
        "o.sqlx": "config {hasOutput: true}\nCREATE TABLE ${self()} (a INT64)\n---\n"
        'INSERT ${self()} SELECT id FROM ${ref("rides")}',
        "positive.sqlx": 'config {type: "assertion"}\nSELECT * FROM ${ref("o")} WHERE a < 0',
        "off.sqlx": 'config {type: "table", disabled: true}\nSELECT a FROM ${ref("o")}',
    }
    project(files)
    assert arrows(space.edges()) == {"p.raw.rides.id -> p.mart.o.a data"}
    assert "positive" in repr(space.impact("o.a").references)


def test_older_settings_give_the_warehouse_and_a_suffix(space, tmp_path):
    files = {
        "dataform.json": '{"warehouse": "postgres", "defaultSchema": "mart", "schemaSuffix": "dev"}',
        "definitions/t.sqlx": 'config {type: "table"} SELECT a::int AS a FROM s',
        "definitions/v.sqlx": 'config {type: "view"} SELECT a FROM ${ref("mart", "t")}',
    }
    assert space.load(write(tmp_path / "p", files)).ok
    assert data(space) == {"s.a mart_dev.t.a", "mart_dev.t.a mart_dev.v.a"}


def test_a_ref_is_resolved_when_its_file_comes_later(project, space, tmp_path):
    files = project({"v.sqlx": 'config {type: "view"}\nSELECT a\nFROM ${ref("late")}'})
    (problem,) = files["v.sqlx"].problems
    assert (problem.line, problem.status) == (3, "missing-metadata")
    write(tmp_path / "p/definitions", {"late.sqlx": 'config {type: "declaration", schema: "x"}'})
    space.load("p/definitions/late.sqlx")
    assert data(space) == {"p.x.late.a p.mart.v.a"}


def test_failed_expression_leaves_the_rest_of_the_file_traced(project, space):
    files = project({"v.sqlx": 'config {type: "view"}\nSELECT a,\n${missing.f()} AS b FROM ${ref("rides")}'})
    assert [(one.line, "missing is not defined" in one.message) for one in files["v.sqlx"].problems] == [(3, True)]
    assert data(space) == {"p.raw.rides.a p.mart.v.a"}


@pytest.mark.parametrize(
    ("sqlx", "message"),
    [
        ('config {type: "view"\nSELECT 1', "not closed"),
        ('config {type: "view" name: "v"} SELECT 1', "its config failed: SyntaxError"),
        ('config {type: "tabel"} SELECT 1', 'the type "tabel"'),
        ('SELECT ${"x".repeat(2 ** 29)}', "more than 128 MB"),
        ('SELECT ${require("fs").readFileSync("notes.txt")} AS a FROM s', "the module fs is not among"),
    ],
)
def test_a_bad_file_fails_alone(project, sqlx, message):
    files = project({"bad.sqlx": sqlx})
    assert message in files["bad.sqlx"].problems[0].message
    assert files["declared.sqlx"].status == "success"
