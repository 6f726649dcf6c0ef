import doctest
import re
from dataclasses import fields
from pathlib import Path

import pytest

from provgraph.readers import secrets
from provgraph.readers.sql import lexer, secret_arguments
from provgraph.readers.sql.dialect_syntax import Syntax
from provgraph.readers.sql.dialects import rules_for
from provgraph.readers.sql.lexer import Lexer
from provgraph.readers.sql.preprocess.variables import substituted


def lexemes(dialect, text, **options):
    found = Lexer(text, rules_for(dialect).syntax, **options).lexemes()
    return [(lexeme.kind, text[lexeme.start : lexeme.end]) for lexeme in found]


@pytest.mark.parametrize(
    ("dialect", "text", "kind"),
    [
        ("ansi", "'it''s -- no comment'", "string"),
        ("ansi", r"'c:\'", "string"),
        ("ansi", '"a ""b"""', "name"),
        ("ansi", "/* a /* b */", "comment"),
        ("postgres", "/* a /* b */ 'c */", "comment"),
        ("postgres", r"E'it\'s'", "string"),
        ("postgres", "$f$ it's $$ $f$", "body"),
        ("postgres", "FROM stdin;\nit's\n\\.", "comment"),
        ("redshift", r"'it\'s'", "string"),
        ("mysql", r'"a \" b"', "string"),
        ("mysql", r"`a\`", "name"),
        ("mysql", "# it's", "comment"),
        ("snowflake", "// it's", "comment"),
        ("bigquery", "'''it's'''", "string"),
        ("oracle", "q'[it's]'", "string"),
        ("oracle", "nq'!it's!'", "string"),
        ("oracle", "PROMPT it's", "comment"),
        ("tsql", "[it's ]] b]", "name"),
    ],
)
def test_each_dialects_quotes_and_comments_end_where_its_database_ends_them(dialect, text, kind):
    assert lexemes(dialect, f"a\n{text}\nb 'z'") == [(kind, text), ("string", "'z'")]


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("postgres", "# a"),
        ("postgres", "xs[1]"),
        ("snowflake", "s3://b"),
        ("mysql", "$$ a $$"),
        ("postgres", "a$b$c$b$"),
    ],
)
def test_another_dialects_marks_are_code(dialect, text):
    assert lexemes(dialect, text) == []


@pytest.mark.parametrize("opening", ["$f$", '"', "`", "FROM stdin;"])
def test_a_quote_that_is_left_open_hides_nothing(opening):
    assert lexemes("postgres", f"{opening} a\n'z'") == [("string", "'z'")]


def test_a_comment_whose_nesting_fails_ends_at_its_first_closing_mark():
    assert lexemes("postgres", "/* in/*.csv */ 'z'") == [("comment", "/* in/*.csv */"), ("string", "'z'")]


def test_a_templates_quotes_do_not_end_a_string():
    assert lexemes("ansi", "'{{ var('day') }}'", templates=True) == [("string", "'{{ var('day') }}'")]


@pytest.mark.parametrize(
    ("dialect", "unit"),
    [
        ("postgres", "$t{}$ "),
        ("postgres", "/* /* */ "),
        ("postgres", "from stdin "),
        ("mysql", r"\' "),
        ("oracle", "q'[ "),
    ],
)
def test_marks_that_never_close_cost_a_bounded_number_of_passes(dialect, unit):
    text = "".join(map(unit.format, range(2000)))
    reader = Lexer(text, rules_for(dialect).syntax)
    list(reader.lexemes())
    assert len(text) < sum(reader._wasted.values()) < 60 * len(text)


def test_many_open_dollar_quotes_do_not_hide_a_later_password():
    text = "".join(f"$t{number}$ " for number in range(2000)) + "; ALTER ROLE r PASSWORD 'hunter2'"
    assert secrets.masked_sql(text, rules_for("postgres").syntax).endswith("PASSWORD '***'")


@pytest.mark.parametrize(
    ("dialect", "lead"), [("redshift", r"SELECT 'it\'s';"), ("postgres", "/* a /* b */ it's */"), ("tsql", "[a]]'b]")]
)
def test_masks_and_variables_see_the_same_quotes_as_the_parser(dialect, lead):
    masked = secrets.masked_sql(f"{lead} ALTER USER u PASSWORD 'hunter2'", rules_for(dialect).syntax)
    assert masked == f"{lead} ALTER USER u PASSWORD '***'"
    script = f"{lead} SELECT {{x}}, 'a'"  # in a string, this form is not a variable
    assert substituted(script, dialect, {"x": "b"}, [], defaults=True).text == f"{lead} SELECT b, 'a'"


def test_no_other_module_spells_a_pattern_for_sql_comments():
    spelling = re.compile(r"(?<!!)--(?:\[\^\\n\]|\.\*)")  # but not XML's `<!--.*`
    modules = Path(secrets.__file__).parents[1].rglob("*.py")
    assert [path.name for path in modules if spelling.search(path.read_text())] == ["lexer.py"]


def test_every_syntax_trait_is_used():
    code = "".join(path.read_text() for path in Path(secrets.__file__).parent.rglob("*.py"))
    assert {trait.name for trait in fields(Syntax)} - set(re.findall(r"syntax(?:_for\(\w+\))?\.(\w+)", code)) == set()


@pytest.mark.parametrize("module", [lexer, secrets, secret_arguments])
def test_examples_in_docstrings_hold(module):
    result = doctest.testmod(module)
    assert (result.failed, result.attempted > 0) == (0, True)
