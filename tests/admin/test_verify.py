import json
import shutil
import zlib
from contextlib import closing
from hashlib import sha256

import pytest

import provgraph
from provgraph.admin import verify
from provgraph.records.schema import schema_fault
from provgraph.records.terms import CURRENT_GRAPH, PG
from provgraph.storage.log import chained
from provgraph.storage.oxigraph import Oxigraph
from tests.storage.sample import event, tamper


def faults(space, head=None):
    return [(fault.check, fault.record) for fault in space.verify(head).faults]


def rewritten(space, sequence, old, new):
    """As someone would who knows how the chain is made."""
    chain, statements = "", []
    for record in space.records():
        xml = (record.xml.replace(old, new) if record.sequence == sequence else record.xml).encode()
        chain = chained(chain, digest := sha256(xml).hexdigest())
        values = (zlib.compress(xml), digest, chain, record.sequence)
        statements.append(("UPDATE records SET xml = ?, digest = ?, chain = ? WHERE sequence = ?", values))
    tamper(space, *statements)
    shutil.rmtree(space.folder / "graphs")


def test_an_intact_store_prints_a_head_that_later_checks_lead_from(sample, run, monkeypatch):
    head = list(sample.records())[-1].chain
    assert run("verify").out.endswith(f"Head: {head}\n")
    sample.emit([event(n, f"job{n % 2}") for n in range(10, 110)])  # so many are indexed at once, and not read back
    monkeypatch.setattr(verify, "_IN_MEMORY", 0)
    found = json.loads(run("verify", "--head", head.upper(), "--format", "json").out)
    assert (found["ok"], found["faults"]) == (True, [])
    assert found["head"] != head
    assert list(sample.folder.glob("checkpoints/*")) == []
    assert run("verify", "--head", "abc").code == 2


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("UPDATE records SET xml = x'00' WHERE sequence = 3", [("record", 3)]),
        ("UPDATE records SET xml = NULL WHERE sequence = 3", [("record", 3)]),
        ("UPDATE records SET digest = 'x' WHERE sequence = 3", [("chain", 3), ("record", 3)]),
        ("DELETE FROM records WHERE sequence IN (9, 10)", [("chain", 9)]),
        ("DELETE FROM records WHERE sequence > 9", [("chain", None)]),
        ("UPDATE records SET type = 'pruned', xml = NULL WHERE sequence = 9", [("record", 9), ("chain", 9)]),
        ("UPDATE records SET time = '2001-01-01T00:00:00Z' WHERE sequence = 1", [("record", 1)]),
        ("UPDATE records SET job = 'urn:provgraph:id:j1' WHERE sequence = 12", [("record", 12)]),
        ("UPDATE records SET type = 'write' WHERE sequence = 1", [("record", 1)]),
        ("DELETE FROM originals WHERE rowid = 1", [("original", 1)]),
        ("UPDATE records SET sequence = -1 WHERE sequence = 1", [("chain", -1), ("chain", 1)]),
        ("UPDATE records SET sequence = 'x' WHERE sequence = 3", [("database", None)]),
        ("UPDATE records SET xml = 5 WHERE sequence = 3", [("database", None)]),
        ("INSERT INTO originals VALUES (9, 'of no space', x'00')", [("database", None)]),
        ("DELETE FROM settings", [("database", None)]),
    ],
)
def test_what_was_done_to_the_log_is_named(statement, expected, sample, run):
    sample.edges()
    tamper(sample, statement)
    assert faults(sample) == expected
    ran = run("verify")
    assert (ran.code, ran.out.partition(":")[0]) == (1, expected[0][0])


@pytest.mark.parametrize("change", ["time = '2001-01-01T00:00:00Z'", "id = id || '0'"])
def test_the_time_and_id_that_any_record_is_filed_under_are_held_to_its_xml(change, sample):
    records = list(sample.records())
    assert {record.type for record in records} >= {"revision", "import", "job", "step", "write", "match", "removal"}
    tamper(sample, f"UPDATE records SET {change}")
    unnoticed = {record.sequence for record in records} - {number for _, number in faults(sample)}
    assert {records[number - 1].type for number in unnoticed} <= {"import"}  # held to the revision before it


@pytest.mark.parametrize(
    ("change", "check", "said"),
    [
        ("version = 7", "record", "version numbers"),
        ("document = NULL, version = NULL", "record", "version numbers"),
        ("xml = x'00'", "record", "is not empty"),
        ("job_name = 'flow'", "record", "is not empty"),
        ("(id, type, job, job_name, time, xml) = (SELECT * FROM kept)", "chain", "is not marked as pruned"),
    ],
)
def test_what_a_pruned_record_leaves_is_checked_too(change, check, said, disk):
    with disk.job("flow") as job, job.step("step") as step:
        step.record("/b", sources=["/a"])
    tamper(disk, "CREATE TABLE kept AS SELECT id, type, job, job_name, time, xml FROM records WHERE type = 'write'")
    disk.prune(document="/b", force=True)
    tamper(disk, f"UPDATE records SET {change} WHERE type = 'pruned'")
    assert [(fault.check, said in fault.message) for fault in disk.verify().faults] == [(check, True)]


