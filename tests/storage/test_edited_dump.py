"""What makes an edit of a long file cheap works with a shared log and remote graphs too."""

from provgraph.index import processes
from provgraph.ingest import commit
from provgraph.readers.sql.routines import interpreter

VIEWS = "".join(f"CREATE VIEW v{n} AS SELECT c FROM t WHERE k > {n};\n" for n in range(20))
DUMP = f"CREATE TABLE t (k int, c int);\n{VIEWS}"


def test_edit_parses_one_statement_and_leaves_a_sound_store(setups, load, monkeypatch):
    monkeypatch.setattr(processes, "LARGE_FROM", 1)
    monkeypatch.setattr(commit, "_HELD_FROM", 1)
    setup = setups("postgres+oxigraph")
    load(DUMP, into=setup.open())
    parsed, parse, space = [], interpreter.parse, setup.open()
    monkeypatch.setattr(interpreter, "parse", lambda *given: parsed.append(given) or parse(*given))
    load(DUMP.replace("k > 18", "\nk < 0"), into=space)
    assert len(parsed) == 1
    (process,) = space.explain("v19").processes
    assert (process.line, process.steps[-1].expression) == (22, "k > 19")
    assert space.verify().ok
