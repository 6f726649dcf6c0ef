"""A reload parses only the statements that an edit reaches, and gives what a first load gives."""

import json
import pickle
import random
import re
import sqlite3
import zlib
from base64 import b64decode
from contextlib import closing
from datetime import UTC, datetime

import pytest

import provgraph
from provgraph.ingest import commit
from provgraph.ingest.read_file import Input, read_input
from provgraph.lineage.catalog.space_catalog import SpaceCatalog
from provgraph.model.lineage import Settings
from provgraph.readers import plain_values
from provgraph.readers.registry import Source
from provgraph.readers.sql import tables
from provgraph.readers.sql.routines import dispatch, dropped_tables, interpreter
from provgraph.readers.statement_results import StatementResults
from provgraph.records import events
from tests.support import arrows, shared

TABLE = "CREATE TABLE t (id int, a int, b int);\n"
VIEWS = "".join(f"CREATE VIEW v{n} AS\nSELECT id, a + {n} AS x\nFROM t WHERE b > 0;\n" for n in range(25))
DUMP = TABLE + VIEWS + "CREATE VIEW star AS SELECT * FROM v3;\nCREATE VIEW above AS SELECT id FROM star;\n"


@pytest.fixture
def parsed(monkeypatch):
    """The first words of each statement that is parsed."""
    texts, parse = [], interpreter.parse

    def counted(piece, rules):
        texts.append(" ".join(piece.text.split()[:3]))
        return parse(piece, rules)

    monkeypatch.setattr(interpreter, "parse", counted)
    return texts


def kept_bytes(tmp_path):
    with closing(sqlite3.connect(tmp_path / ".provgraph" / "store.sqlite")) as log:
        rows = log.execute("SELECT value FROM settings WHERE name LIKE '%/statements/%'").fetchall()
    return b"".join(zlib.decompress(b64decode(value)) for (value,) in rows)


def test_only_the_edited_statement_is_parsed_after_reopening(space, load, tmp_path, parsed):
    with provgraph.open(tmp_path / "store") as first:
        load(DUMP, into=first)
    edited = DUMP.replace("a + 7 AS", "a +\nb AS")
    parsed.clear()
    with provgraph.open(tmp_path / "store") as again:
        load(edited, into=again)
        assert parsed == ["CREATE VIEW v7"]
        load(edited)
        assert again.edges() == space.edges()
        assert again.explain("v20.x") == space.explain("v20.x")
        assert again.verify().ok


def test_statement_whose_inputs_changed_is_parsed_again(space, load, parsed):
    load(DUMP)
    parsed.clear()
    load(DUMP.replace("a + 3 AS x", "a + 3 AS y"))
    assert parsed == ["CREATE VIEW v3", "CREATE VIEW star", "CREATE VIEW above"]
    assert any("star.y" in arrow for arrow in arrows(space.edges()))


def test_dump_that_drops_before_it_creates_is_not_parsed_ahead(load, parsed, monkeypatch):
    dump = re.sub(r"CREATE VIEW (\w+)", r"DROP VIEW IF EXISTS \1;\n\g<0>", DUMP)
    load(dump)
    monkeypatch.setattr(dropped_tables, "parse", interpreter.parse)
    parsed.clear()
    load(dump.replace("a + 7 AS", "a + b AS"))
    assert parsed == ["CREATE VIEW v7"]


def test_change_in_another_file_reaches_only_its_readers(space, load, parsed):
    views = VIEWS + "CREATE VIEW star AS SELECT * FROM u;"
    load({"tables.sql": TABLE + "CREATE TABLE u (p int);", "views.sql": views})
    parsed.clear()
    load({"tables.sql": TABLE + "CREATE TABLE u (p int, q int);"})
    assert parsed == ["CREATE TABLE t", "CREATE TABLE u", "CREATE VIEW star"]
    assert any("star.q" in arrow for arrow in arrows(space.edges()))


def test_quads_of_unchanged_processes_are_not_written_again(disk, load, monkeypatch):
    monkeypatch.setattr(commit, "_HELD_FROM", 1)
    load(DUMP, into=disk)
    written, write = [], events.write_quads
    with monkeypatch.context() as patch:
        patch.setattr(events, "write_quads", lambda *given: written.append(write(*given)) or written[-1])
        load(DUMP.replace("a + 7 AS", "a + b AS"), into=disk)
    assert "".join(written).count("#Process>") == 1
    assert disk.verify().ok
    disk.prune(before=datetime.now(UTC))
    load(DUMP.replace("a + 20 AS", "\nb AS"), into=disk)
    assert disk.verify().ok


def test_diff_parses_only_the_edited_statement(disk, load, tmp_path, parsed):
    load({"sql/dump.sql": DUMP}, into=disk)
    parsed.clear()
    (tmp_path / "sql" / "dump.sql").write_text(DUMP.replace("a + 7 AS", "a + b AS"))
    assert disk.diff_folder("sql").changes
    assert parsed == ["CREATE VIEW v7"]