@pytest.mark.parametrize(("name", "replays"), [("other", 2), ("default", 3)])
def test_verifying_outlasts_a_correction_of_its_own_space_and_is_not_touched_by_anothers(
    name, replays, disk, monkeypatch
):
    calls, replay = [], verify.replay

    def interrupted(*arguments):
        calls.append(len(calls) or other.amend(1, "A note"))
        replay(*arguments)

    monkeypatch.setattr(verify, "_IN_MEMORY", 0)
    monkeypatch.setattr(verify, "replay", interrupted)
    disk.emit(event(1))
    with provgraph.open(space=name) as other:
        other.emit(event(2))
        assert (disk.verify().faults, len(calls)) == ([], replays)


def test_a_rewritten_chain_is_caught_by_a_kept_head_and_bad_xml_by_the_schema(sample):
    head = sample.verify().head
    rewritten(sample, 1, "syntax-error", "other-error")
    assert faults(sample) == []
    assert faults(sample, head) == [("head", None)]
    rewritten(sample, 1, "<prov:startTime>", "<prov:startTime>x")
    assert faults(sample) == [("schema", 1)]


@pytest.mark.parametrize(
    "body",
    [
        "<prov:thing/>",
        '<prov:entity prov:id="1a"/>',
        '<prov:entity prov:id="nowhere:a"/>',
        '<prov:used><prov:entity prov:ref="prov:a"/></prov:used>',
        '<prov:entity prov:id="prov:a"><prov:type>a</prov:type><prov:label>a</prov:label></prov:entity>',
    ],
)
def test_the_schema_refuses(body):
    document = '<prov:document xmlns:prov="http://www.w3.org/ns/prov#">{}</prov:document>'
    assert schema_fault(document.format('<prov:entity prov:id="prov:a"/>').encode()) is None
    assert schema_fault(document.format(body).encode())


def test_graphs_that_disagree_with_the_records_are_named_and_rebuild_repairs_them(sample):
    edge = next(edge for edge in sample.edges() if edge.source_column == "total")
    real, false = (
        f"<{a}> <{PG}dataFrom> <{b}> <{CURRENT_GRAPH}> .\n"
        for a, b in ((edge.target_id, edge.source_id), (edge.source_id, edge.target_id))
    )
    with closing(Oxigraph(sample.folder / "graphs/1")) as graphs:
        graphs.remove([real])
        graphs.add(f"{false}<a:a> <a:a> <a:a> <a:stray> .\n")
    assert [fault.message.partition(",")[0] for fault in sample.verify().faults] == [
        "The graph <a:stray> has 1 statement that no record gives",
        "The current graph lacks 1 statement that the records give",
        "The current graph has 1 statement that no record gives",
    ]
    sample.rebuild()
    assert sample.verify().ok


def test_damage_deep_in_a_file_of_the_graphs_is_repaired_by_the_read_that_meets_it(sample):
    edges = sample.edges()
    for path in sample.folder.glob("graphs/1/*.sst"):
        content = path.read_bytes()
        if len(content) > 10_000:
            path.write_bytes(content[:5000] + b"rubbish" * 50 + content[5350:])
    assert len(sample.query("SELECT * { GRAPH ?g { ?s ?p ?o } }")) > 500
    assert sample.edges() == edges
    assert sample.verify().ok


@pytest.mark.parametrize("name", ["graphs", "graphs/1"])
def test_a_file_in_place_of_the_graphs_is_replaced(name, disk):
    disk.emit(event(1))
    edges = disk.edges()
    shutil.rmtree(disk.folder / name)
    (disk.folder / name).write_text("rubbish")
    assert disk.edges() == edges


def test_other_damage_is_a_clear_error(disk):
    disk.emit(event(1))
    tamper(disk, "UPDATE records SET type = 'write'")
    with pytest.raises(provgraph.StoreError, match='Record 1 cannot be read as of type "write"'):
        disk.rebuild()
    (disk.folder / "locks/1.lock").write_text("rubbish" * 100)
    with pytest.raises(provgraph.StoreError, match=r"1\.lock is damaged\. Delete it"):
        disk.edges()


def test_verifying_creates_nothing(tmp_path):
    with pytest.raises(provgraph.StoreError, match="There is no store"):
        provgraph.open().verify()
    assert list(tmp_path.iterdir()) == []
