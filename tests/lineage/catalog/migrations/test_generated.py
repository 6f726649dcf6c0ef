"""Seeded random migrations, held against PostgreSQL and against a fresh load."""

import random

import pytest

import provgraph
from tests.support import write

TABLES, VIEWS, COLUMNS = ["t1", "t2", "t3", "t4"], ["v1", "v2", "v3"], ["a", "b", "c", "d"]
START = "CREATE TABLE src (a text, b text, c text);\nINSERT INTO src VALUES ('a', 'b', 'c');\n"


def statement(chance):
    table, other = chance.sample(TABLES, 2)
    view, renamed = chance.sample(VIEWS, 2)
    one, two, three = chance.sample(COLUMNS, 3)
    source = chance.choice(["src", other, other, renamed])
    items = chance.choice(["*", one, f"{one}, {two}", f"{one} AS {three}, {two}"])
    query = f"SELECT {items} FROM {source}" + chance.choice(["", f" WHERE {two} IS DISTINCT FROM 'z'"])
    cascade = chance.choice(["", " CASCADE"])
    body = f"INSERT INTO {table} ({one}) SELECT {two} FROM {source}"
    return chance.choice(
        [
            f"CREATE TABLE {chance.choice(['', 'IF NOT EXISTS '])}{table} ({one} text, {two} text)",
            f"CREATE TABLE {table} AS {query}",
            *[f"CREATE OR REPLACE VIEW {view} AS {query}"] * 3,
            *[body] * 2,
            f"ALTER TABLE {table} ADD {one} text",
            f"ALTER TABLE {table} DROP COLUMN {one}{cascade}",
            f"ALTER TABLE {chance.choice([table, view])} RENAME {one} TO {two}",
            f"ALTER TABLE {table} RENAME TO {other}",
            f"ALTER VIEW {view} RENAME TO {renamed}",
            chance.choice([f"DROP TABLE IF EXISTS {table}{cascade}", f"DROP VIEW {view}{cascade}"]),
            f"CREATE OR REPLACE PROCEDURE p() AS $$ BEGIN {body}; END $$ LANGUAGE plpgsql",
        ]
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_end_state_is_that_of_postgresql(postgres, tmp_path, seed, rounds):
    for round_ in range(rounds):
        compare_with_postgresql(postgres.new_database(), tmp_path / str(round_), random.Random(f"{seed} {round_}"))


def compare_with_postgresql(url, folder, chance):
    psycopg = pytest.importorskip("psycopg")
    with psycopg.connect(url, autocommit=True) as database, provgraph.open(":memory:") as space:
        database.execute(START)
        scripts = [START]
        while len(scripts) < 15:
            if "PROCEDURE" in (text := statement(chance)):  # PostgreSQL does not know what its body reads
                continue
            try:
                with database.transaction():
                    database.execute(text)
                    for (view,) in database.execute("SELECT viewname FROM pg_views WHERE viewname ~ '^v.$'").fetchall():
                        database.execute(f"SELECT FROM {view}")  # which fails if it now reads itself
            except psycopg.Error:
                continue
            scripts += [""] * (chance.random() < 0.3)
            scripts[-1] += text + ";\n"
        report = space.load(write(folder, {f"V{n}__step.sql": text for n, text in enumerate(scripts)}))
        assert [problem for file in report.files for problem in file.problems] == [], scripts

        def listed(columns, table):
            where = "view_schema" if "usage" in table else "table_schema"
            return set(database.execute(f"SELECT {columns} FROM information_schema.{table} WHERE {where} = 'public'"))

        columns = listed("table_name, column_name", "columns")
        found = space.query("SELECT ?name { ?column a pg:Column; rdfs:label ?name }", scope="current")
        assert {tuple(row["name"].split(".")) for row in found} == columns, scripts
        views = {name for (name,) in listed("table_name", "views")}
        edges = [edge for edge in space.edges() if edge.source_column and edge.target_dataset in views]
        read = {(edge.target_dataset, edge.source_dataset, edge.source_column) for edge in edges}
        assert read == listed("view_name, table_name, column_name", "view_column_usage"), scripts
        for table, column in sorted(columns):  # each value is the name of the column of `src` that it came from
            values = database.execute(f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL")
            reached = {node.name for node in space.lineage(f"{table}.{column}").nodes}
            assert {f"src.{value}" for (value,) in values} <= reached, scripts


def state(space):
    edges = {
        (e.source_dataset, e.source_column, e.target_dataset, e.target_column, e.kind, e.job) for e in space.edges()
    }
    problems = {(file.path, one.line, one.message) for file in space.report().files for one in file.problems}
    assert not any("in a cycle" in message for _, _, message in problems)
    return edges, problems


@pytest.mark.parametrize("seed", range(5))
def test_any_history_of_loads_gives_what_a_fresh_load_gives(tmp_path, seed, rounds, monkeypatch):
    for round_ in range(rounds):
        (tmp_path / str(round_)).mkdir()
        monkeypatch.chdir(tmp_path / str(round_))
        compare_with_fresh_load(tmp_path / str(round_), random.Random(f"{seed} {round_}"))


def compare_with_fresh_load(folder, chance):
    def script():
        return "".join(statement(chance) + ";\n" for _ in range(chance.randint(1, 4)))

    files = {
        "db/V0__start.sql": START,
        "job.sql": "INSERT INTO out (a) SELECT a FROM t1 JOIN v1 USING (a, b); CALL p()",
    }
    files |= {f"db/V{n}__step.sql": script() for n in range(2, 16, 2)}
    write(folder, files)
    with provgraph.open(":memory:") as space:
        names = chance.sample(sorted(files), len(files))
        for start in range(0, len(names), 3):
            space.load(names[start : start + 3], dialect="postgres")
        for _ in range(4):
            with provgraph.open(":memory:") as fresh:
                fresh.load(".", dialect="postgres")
                assert state(space) == state(fresh), files
            name = f"db/V{chance.randint(1, 16)}__step.sql"
            if name in files and chance.random() < 0.5:
                del files[name]
                (folder / name).unlink()
            else:
                files[name] = script()
            write(folder, files)
            space.load(".", dialect="postgres")
