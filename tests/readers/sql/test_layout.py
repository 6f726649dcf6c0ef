"""Line breaks, comments and the case of keywords never change a statement's edges. `--faults 50` runs this long."""

import json
import random
import re

import pytest

from provgraph.readers.sql.dialects import rules_for
from provgraph.readers.sql.lexer import SqlText
from provgraph.readers.sql.routines import blocks
from provgraph.readers.sql.routines.grammars import steps_of
from provgraph.readers.sql.routines.syntax.tokens import Tokens
from tests.readers.sql.routines.reading import read
from tests.readers.sql.test_cases import cases
from tests.readers.sql.test_corpus import FOLDERS, scripts
from tests.support import shared

KEYWORDS = re.compile(
    "select|from|where|insert|into|update|set|delete|merge|using|when|then|else|end|case|with|as|on|join|left|inner"
    "|group|by|order|having|union|all|create|table|view|alter|drop|and|or|not|null|in|values|begin|declare|if|over"
    "|partition|distinct|except|replace|to|rename|procedure|function|returns|return|call|while|do|for|unnest"
)
# What ends with its line: clients' commands, batch separators, labels, and comments that tools or servers read.
LINE_COMMANDS = {
    "oracle": r"[/@!]|(?:rem|remark|pro|prompt|spool|show|def|define|undefine|col|column|conn|connect|whenever"
    r"|exit|quit|pause|accept|var|variable|print|host|start|clear|timing|desc|describe|disconnect|exec|execute)\b"
    r"|set \w+ [^=]*$",
    "tsql": r"go\b|:\w|!!|\w+:",
    "mysql": r"delimiter\b|source\b|.*/\*!",
    "hive": r"!|(?:set|add|dfs|source)\b|-- (?:command|magic|databricks)",
    "snowflake": "!",
    "postgres": "#",
    **dict.fromkeys(("teradata", "sqlite", "duckdb"), r"\.[a-z]"),
    "ansi": r"/|delimiter\b",
}
ANY_FAMILY = r".*\\[a-z]|(?:--|#)[ -]*(?:\+goose|\+migrate|migrate:|!|//)|copy\b.*\bstdin(?s:.*?)(?:^\\\.|\Z)"
COMMENTS = [" /* select a, 'b from c; */ ", " -- it's (not; from x\n", "\n/* one\ninsert into t\n*/\n", "/**/"]
STYLES = {
    "one line": [" "],
    "a word a line": ["\n"],
    "comments": COMMENTS,
    "mixed": [" ", " ", " ", "\n", "\n\n    ", "\r\n\t", *COMMENTS],
}


def relaid(text, dialect, style, chance):
    """The same words with other space and comments between them, and in another case."""
    rules = rules_for(dialect)
    commands = rf"^[ \t]*(?:{LINE_COMMANDS.get(rules.family, '(?!)')}|{ANY_FAMILY}).*"
    fixed = {
        at for found in re.finditer(commands, text, re.I | re.M) for at in range(found.start() - 1, found.end() + 1)
    }
    starts = {step.piece.start for step in blocks.walk(steps_of(SqlText(text, rules)))}
    # Names change their case too where the database ignores it, unless a pattern or a JSON path goes by their spelling.
    any_case = rules.table_case != "exact" and not re.search(r"(?i)columns\('|'\]\.\w", text)
    tokens, parts, previous = Tokens(SqlText(text, rules)), [], None
    for token in tokens:
        space, word = text[previous.end if previous else 0 : token.start], text[token.start : token.end]
        # Outside T-SQL, only a line break can stand for a missing semicolon.
        unended = token.start in starts and previous and previous.word != ";" and rules.family != "tsql"
        free = previous and not unended and fixed.isdisjoint(range(previous.end - 1, token.start + 1))
        if free and (space or ({previous.word, token.word} & {"(", ",", ")", ";"} and chance.random() < 0.3)):
            space = chance.choice(STYLES[style])
            space = f" {space} " if space == "/**/" and not (previous.kind == token.kind == "word") else space
        if token.start not in fixed and token.kind == "word":
            folds = any_case and not word.startswith(("$", "@")) and previous and previous.word != ":"
            if word.isascii() and (folds or KEYWORDS.fullmatch(token.word)):
                word = chance.choice((str.lower, str.upper, str.title))(word)
        elif word.startswith("$$") and re.match(r"\$\$\s*(?:begin|declare|select)\b", word, re.I):
            word = f"$${relaid(word[2:-2], dialect, style, chance)}$$"
        parts += (space, word)
        previous = token
    return "".join(parts) + text[previous.end if previous else 0 :]


def edges_of(reading):
    links = (link for process in reading.processes for link in process.edges)
    return {f"{link.source} {link.target} {link.kind} {link.opaque} {link.assumed}".lower() for link in links}


def check(scripts, seed, rounds, styles):
    """Each script is laid out in `styles` ways in every round. A broken one has no statements to speak of."""
    chance, checked = random.Random(seed), 0
    for text, dialect in scripts:
        reading = read(text, dialect)
        if not any(problem.status == "syntax-error" for problem in reading.problems):
            checked += 1
            for style in (style for _ in range(rounds) for style in chance.sample(list(STYLES), styles)):
                other = relaid(text, dialect, style, chance)
                assert edges_of(read(other, dialect)) == edges_of(reading), f"{dialect}:\n{other}"
    return checked


def text_cases():
    for sql, _, options in (case.values for case in cases()):
        if options["dialect"] != "none":
            yield re.sub(r"(?m)^-- file: .*", ";", sql), options["dialect"]


def test_layout_does_not_change_the_edges_of_text_cases(rounds):
    assert check(text_cases(), "cases", rounds, styles=2) > 700


def test_layout_does_not_change_the_edges_of_reported_faults(rounds):
    reported = map(json.loads, shared("cases/sql.jsonl").read_text(encoding="utf-8").splitlines())
    texts = [(f"{case['ddl']}\n{case['sql']}", case["dialect"]) for case in reported if case["dialect"]]
    assert check(texts, "faults", rounds, styles=len(STYLES)) > 50


@pytest.mark.parametrize(("folder", "dialect"), [*FOLDERS.items(), ("mimic", "postgres"), ("tpcds", "postgres")])
def test_layout_does_not_change_the_edges_of_the_corpus(folder, dialect, rounds):
    assert check(((text, dialect) for _, text in scripts(folder)), folder, rounds, styles=1)
