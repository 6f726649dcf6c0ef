"""An answer names the unread files that mention its datasets, and no others."""

import json

import pytest

import provgraph
from provgraph.index.compare import index_lines
from provgraph.model.errors import UnknownNameError
from provgraph.records.events import timestamp
from tests.support import quads_of, write

GOOD = "CREATE TABLE s (id int, ssn text); CREATE TABLE u (id int); CREATE TABLE v AS SELECT id FROM u;"
BROKEN = "INSERT INTO t SELECT ssn,, FROM s WHERE (;"
FINE = "INSERT INTO w (id) SELECT id FROM u;"


def unread(space, *names, **options):
    return [space.impact(name, depth=0, **options).unread for name in names]


@pytest.mark.parametrize(
    "text",
    [
        BROKEN,
        "INSERT INTO t SELECT ssn FORM s WHERE id = 1;",
        "INSERT INTO t SELEC ssn FRM s;",
        "INSERT INTO t SELECT a,, FROM x, y AS z, s;",
        'INSERT INTO t SELECT a,, FROM x JOIN public."s" ON (;',
        "INSERT INTO t SELECT a,, FROM (x JOIN y ON x.a = y.a), S;",
        "INSERT INTO t SELECT 'never closed, ssn FROM s WHERE a = 'b';",
        "UPDATE s SET SET ssn = (;",
        "WITH s AS (SELECT * FROM s) INSERT INTO t SELECT a,, FROM s WHERE (",
        "INSERT INTO t SELECT ssn FROM s {% if %}",
        "INSERT INTO t SELECT ssn FROM {{ schema }}.s {% for %}",
        "{% set name = 's' %} INSERT INTO t SELECT ssn FROM {{ name }} {% endif %}",
        "CREATE PROCEDURE p() AS $$ BEGIN EXECUTE 'INSERT INTO t SELECT ssn,, FROM s WHERE ('; END $$ LANGUAGE plpgsql",
        "-- run with -d source=public.s\nINSERT INTO t SELECT a,, FROM ${source} WHERE (;",
        "INSERT INTO t SELECT a,, FROM x JOIN IDENTIFIER(:db || '.s') WHERE (;",
        "INSERT INTO t SELECT a,, FROM STREAM(s) WHERE (;",
        BROKEN.encode("utf-16"),
        BROKEN.encode() + b"\0\1\2",
    ],
)
def test_file_that_failed_is_named(space, load, text):
    load({"good.sql": GOOD, "bad.sql": text})
    assert unread(space, "s.ssn", "u") == [["bad.sql"], []]


@pytest.mark.parametrize(
    "text",
    [
        "INSERT INTO t SELECT s,, a AS s, s.b FROM x s WHERE s IN (;",
        "-- FROM s\nINSERT INTO t /* JOIN s */ SELECT a,, 'select 1 from s ' FROM x WHERE (;",
        "INSERT INTO t WITH s AS (SELECT 1 FROM x) SELECT a,, FROM s WHERE (;",
        "INSERT INTO t (a, s) SELECT EXTRACT(year FROM s),, a IS DISTINCT FROM s FROM x ORDER BY a, s, (;",
        "INSERT INTO t SELECT a,, FROM other.s JOIN s2 USING (s) JOIN my_s ON (;",
        "GRANT SELECT ON TABLE s TO me;\nINSERT INTO t SELECT a,, FROM x WHERE (;",
        "INSERT INTO t SELECT nobody_knows FROM s, x, y;",
    ],
)
def test_name_not_used_as_a_table_is_not_a_mention(space, load, text):
    report = load({"good.sql": GOOD, "bad.sql": text})
    assert not report.ok
    assert unread(space, "s") == [[]]


@pytest.mark.parametrize(
    "text",
    [
        f"{FINE}\n{BROKEN}\n{FINE}",
        f"{FINE} {BROKEN} {FINE}",
        f"{FINE} INSERT INTO t\nSELECT ssn,,\nFROM s WHERE ;  {FINE}",
        f"INSERT INTO t\nSELECT ssn FROM s\nWHERE AND AND;\nGRANT SELECT ON TABLE u TO me;\n{FINE}",
    ],
)
def test_only_the_statement_that_failed_counts(space, load, text):
    report = load({"good.sql": GOOD, "part.sql": text.replace("(;", ";")})
    assert report.files[1].status == "partial"
    assert unread(space, "s", "u", "w") == [["part.sql"], [], []]