def test_results_come_back_from_workers(load, parsed):
    load({"dump.sql": DUMP, "other.sql": "SELECT 1"}, workers=2)
    parsed.clear()
    load({"dump.sql": "\n" + DUMP})
    assert parsed == []


def test_unknown_state_turns_reuse_off(load, parsed, monkeypatch):
    load(DUMP)
    start = tables.Tables.__init__
    monkeypatch.setattr(tables.Tables, "__init__", lambda self, *given: start(self, *given) or setattr(self, "new", 1))
    parsed.clear()
    load("\n" + DUMP)
    assert len(parsed) == DUMP.count(";")


@pytest.mark.parametrize("use", [list, reversed, lambda held: held | {}, lambda held: held.copy()])
def test_use_of_state_that_cannot_be_repeated_works_and_is_not_reused(use, monkeypatch):
    place = tables.Tables.place
    monkeypatch.setattr(tables.Tables, "place", lambda *given: (use(given[0].permanent), place(*given))[1])
    outcome = read(DUMP, "postgres")
    assert (outcome.reading.status, outcome.results) == ("success", b"")


def test_nothing_masked_or_hidden_is_kept(disk, load, tmp_path):
    secret = "INSERT INTO users (id, password) SELECT id, 'hunter2-planted' FROM t;"
    load(DUMP + secret, into=disk, variables={"unused": "planted-too"})
    assert b"a + 24" in kept_bytes(tmp_path)
    assert b"planted" not in kept_bytes(tmp_path)
    load(DUMP + "CREATE VIEW w AS SELECT id FROM t WHERE a = '${key}';", into=disk, variables={"key": "planted"})
    assert kept_bytes(tmp_path) == b""


def test_edit_and_pruning_erase_results(disk, load, tmp_path):
    load(DUMP + "CREATE VIEW w AS SELECT id FROM t WHERE a = 'planted';", into=disk)
    assert b"planted" in kept_bytes(tmp_path)
    load(DUMP, into=disk)
    assert b"planted" not in kept_bytes(tmp_path)
    disk.prune(job="script.sql", force=True)
    assert kept_bytes(tmp_path) == b""


def test_results_in_a_backup_are_not_restored(disk, load, tmp_path, parsed):
    load(DUMP, into=disk)
    (setting,) = disk._store.log().settings("load/1/statements/").items()
    disk.backup(tmp_path / "copy")
    with closing(sqlite3.connect(tmp_path / "copy")) as copy, copy:
        copy.execute("INSERT INTO settings VALUES (?, ?)", setting)
    with provgraph.open(tmp_path / "restored") as restored:
        restored.restore(tmp_path / "copy")
        parsed.clear()
        load("\n" + DUMP, into=restored)
    assert len(parsed) == DUMP.count(";")


def read(text, dialect, earlier=b"", others=None):
    source = Source("dump.sql", text.encode(), Settings(dialect=dialect), results=StatementResults(earlier))
    return read_input(Input("sql", source), SpaceCatalog(others or {}))


def test_damaged_results_and_those_with_code_are_ignored(capsys):
    class Prints:
        def __reduce__(self):
            return print, ("called",)

    first = read(DUMP, "postgres")
    for earlier in (first.results[:-9], b"nonsense", zlib.compress(pickle.dumps(Prints()))):
        assert read(DUMP, "postgres", earlier).reading == first.reading
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("kinds", "rows"),
    [
        (["builtins:print"], [[0, -1]]),
        (["provgraph.storage.log:Log"], [[0, -1]]),
        (["provgraph.not_imported:Name"], [[0, -1]]),
        (["provgraph.model.names:Column"], [[0, -1]]),
        (["builtins:tuple"], [[0, -1], *([0, n] for n in range(100))]),
        (["builtins:tuple"], [[0, -1], *([0, *[n] * 10] for n in range(10))]),
        (["builtins:tuple"], [[0, 9]]),
        (["builtins:tuple"], [[0, *[-1] * 1000]]),
    ],
    ids=["function", "class", "module", "other fields", "deep", "vast when unfolded", "no such part", "long"],
)
def test_kept_bytes_build_only_plain_values_of_a_bounded_size(kinds, rows, monkeypatch):
    monkeypatch.setattr(plain_values, "_MAX_BYTES", 2000)
    with pytest.raises(ValueError, match=r"not a plain value|damaged|other fields|too large"):
        plain_values.unpacked_value(zlib.compress(json.dumps([kinds, ["text"], rows]).encode()))


def test_kept_bytes_cannot_change_a_class():
    sets_attribute = b"cprovgraph.model.names\nColumn\n(N}Vplanted\nI1\nstb."
    read(DUMP, "postgres", zlib.compress(sets_attribute))
    assert not hasattr(provgraph.model.names.Column, "planted")


def assert_same_as_afresh(text, dialect, earlier, monkeypatch, others=None):
    """Read a text with earlier results, compare that with reading it without any reuse, and return the new results."""
    outcome = read(text, dialect, earlier, others)
    with monkeypatch.context() as patch:
        patch.setattr(dispatch, "REUSED_FROM", 10**9)
        patch.setattr(interpreter, "parse", PARSE)
        fresh = read(text, dialect, others=others)
    assert outcome.reading == fresh.reading, text
    assert list(outcome.shapes.items()) == list(fresh.shapes.items()), text
    return outcome.results


