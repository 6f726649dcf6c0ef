"""Damaged scripts may give any report, but never a crash, and never an error that is the reader's own."""

import random
import re
from pathlib import Path

import pytest

from provgraph.readers.sql.dialects import rules_for
from provgraph.readers.sql.lexer import SqlText
from provgraph.readers.sql.routines.blocks import ScriptStep
from provgraph.readers.sql.routines.grammars import steps_of
from tests.readers.sql.routines.reading import read

CASES = Path(__file__).parents[1] / "cases/routines"
SCRIPTS = [
    re.sub(r"^(?:--> |status:|dialect:).*\n", "", block.partition("\n")[2], flags=re.MULTILINE)
    for path in sorted(CASES.glob("*.txt"))
    for block in re.split(r"^== ", path.read_text(), flags=re.MULTILINE)[1:]
]
WORDS = sorted({word for script in SCRIPTS for word in re.findall(r"\w+|\W", script)} | {"/*", "$a$", "\0", "q'["})
DIALECTS = ["tsql", "oracle", "postgres", "mysql", "snowflake", "bigquery", "hive", "teradata", "sqlite", "ansi"]


def damaged(chance):
    words = re.findall(r"\w+|\W", chance.choice(SCRIPTS))
    for _ in range(chance.randint(1, 6)):
        at = chance.randrange(len(words) + 1)
        words[at : at + chance.choice((0, 1, 1, 5, 1000))] = chance.choices(WORDS, k=chance.randint(0, 2))
    return "".join(words)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_text_crashes_the_block_grammars(dialect, rounds):
    chance = random.Random(dialect)
    for _ in range(250 * rounds):
        assert all(isinstance(step, ScriptStep) for step in steps_of(SqlText(damaged(chance), rules_for(dialect))))


@pytest.mark.parametrize("dialect", DIALECTS[:5])
def test_every_problem_of_a_damaged_script_points_into_it(dialect, rounds):
    chance = random.Random(dialect)
    for _ in range(60 * rounds):
        text = damaged(chance)
        reading = read(text, dialect)
        assert all(1 <= one.line <= text.count("\n") + 1 for one in (*reading.problems, *reading.processes)), text
        assert (reading.status == "success") == (not reading.problems), text
