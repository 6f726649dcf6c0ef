import json
from dataclasses import asdict, replace

import pytest

from provgraph.model.lineage import Call, Problem, Reading, Revision, Rewrite, Rule, Settings, StatementReport
from provgraph.records.events import decode, encode_revision
from provgraph.records.load_report import pack_statements
from provgraph.records.revisions import fingerprint

SETTINGS = Settings(
    variables=(("db", "销售"),),
    rules=(Rule("variables", ("*.hql",), (("syntax", ("${x}",)), ("values", (("a", "1"),)))), Rule("shell")),
)
READING = Reading(
    "partial",
    "tsql",
    problems=(Problem(4, "broken", "SELEC", "syntax-error"),),
    calls=(Call("", "dbo.load <all>", 1), Call("dbo.load <all>", "dbo.step", 9)),
    statements=(StatementReport(4, "select", "syntax-error"), StatementReport(4, "create", "success", False)),
    notes=("A guess.", "Another."),
    rewrites=(Rewrite("0" * 64, "SELECT 1;\r\n"),),
)


def revision(reading, number=1, previous=None):
    return Revision("a.sql", number, previous, "2025-01-01T00:00:00Z", "0" * 64, "sql", "1", SETTINGS, reading)


def test_a_report_is_read_back_as_it_was_written():
    (record,) = encode_revision(revision(READING))
    assert decode(record.header, record.xml) == record


def test_settings_survive_json():
    assert Settings.from_mapping(json.loads(json.dumps(asdict(SETTINGS)))) == SETTINGS


@pytest.mark.parametrize("field", ["problems", "calls", "statements", "notes", "rewrites"])
def test_each_part_of_a_report_is_in_the_fingerprint(field):
    assert fingerprint(replace(READING, **{field: ()}), ()) != fingerprint(READING, ())


def test_a_statement_takes_a_few_bytes():
    reports = [StatementReport(line, ("insert", "update")[line % 2], "success") for line in range(100_000)]
    assert len(pack_statements(reports)) < 10 * len(reports)


def test_the_template_lists_the_calls_of_current_revisions_only(space):
    (first,) = encode_revision(revision(replace(READING, calls=(Call("old", "gone", 2),))))
    (second,) = encode_revision(revision(READING, 2, first.header.id))
    with space._store.writing() as snapshot:
        space._store.append(snapshot, [first, second], {})
    rows = [(row["caller"], row["callee"], row["line"]) for row in space.query(template="routine-calls")]
    assert rows == [(None, "dbo.load <all>", 1), ("dbo.load <all>", "dbo.step", 9)]