def test_name_means_the_dataset_that_fits_best(space, load):
    tables = "".join(f"CREATE TABLE {name} (a int);" for name in ("a.s", "b.s", "s", "a.lone"))
    files = {
        "plain.sql": BROKEN,
        "a.sql": BROKEN.replace(" s ", " db.a.s "),
        "loose.sql": BROKEN.replace(" s ", " lone "),
    }
    load({"good.sql": tables, **files})
    assert unread(space, "a.s", "b.s", "s", "a.lone") == [["a.sql"], [], ["plain.sql"], ["loose.sql"]]


def test_settings_of_the_file_count(space, load):
    load({"good.sql": "CREATE TABLE a.s (x int); CREATE TABLE b.s (x int); CREATE TABLE a.q (x int);"})
    load({"schema.sql": BROKEN}, default_schema="b")
    load({"elsewhere.sql": BROKEN}, namespace="eu")
    load({"variable.sql": BROKEN.replace(" s ", " a.${name} ")}, variables={"name": "q"})
    assert unread(space, "a.s", "b.s", "a.q") == [[], ["schema.sql"], ["variable.sql"]]


def test_query_file_mentions_the_table_that_it_would_fill(space, load):
    load({"good.sql": "INSERT INTO t (a) SELECT a FROM mart.fares;", "mart/fares.sql": "SELECT a,, FROM x WHERE ("})
    assert space.lineage("t.a").unread == ["mart/fares.sql"]


def test_newer_revision_that_failed_is_named_until_it_is_fixed(disk, load):
    load({"good.sql": GOOD, "job.sql": FINE}, disk)
    before = timestamp()
    load({"job.sql": BROKEN}, disk)
    broken = timestamp()
    assert unread(disk, "w", "s", "v") == [["job.sql"], ["job.sql"], []]
    assert "The edges of an earlier revision stand in" in str(disk.lineage("w.id"))
    load({"job.sql": FINE + " "}, disk)
    assert unread(disk, "w", "s") == unread(disk, "w", "s", as_of=before) == [[], []]
    assert unread(disk, "w", "s", "v", as_of=broken) == [["job.sql"], ["job.sql"], []]
    load({"good.sql": GOOD + " ", "new.sql": BROKEN}, disk)
    assert unread(disk, "w", "s", "v", as_of=broken) == [["job.sql"], ["job.sql"], []]
    quads = quads_of(disk)
    disk.rebuild()
    assert quads_of(disk) == quads


def test_file_of_another_space_is_named_with_its_space(disk, load, tmp_path):
    load({"good.sql": GOOD}, disk)
    with provgraph.open(tmp_path / ".provgraph", space="team") as other:
        load({"bad.sql": BROKEN}, other)
    trace = disk.impact("s.ssn", spaces=["team"])
    assert (disk.impact("s.ssn").unread, trace.unread) == ([], ["bad.sql"])
    assert "bad.sql:1 (space team) mentions s" in str(trace)


@pytest.mark.parametrize("format", ["tree", "summary", "csv", "dot", "mermaid", "svg", "html"])
def test_every_format_names_the_file(run, tmp_path, format):
    write(tmp_path, {"good.sql": GOOD, "bad.sql": BROKEN})
    run("load", ".", "--dialect", "postgres")
    ran = run("impact", "s.ssn", "--format", format)
    assert ran.code == 0
    assert "bad.sql" in (ran.err if format == "csv" else ran.out)
    assert "Edges may be missing" not in "".join(run("impact", "u", "--format", format)[1:])


