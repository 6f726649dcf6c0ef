"""Real procedures. The statements that change data are counted here by their words, without the reader."""

import json
import re
from functools import cache

import pytest

from provgraph.readers.files.text import decode
from tests.readers.sql.routines.reading import read_together
from tests.support import arrows, shared

FOLDERS = {
    "tsql/wwi": "tsql",
    "tsql/wwi_dw": "tsql",
    "plsql/hr": "oracle",
    "plsql/dms": "oracle",
    "plsql/sakila": "oracle",
    "plsql/examples": "oracle",
    "plpgsql/dms": "postgres",
    "plpgsql/sakila": "postgres",
}
KNOWN_MISSES = {
    ("PopulateDateDimensionForYear.sql", 145): "its table function is not in the corpus",
    ("cursors-in-plsql.sql", 277): "the query is a parameter",
    ("cursors-in-plsql.sql", 287): "the query is a parameter",
    ("cursors-in-plsql.sql", 391): "a cursor expression as a column",
    ("cursors-in-plsql.sql", 429): "the table of DBMS_SQL's query is a parameter",
    ("cursors-in-plsql.sql", 441): "DBMS_SQL's COLUMN_VALUE",
    ("oracle-sakila-schema-pl-sql.sql", 324): "overloads that differ only in their types",
    ("oracle-sakila-schema-pl-sql.sql", 349): "overloads that differ only in their types",
}
NOT_CODE = re.compile(r"--[^\n]*|/\*.*?\*/|^[ \t]*(?:rem|prompt)\b[^\n]*|'(?:[^']|'')*'", re.I | re.S | re.M)
CHANGE = re.compile(
    r"^[ \t]*(?:insert\s+(?!\(|or\b|on\b|values\b)|update\s+(?!set\b|on\b|of\b)\S+\s+(?:\S+\s+){0,2}?set\b"
    r"|delete\s+(?!on\b)|merge\s|create\s+(?:or\s+replace\s+)?view\s)",
    re.I | re.M,
)


@cache
def corpus(folder):
    root = shared(f"corpus/sql/procedures/{folder}")
    paths = [path for path in sorted(root.rglob("*")) if path.is_file()]
    if folder == "plsql/examples":  # they run against the HR schema
        paths += (root.parent / "hr/ddl").iterdir()
    texts = {str(path.relative_to(root.parent)): decode(path.read_bytes(), None) for path in paths}
    return texts, read_together(texts, FOLDERS[folder])


def changes(text):
    code = NOT_CODE.sub(lambda found: "\n" * found.group().count("\n") or " ", text)
    return [code.count("\n", 0, found.start()) + 1 for found in CHANGE.finditer(code)]


def status_at(line, text, reading):
    """Of the statement that starts on the line, or of the WITH that it continues."""
    reports = [report for report in reading.statements if report.line <= line and report.moves_data]
    if reports and (reports[-1].line == line or "with" in text.split("\n")[reports[-1].line - 1].lower().split()[:1]):
        return reports[-1].status
    return "unseen"


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_change_is_traced_or_reported(folder):
    texts, readings = corpus(folder)
    found = {(job, line): status_at(line, text, readings[job]) for job, text in texts.items() for line in changes(text)}
    assert found
    assert [place for place, status in found.items() if status == "unseen"] == []
    assert list(found.values()).count("success") >= 0.95 * len(found)


def test_only_the_known_statements_are_not_fully_traced():
    readings = {job: reading for folder in FOLDERS for job, reading in corpus(folder)[1].items()}
    problems = {(job.split("/")[-1], one.line) for job, reading in readings.items() for one in reading.problems}
    assert problems == KNOWN_MISSES.keys()
    moving = [report.status for reading in readings.values() for report in reading.statements if report.moves_data]
    assert moving.count("success") >= 0.95 * len(moving)


def test_a_trigger_reaches_a_table_through_the_procedure_that_it_calls(space):
    space.load(shared("corpus/sql/procedures/plsql/hr"), dialect="oracle")
    assert {edge for edge in arrows(space.edges()) if "-> JOB_HISTORY" in edge} == {
        "EMPLOYEES -> JOB_HISTORY row-control",
        "EMPLOYEES.EMPLOYEE_ID -> JOB_HISTORY.EMPLOYEE_ID data",
        "EMPLOYEES.HIRE_DATE -> JOB_HISTORY.START_DATE data",
        "EMPLOYEES.JOB_ID -> JOB_HISTORY.JOB_ID data",
        "EMPLOYEES.DEPARTMENT_ID -> JOB_HISTORY.DEPARTMENT_ID data",
    }


def test_the_public_case_of_a_procedure_with_a_temporary_table(space, load):
    cases = map(json.loads, shared("cases/sql.jsonl").read_text().splitlines())
    case = next(case for case in cases if case["id"] == "procedure_with_temp_table")
    assert load({"ddl.sql": case["ddl"], "procedure.sql": case["sql"]}, dialect=case["dialect"]).ok
    assert arrows(space.edges()) == {f"{source} -> {target} {kind}" for source, target, kind in case["edges"]}
