import json

import pytest

import provgraph
from tests import events
from tests.server.serving import event
from tests.support import arrows


def record(space, *writes):
    with space.job("flow", "fine") as job, job.step("map") as step:
        for write in writes:
            step.record(*write)


def number(space, uri):
    return space.history(uri)[-1].record


def upstream(space, name):
    return {(node.name, node.version) for node in space.lineage(name).nodes[1:]}


def test_a_source_is_replaced_by_the_version_of_that_time_and_the_original_stays(disk, tmp_path):
    record(disk, ["/right"], ["/out", "/wrong", {"name": "n"}], ["/right"], ["/report", "/out", {"title": "name"}])
    key = number(disk, "/out")
    original = disk.find_record(key)
    made = disk.amend(key, "A slip", replace_sources={"/wrong": "/right"})
    assert (made.record, made.sources, made.reason) == (key, ["/right@1"], "A slip")
    for _ in ("as amended", "as rebuilt"):
        assert upstream(disk, "/report.title") == {("/out.name", 1), ("/right.n", 1)}
        assert disk.history("/out")[0].sources == ["/right@1"]
        assert "/wrong" not in {edge.source_dataset for edge in disk.edges()}
        assert disk.verify().ok
        disk.rebuild()
    assert disk.find_record(key) == original
    assert [one.job for one in disk.records()][-1] == "provgraph:correction"
    disk.export(tmp_path / "records", "records")
    assert next((tmp_path / "records").glob(f"{key:08}-*")).read_text() == original.xml


def test_amendments_add_up_and_can_be_undone(space):
    record(space, ["/out", ["/a", "/b"], {"x": {"/a": "p"}, "y": {"/b": "q"}}])
    key, before = number(space, "/out"), space.edges()
    space.amend(key, "Never read", remove_sources=["/a"])
    space.amend(space.find_record(key).id, "Left out", add_sources="/c")
    space.amend(key, "Checked with its owner")
    assert upstream(space, "/out.y") >= {("/b.q", 0)}
    assert {edge.source_dataset for edge in space.edges()} == {"/b", "/c"}
    assert not space.query("ASK { ?property a pg:Constant }")
    space.amend(key, "It was right", undo=True)
    assert space.edges() == before
    assert [one.sources for one in space.amendments(key)] == [["/b@0"], ["/b@0", "/c@0"], ["/b@0", "/c@0"], None]


def test_an_event_is_replaced_and_a_repeat_does_not_bring_it_back(disk, run, tmp_path):
    disk.emit([event("feed", source="wrong"), event("other", "a", "b")])
    (tmp_path / "right.json").write_text(json.dumps(event("feed", source="right"), indent=2), encoding="utf-16")
    made = json.loads(run("amend", 1, "--event", "right.json", "--reason", "Bad plugin", "--format", "json").out)
    assert disk.emit(event("feed", source="wrong")) == 0
    assert arrows(disk.edges()) == {"right.id -> clean.id data", "a.id -> b.id data"}
    assert "wrong" in disk.find_record(1).xml
    assert "right" in disk.find_record(made["replacement"]).xml
    assert run("amend", 2, "--withdraw", "--reason", "A test run").code == 0
    assert arrows(disk.edges()) == arrows(disk.edges(as_of="2025-06-01")) == {"right.id -> clean.id data"}
    assert "A test run" in run("amendments", 2).out
    assert disk.verify().ok
    with pytest.raises(provgraph.UsageError, match="which is withdrawn"):
        disk.amend(made["replacement"], "Back", event=event("feed", source="wrong"))


def test_pruning_a_record_erases_its_amendments(disk):
    record(disk, ["/out", "/a"])
    disk.amend(number(disk, "/out"), "Private", add_sources=["/b"])
    disk.prune(document="/out", force=True)
    assert disk.amendments() == []
    assert disk.verify().ok


@pytest.mark.parametrize(
    ("key", "options", "said"),
    [
        (99, {}, "There is no record 99"),
        (3, {"reason": " "}, "A reason must be text"),
        (3, {"remove_sources": ["/b"]}, "is not among: /a"),
        (3, {"add_sources": ["/a"]}, "the same source twice"),
        (3, {"withdraw": True}, "Correct its sources instead"),
        (3, {"undo": True}, "has not been amended"),
        (6, {"add_sources": ["/a"]}, "Load the corrected file"),
        (7, {"event": event("feed")}, "is the same as"),
        (7, {"event": {}}, "The event is refused"),
    ],
)
def test_a_wrong_amendment_says_why_and_stores_nothing(space, load, key, options, said):
    record(space, ["/out", "/a"])
    load("CREATE TABLE t AS SELECT a FROM s")
    space.emit(event("feed"))
    with pytest.raises(provgraph.ProvgraphError, match=said):
        space.amend(key, **{"reason": "Why", **options})
    assert len(list(space.records())) == 7


def test_a_withdrawn_event_no_longer_makes_a_folders_change_breaking(disk, tmp_path):
    (folder := tmp_path / "sql").mkdir()
    (folder / "a.sql").write_text("CREATE TABLE a (x INT, y INT)")
    disk.load(folder, namespace=events.NAMESPACE)
    written = events.dataset("b", columnLineage=events.columns(x=["a.x"]))
    disk.emit(events.event("COMPLETE", 0, "a ->", outputs=[written]))
    (folder / "a.sql").write_text("CREATE TABLE a (y INT)")
    assert disk.diff_folder(folder).breaking
    disk.amend(next(iter(disk.records("job"))).id, "It never ran", withdraw=True)
    assert not disk.diff_folder(folder).breaking


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["3", "--replace-source", "/a", "/x", "--replace-source", "/a", "/y"], "only one other"),
        (["3", "--namespace", "other"], "goes with a source"),
        (["3", "--event", "null.json"], "must hold an event"),
        (["9" * 5000], "There is no record"),
    ],
)
def test_a_request_that_would_be_met_only_in_part_is_refused(words, said, disk, run, tmp_path):
    (tmp_path / "null.json").write_text("null")
    with disk.job("flow") as job, job.step("step") as step:
        step.record("/b", sources=["/a"])
    assert said in run("amend", *words, "--reason", "Wrong").err
    assert disk.amendments() == []