def test_commands_name_unread_files(run, tmp_path):
    write(tmp_path, {"good.sql": GOOD, "bad.sql": "\n" + BROKEN})
    run("load", ".", "--dialect", "postgres")
    said = [
        "Edges may be missing: 1 file could not be read in full. `report` says why.",
        "  bad.sql:2 mentions s, and was not read.",
    ]
    assert run("impact", "s.ssn").out.splitlines()[-3:] == ["No data edges lead downstream.", *said]
    assert run("explain", "s.ssn").out.splitlines()[-2:] == said
    assert run("path", "s.ssn", "v.id").out.splitlines()[1:] == said
    assert run("impact", "s.ssn", "--reports").err.count("bad.sql:2") == 1
    for command in ("impact", "lineage", "explain"):
        assert json.loads(run(command, "s.ssn", "--format", "json").out)["unread"] == ["bad.sql"]


def test_path_names_a_file_that_may_hold_its_middle(space, load):
    steps = {"ab.sql": ("a", "b"), "cd.sql": ("c", "d"), "ef.sql": ("e", "f")}
    load({name: f"CREATE TABLE {to} AS SELECT x FROM {source};" for name, (source, to) in steps.items()})
    load({"bc.sql": "INSERT INTO c SELECT x,, FROM b WHERE ("})
    assert space.path("a.x", "d.x").unread == space.path("d.x", "a.x").unread == ["bc.sql"]
    assert space.path("a.x", "f.x").unread == []


@pytest.mark.parametrize("name", ["t", "T.ssn", "public.t", '"t".ssn'])
def test_unknown_name_that_an_unread_file_mentions(space, load, name):
    load({"good.sql": GOOD, "bad.sql": BROKEN})
    with pytest.raises(UnknownNameError, match=r"(?i)bad.sql:1 mentions (public.)?t, and was not read"):
        space.lineage(name)
    with pytest.raises(UnknownNameError) as error:
        space.lineage("nowhere.ssn")
    assert "bad.sql" not in str(error.value)


def test_dbt_model_that_cannot_be_rendered_is_reported_as_unread(space, tmp_path):
    models = {
        "base": "select 1 as id",
        "apart": "select 2 as id",
        "bad": "select id from {{ ref('base') }} {{ exceptions.raise_compiler_error('no') }}",
    }
    files = {f"p/models/{name}.sql": text for name, text in models.items()}
    write(tmp_path, {"p/dbt_project.yml": "name: p\n", **files})
    space.load("p", dialect="postgres")
    assert unread(space, "base", "bad", "apart") == [["p/models/bad.sql"], ["p/models/bad.sql"], []]
    assert [space.lineage(name).unread for name in ("base", "bad")] == [[], ["p/models/bad.sql"]]


def test_program_is_searched_in_its_strings(space, load):
    code = 'from u import v\ndef go(c):\n    c.execute("""INSERT INTO t\n SELECT ssn,, FROM s WHERE (""")\n'
    load({"good.sql": GOOD, "job.py": code})
    assert unread(space, "s", "u", "v") == [["job.py"], [], []]


def test_index_holds_no_word_of_an_unread_file(space, load):
    secret = "INSERT INTO t SELECT a,,\n\n FROM hidden_table WHERE (\n'hunter2' USING\n IDENTIFIED BY tiger99;"
    load({"good.sql": GOOD, "bad.sql": secret})
    with space._reading() as snapshot:
        index = [row for table, rows in index_lines(snapshot.index) if "unread" in table for row in rows]
    assert len(index) > 2
    assert not any(word in quad for quad in index for word in ("hidden_table", "hunter2", "tiger99"))
    for guess in ("hunter2", "tiger99"):
        with pytest.raises(UnknownNameError) as error:
            space.lineage(guess)
        assert "bad.sql" not in str(error.value)


def test_model_in_another_language_mentions_its_own_table(space, tmp_path):
    model = "def model(dbt, session):\n    return session.range(3)\n"
    write(tmp_path, {"p/dbt_project.yml": "name: p\n", "p/models/made.py": model})
    write(tmp_path, {"p/models/top.sql": "select id from {{ ref('made') }}"})
    space.load("p", dialect="postgres")
    assert space.lineage("top.id").unread == ["p/models/made.py"]
