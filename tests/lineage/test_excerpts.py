"""An edge shows its own part of a long expression that many edges share."""

import random

import pytest

import provgraph
from provgraph.lineage.excerpts import LONG, START, excerpt

COLUMNS = [f"column_{n}" for n in range(24)]
CHANGED = " OR ".join(f"t.{name} <> s.{name}" for name in COLUMNS)


def each(form, separator):
    return separator.join(form.format(f"c{n}") for n in range(200))


def merge(source="s", condition=CHANGED):
    columns = ", ".join(f"{name} int" for name in COLUMNS)
    return (
        f"CREATE TABLE t (id int, {columns}); CREATE TABLE s (id int, {columns});"
        f"MERGE INTO t USING {source} ON t.id = s.id WHEN MATCHED AND ({condition})"
        f" THEN UPDATE SET {', '.join(f'{name} = s.{name}' for name in COLUMNS)}"
    )


@pytest.fixture
def loaded(tmp_path):
    with provgraph.open(":memory:") as space:

        def load(text):
            (tmp_path / "job.sql").write_text(text)
            space.load(tmp_path, dialect="postgres")
            return space

        yield load


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            each("COALESCE(t.{0}, '') <> COALESCE(s.{0}, '')", " OR "),
            "… OR COALESCE(t.c7, '') <> COALESCE(s.c7, '') OR …",
        ),
        (f"NOT ({each('t.{0} = s.{0}', ' AND ')})", "NOT (… AND t.c7 = s.c7 AND …)"),
        (f"MD5({each('CAST({} AS TEXT)', ' || ')})", "MD5(… || CAST(c7 AS TEXT) || …)"),
        (f"CASE {each('WHEN {} > 0 THEN 1', ' ')} END", "CASE…WHEN c7 > 0 THEN 1 …END"),
        (each("[{0}] != [Old {0}]", " || "), "… || [c7] != [Old c7] || …"),
        (each("{} = 'c7, or (c7'", " OR "), "… OR c7 = 'c7, or (c7' OR …"),
        (each('"{}"', " + ").upper(), '… + "C7" + …'),
    ],
    ids=["or", "and", "hash", "case", "ssis", "strings", "quoted"],
)
def test_excerpt_is_the_operand_that_names_the_source(text, shown):
    assert excerpt(text, [("t", "c7") if "t.c7" in text else ("c7",)]) == shown


def test_excerpt_of_a_text_without_the_name_is_its_start():
    text = each("{} > 0", " OR ")
    assert excerpt(text, [("other",)]) == START + text[:160] + "…"


def test_excerpt_of_any_text_is_short_and_made_of_its_pieces_in_order():
    generator = random.Random(1)
    pieces = ["(", ")", " OR ", ", ", "'", "x", " y ", " CASE ", " END ", " WHEN ", "[", "]", "z" * 90, " "]
    for _ in range(200):
        text = "".join(generator.choices(pieces, [generator.random() for _ in pieces], k=400))
        shown, position = excerpt(text, [("y",)]).removeprefix(START), 0
        assert len(shown) <= LONG
        for part in shown.split("…"):
            position = text.index(part, position) + len(part)


def test_edges_show_their_operand_and_explain_shows_the_condition(loaded):
    space = loaded(merge())
    for edges in (space.edges(), space.lineage("t.column_3", control="complete").edges):
        shown = {edge.expression for edge in edges if edge.source_column == "column_7" and edge.kind != "data"}
        assert shown == {"(… OR t.column_7 <> s.column_7 OR …)"}
    assert CHANGED in repr(space.explain("t.column_3").processes)


def test_renamed_source_is_found_under_its_alias(loaded):
    renamed = ", ".join(f"raw_{name} AS {name}" for name in COLUMNS)
    edges = loaded(merge(f"(SELECT id, {renamed} FROM raw) AS s")).edges()
    shown = {edge.expression for edge in edges if edge.source_column == "raw_column_7" and edge.kind != "data"}
    assert shown == {"(… OR t.column_7 <> s.column_7 OR …)"}


TESTS = " OR ".join(f"s.{name} > 0" for name in COLUMNS) + " OR s.filler_of_some_length > 0" * 3
SHIFTED = [(before, after) for before, after in zip(["other", *COLUMNS], COLUMNS, strict=False)]
SHIFTED += [("filler_of_some_length",) * 2]


@pytest.mark.parametrize(
    ("query", "source", "shown"),
    [
        (f"1 AS k FROM (SELECT {', '.join(f'{a} AS {b}' for a, b in SHIFTED)} FROM raw) s WHERE {TESTS}", "raw", None),
        (f"1 AS k FROM (SELECT {', '.join(f'-{a} AS {b}' for a, b in SHIFTED)} FROM raw) s WHERE {TESTS}", "raw", None),
        (
            f"s.column_8 FROM (SELECT {', '.join(f'{a} AS {b}' for a, b in SHIFTED)} FROM raw) s WHERE {TESTS}",
            "raw",
            "… OR s.column_8 > 0 OR …",
        ),
        (f"1 AS k FROM a s, b t WHERE {TESTS} OR {TESTS.replace('s.', 't.')}", "b", None),
        (f"1 AS k FROM s, t WHERE {TESTS} OR {TESTS.replace('s.', 't.')}", "t", "… OR t.column_7 > 0 OR …"),
        (f"1 AS k FROM a s, b t WHERE {CHANGED}", "b", "… OR t.column_7 <> s.column_7 OR …"),
        (f"1 AS k FROM s WHERE column_7(s.column_1) OR {TESTS}", "s", "… OR s.column_7 > 0 OR …"),
    ],
    ids=["renamed", "computed", "copied", "aliased tables", "named tables", "one operand", "function"],
)
def test_no_edge_shows_the_operand_of_a_namesake(loaded, query, source, shown):
    edges = loaded(f"CREATE TABLE o AS SELECT {query}").edges()
    edges = [edge for edge in edges if (edge.source_dataset, edge.source_column) == (source, "column_7")]
    (expression,) = {edge.expression for edge in edges if edge.kind != "data"}
    assert expression == shown if shown else expression.startswith(START)


def test_long_expression_of_few_edges_is_shown_whole(loaded):
    text = f"CASE {' '.join(f'WHEN code = {n} THEN {n}' for n in range(60))} END"
    edges = loaded(f"CREATE TABLE o AS SELECT {text} AS label FROM s").edges()
    assert {edge.expression for edge in edges if edge.target_column} == {text}


def test_diff_sees_a_change_that_no_excerpt_shows(loaded, tmp_path):
    space = loaded(merge(condition=f"{CHANGED} OR 1 = 2"))
    (tmp_path / "job.sql").write_text(merge(condition=f"{CHANGED} OR 1 = 1"))
    assert "OR 1 = 1" in repr(space.diff_folder(tmp_path))