PARSE = interpreter.parse
FORMS = [
    *["CREATE VIEW {t} AS\nSELECT {c},\n{d} + 1 AS {e} FROM {u}\nWHERE {c} > 0"] * 3,
    *["CREATE TABLE {t} ({c} int, k int)", "CREATE VIEW {t} AS SELECT * FROM {u}"] * 2,
    "CREATE TABLE {t} AS SELECT {c}, x.{d} AS z FROM {u} x\nJOIN {v} y ON x.k = y.k",
    "INSERT INTO {t} SELECT * FROM {u}",
    "INSERT INTO {t} ({c}) SELECT f({d}) FROM {u}",
    "INSERT INTO {t} ({c}) VALUES (1)",
    "UPDATE {t} SET {c} = 1 WHERE\n{d} IN (SELECT {e} FROM {u})",
    "DELETE FROM {t} WHERE {c} = 1",
    "ALTER TABLE {t} ADD {c} int",
    "ALTER TABLE {t} DROP COLUMN {c}",
    "ALTER TABLE {t} RENAME TO {u}",
    "DROP TABLE {t}",
    "SELECT {c} FROM {t}",
    "CREATE VIEW {t} AS SELECT FROM WHERE",
]
OWN_FORMS = {
    "postgres": [
        "SET search_path = s, public",
        "SET search_path = public",
        "CREATE TEMP TABLE {t} AS SELECT {c} FROM {u}",
        "ALTER TABLE {t} ADD PRIMARY KEY ({c})",
        "INSERT INTO {t} ({c}) SELECT {d} FROM {u} ON CONFLICT DO NOTHING",
        "CREATE FUNCTION f(p int) RETURNS int LANGUAGE sql AS $$ SELECT max({c}) + p FROM {t} $$",
        "DO $$ BEGIN EXECUTE 'INSERT INTO {t} SELECT * FROM {u}'; END $$",
    ],
    "mysql": ["USE s", "SELECT {c} INTO @v FROM {t}", "SET @v = 1", "INSERT INTO {t} ({c}) SELECT @v FROM {u}"],
    "bigquery": [
        "CREATE TABLE {t} ({c} STRUCT<{d} INT64>, k INT64)",
        "CREATE VIEW {t} AS SELECT {c}.* FROM {u}",
        "CREATE TEMP FUNCTION f(p INT64) AS ((SELECT max({c}) FROM {t}))",
    ],
    "snowflake": ["USE SCHEMA s", "CREATE STAGE st URL = 's3://lake/{c}'", "COPY INTO {t} FROM @st", "SET v = 1"],
    "oracle": ["CREATE SYNONYM {t} FOR {u}", "CREATE GLOBAL TEMPORARY TABLE {t} ({c} int)"],
}


@pytest.mark.parametrize("dialect", OWN_FORMS)
def test_reload_after_random_edits_equals_a_first_load(dialect, rounds, monkeypatch, parsed):
    chance = random.Random(dialect)

    def statement():
        names = {slot: chance.choice(("t1", "T1", "t2", "t3", "t4", "t5", "t6", "s.t1", "other")) for slot in "tuv"}
        columns = {slot: chance.choice("abk") for slot in "cde"}
        return chance.choice(FORMS + OWN_FORMS[dialect]).format(**names, **columns) + ";" + "\n" * chance.randrange(3)

    total = 0
    for _ in range(2 * rounds):
        script, earlier = [statement() for _ in range(25)], b""
        for _ in range(6):
            other = read(f"CREATE TABLE other ({chance.choice('aaab')} int, k int)", dialect).reading.definitions
            parsed.clear()
            earlier = assert_same_as_afresh("".join(script), dialect, earlier, monkeypatch, {"other.sql": other})
            total += len(script) - len(parsed)
            at = chance.randrange(len(script))
            script[at : at + chance.randrange(2)] = [statement() for _ in range(chance.randrange(1, 3))]
            del script[chance.randrange(len(script))]
    assert total > 0  # or nothing was reused


@pytest.mark.parametrize(
    ("path", "dialect"),
    [
        ("procedures/plpgsql/sakila/postgres-sakila-schema.sql", "postgres"),
        ("procedures/plsql/hr/ddl/hr_create.sql", "oracle"),
        ("mimic/ddl/create.sql", "postgres"),
    ],
)
def test_reload_of_an_edited_real_dump_equals_a_first_load(path, dialect, rounds, monkeypatch):
    chance, lines = random.Random(path), shared(f"corpus/sql/{path}").read_text().split("\n")
    earlier = read("\n".join(lines), dialect).results
    assert earlier
    for _ in range(2 * rounds):
        columns = [at for at, line in enumerate(lines) if line.startswith(" ") and "," in line]
        del lines[chance.choice(columns)]
        earlier = assert_same_as_afresh("\n".join(lines), dialect, earlier, monkeypatch)
