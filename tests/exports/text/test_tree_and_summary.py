"""The tree's folding, and the summary."""

import random

import pytest

from tests.lineage.readings import doubtful, stating, store, tangle


@pytest.fixture
def mixed(space):
    store(space, "top.sql", stating("m.a -> t.v", "n.b -> t.v"))
    store(space, "star.sql", stating("wide -> m opaque"))
    store(space, "wide.sql", stating(*(f"raw.c{number} -> wide.c{number}" for number in range(40)), "raw -> wide"))
    store(space, "exact.sql", stating("s.b -> n.b assumed"))
    return space


def test_exact_paths_come_first_then_one_line_for_each_dataset(mixed):
    assert str(mixed.lineage("t.v")).splitlines()[:9] == [
        "t.v",
        "├── m.a  <continues at dataset level>  (top.sql:1)",
        "└── n.b  (top.sql:1)",
        "    └── s.b  (exact.sql:1, assumed)",
        "",
        "At dataset level:",
        "m",
        "└── wide  <dataset level>  40 columns  (star.sql:1)",
        "    └── raw  <dataset level>  40 columns  (wide.sql:1)",
    ]


def test_dataset_level_edges_from_the_origin_are_shown_under_it(mixed):
    assert str(mixed.lineage("m.a", depth=1)).split("\n\n")[0].splitlines() == [
        "m.a",
        "└── wide  <dataset level, cut by depth>  40 columns  (star.sql:1)",
    ]


def test_a_summary_has_the_ends_first(mixed):
    assert mixed.lineage("t.v").render("summary").splitlines()[:8] == [
        "Lineage of t.v",
        "",
        "Original sources: 1 column in 1 dataset",
        "  s  b  <assumed>",
        "",
        "On the way: 2 columns in 2 datasets",
        "  m  a",
        "  n  b",
    ]


def test_a_summary_of_a_wide_trace_fits_a_screen(space, load):
    load(";".join(f"CREATE TABLE mart{n % 3}.t{n} AS SELECT x FROM raw.s" for n in range(90)))
    lines = space.impact("s.x").render("summary").splitlines()
    assert lines[2] == "Final consumers: 90 columns in 90 datasets"
    assert lines[3].startswith("  mart0.* (30 datasets)  t0, t12, ")
    assert len(lines) < 20


@pytest.mark.parametrize("seed", range(5))
def test_the_tree_leaves_out_no_dataset_and_no_exact_column(space, seed):
    chance = random.Random(seed)
    for job in range(4):
        store(space, f"{job}.sql", (doubtful if job % 2 else tangle)(chance, tables=8))
    for one in chance.sample(space.search(""), 8):
        for trace in (way(one.id, mode) for way in (space.lineage, space.impact) for mode in ("none", "complete")):
            lines = str(trace).split("\n\nUpstream")[0].split("\n\nDownstream")[0].splitlines()
            for node in trace.nodes:
                if node.dataset_level:
                    assert sum(f" {node.dataset}  <dataset level" in line for line in lines) == 1
                elif node.column:
                    assert any(node.name in line or (node.column in line.partition("edges: ")[2]) for line in lines)
            assert trace.render("summary").startswith(("Lineage of", "Impact of"))
