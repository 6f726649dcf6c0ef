import pickle
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import provgraph
from provgraph.ingest import recorder
from provgraph.storage.log import Log
from tests.storage.waiting import eventually
from tests.support import arrows, in_process, names, quads_of, run_pipeline


def record_types(space):
    return [record.type for record in space.records()]


def test_coarse_is_the_default_and_keeps_no_properties_or_values(space):
    with space.job("f") as job, job.step("s", type="mapping") as step:
        step.record("/b", sources=["/a"], properties={"name": "/full"}, values={"name": "a secret"})
    (edge,) = space.edges()
    assert (edge.source_dataset, edge.target_dataset, edge.target_column) == ("/a", "/b", None)
    assert (edge.job, edge.step, edge.basis, edge.source_version, edge.target_version) == ("f", "s", "observed", 0, 1)
    assert not any("a secret" in record.xml for record in space.records())


def test_fine_keeps_each_property_with_its_path_and_only_the_values_that_are_passed(space):
    with space.job("f", granularity="fine") as job, job.step("s", type="mapping") as step:
        step.record("/b", ["/a"], {"name": ["/c/first", "/c/last"], "id": "$.id", "fixed": None}, values={"id": 7})
    assert {(e.source_column, e.expression) for e in space.lineage("/b.name").edges} == {
        ("/c/first",) * 2,
        ("/c/last",) * 2,
    }
    assert space.lineage("/b.fixed").edges == []
    assert [row["v"] for row in space.query("SELECT ?v { ?p prov:value ?v }")] == [7]


@pytest.mark.parametrize(
    ("flow", "own", "level"), [("off", "fine", "fine"), ("fine", "OFF", "off"), ("fine", None, "fine")]
)
def test_a_steps_granularity_overrides_its_jobs(flow, own, level, space):
    with space.job("f", granularity=flow) as job, job.step("s", granularity=own) as step:
        assert step.granularity == level


def test_granularity_off_records_only_the_job_and_keeps_earlier_lineage(space):
    for granularity in ("coarse", "off"):
        with space.job("f", granularity, user="etl") as job, job.step("s", "mapping") as step:
            step.record("/b", [f"/{granularity}"])
            step.delete("/gone")
    assert record_types(space)[6:] == ["job", "step", "step", "job"]
    assert names(space.lineage("/b")) == {"/b", "/coarse"}
    summary = space.jobs()[1]
    assert (summary.name, summary.user, summary.status, summary.id) == ("f", "etl", "finished", job.id)
    assert summary.steps[0].counts == {"written": 1, "deleted": 1, "archived": 0, "matched": 0, "errors": 0}
    assert None not in (summary.started, summary.ended, summary.steps[0].ended)


@pytest.mark.parametrize("error", [ValueError("bad row"), KeyboardInterrupt()])
def test_an_exception_fails_step_and_job_keeps_their_records_and_propagates(error, space):
    with pytest.raises(type(error)), space.job("f") as job, job.step("s") as step:
        step.record("/b", "/a")
        raise error
    (summary,) = space.jobs()
    assert (summary.status, summary.steps[0].status, summary.steps[0].counts["errors"]) == ("failed", "failed", 1)
    assert summary.steps[0].errors[0].startswith(type(error).__name__)
    assert len(space.edges()) == 1


def test_a_failed_step_fails_the_job_even_if_it_is_caught(space):
    with space.job("f") as job, pytest.raises(KeyError), job.step("s"):
        raise KeyError("x")
    assert space.jobs()[0].status == "failed"


def test_errors_that_a_step_survives_are_all_counted_and_the_first_are_kept(space):
    with space.job("f") as job, job.step("s") as step:
        for n in range(150):
            step.error(ValueError("no id"), f"/{n}")
    (summary,) = space.jobs()
    assert (summary.status, summary.steps[0].counts["errors"]) == ("finished-with-errors", 150)
    assert (len(summary.steps[0].errors), summary.steps[0].errors[1]) == (100, "/1: ValueError: no id")


@pytest.mark.parametrize("granularity", ["off", "coarse", "fine"])
def test_a_merge_leads_to_its_sources_and_theirs_at_every_level(granularity, space):
    with space.job("f") as job:
        with job.step("in", "ingestion") as step:
            step.record("/a", "a.csv")
            step.record("/b", "b.csv")
        with job.step("match", "matching", granularity=granularity) as step:
            step.match("/a", "/b", score=9, rules=["email"])
        with job.step("merge", "merging", granularity=granularity) as step:
            step.record("/m", ["/a", "/b"], {"name": {"/b": "/name"}}, rules={"name": "longest"})
            step.record("/alone", ["/c"])
    assert {"/a", "/b", "a.csv", "b.csv"} < names(space.lineage("/m"))
    (process,) = space.explain("/m").processes
    assert process.name == (None if granularity == "off" else "merge")
    details = [(step.expression, step.details) for step in process.steps if step.role != "source"]
    fine = [("/b@1 /name", {"rule": "longest"}), ("/a@1 and /b@1", {"score": 9.0, "rules": {"email": None}})]
    assert details == (fine if granularity == "fine" else [])
    _, matching, merging = space.jobs()[0].steps
    assert (matching.mastering_summary, matching.counts["matched"]) == (None, 1)
    assert merging.mastering_summary == {
        "merges": 1,
        "merged_sources": 2,
        "unmerged": 1,
        "archived": 0,
        "deleted": 0,
        "matched": 0,
    }
    assert bool(space.search("alone")) == (granularity != "off")


def test_a_custom_step_records_nothing_by_itself_and_may_add_attributes(space):
    with space.job("f", "fine") as job:
        with job.step("idle", "custom"):
            pass
        assert space.edges() == []
        with job.step("score", "custom") as step:
            step.record("/b", "/a", {"risk": "/age"}, attributes={"risk": {"confidence": 0.9, "model name": "v2"}})
    assert space.query("SELECT ?c { ?p attr:confidence ?c }")[0]["c"] == 0.9
    assert space.explain("/b.risk").processes[0].steps[-1].details == {
        "attributes": {"confidence": 0.9, "model name": "v2"}
    }


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda step: step.record(""), "A URI must be text"),
        (lambda step: step.record(None), "A URI must be text"),
        (lambda step: step.record("/" * 20_000), "limit"),
        (lambda step: step.record("/b", 5), "list of URIs"),
        (lambda step: step.record("/b", ("staging", "/a")), "two URIs, or a namespace and one"),
        (lambda step: step.record("/b", ["/a", "/c"], {"p": "/q"}), "say which one feeds"),
        (lambda step: step.record("/b", [], {"p": "/q"}), "has no source"),
        (lambda step: step.record("/b", ["/a"], {"p": {"/z": "/q"}}), "not among the document's sources"),
        (lambda step: step.record("/b", ["/a"], {"p": "/q", "/p": "/r"}), "the same property"),
        (lambda step: step.record("/b", ["/a"], ["p"]), "must be a dictionary"),
        (lambda step: step.record("/b", attributes={"p": {"x": 1}}), "Only custom steps"),
        (lambda step: step.record("/b", rules={"p": "newest"}), "won a merge"),
        (lambda step: step.match("/a", "/b"), "Only matching and mastering"),
        (pickle.dumps, "another process"),
    ],
)
def test_an_invalid_call_raises_at_once_and_loses_no_other_record(call, message, space):
    with space.job("f") as job, job.step("s", "mapping") as step:
        with pytest.raises(provgraph.UsageError, match=message):
            call(step)
        step.record("/good", "/a")
    assert len(space.edges()) == space.jobs()[0].steps[0].counts["written"] == 1


def test_wrong_levels_types_and_late_calls_are_refused(space):
    with pytest.raises(provgraph.UsageError, match="granularity"), space.job("f", "medium"):
        pass
    with space.job("f") as job:
        with pytest.raises(provgraph.UsageError, match="step type"), job.step("s", "loading"):
            pass
        with job.step("s") as step:
            pass
    with pytest.raises(provgraph.UsageError, match="has ended"):
        step.record("/late")
    with pytest.raises(provgraph.UsageError, match="has ended"), job.step("late"):
        pass


def test_what_was_flushed_survives_a_crash_and_the_job_shows_as_interrupted(disk):
    code = """
        import os, provgraph
        with provgraph.open().job("f") as job, job.step("s") as step:
            step.record("/kept", "/a")
            job.flush()
            step.record("/lost", "/a")
            os._exit(9)
    """
    assert in_process(code).wait(120) == 9
    assert [edge.target_dataset for edge in disk.edges()] == ["/kept"]
    assert [(job.status, job.steps[0].status) for job in disk.jobs()] == [("interrupted", "interrupted")]


def test_records_are_durable_while_the_pipeline_sleeps_and_its_job_runs_until_it_is_killed(disk):
    code = """
        import time, provgraph
        with provgraph.open().job("f") as job:
            with job.step("first"):
                pass
            with job.step("s") as step:
                for n in range(100):
                    step.record(f"/{n}", "/a")
                time.sleep(300)
    """
    with in_process(code) as process:
        try:
            eventually(lambda: disk._store.exists() and record_types(disk).count("write") == 100)
            assert [job.status for job in disk.jobs()] == ["running"]
        finally:
            process.terminate()
    (job,) = disk.jobs()
    assert [job.status, *(step.status for step in job.steps)] == ["interrupted", "finished", "interrupted"]
    assert (len(disk.edges()), list(disk.folder.glob("locks/j*"))) == (100, [])


def test_timed_commits_are_indexed_together_and_retried(disk, monkeypatch):
    monkeypatch.setattr(recorder, "BATCH_SECONDS", 0.01)
    failures, append = [provgraph.StoreError("down")], Log.append

    def failing(*arguments):
        if failures and threading.current_thread() is not threading.main_thread():
            raise failures.pop()
        return append(*arguments)

    monkeypatch.setattr(Log, "append", failing)
    with disk.job("f") as job, job.step("s") as step, provgraph.open() as other:
        for n in range(1, 4):
            step.record("/one", ["/one"])
            eventually(lambda: record_types(other).count("write") == n)  # noqa: B023
        assert [job.status for job in other.jobs()] == ["running"]
        step.record("/one", ["/one"])
    assert (failures, [change.version for change in disk.history("/one")]) == ([], [1, 2, 3, 4])
    assert disk.verify().ok


def test_a_full_batch_is_committed_without_a_flush(disk, monkeypatch):
    monkeypatch.setattr(recorder, "BATCH_SIZE", 10)
    with disk.job("f") as job, job.step("s") as step, provgraph.open() as other:
        for n in range(25):
            step.record(f"/{n}", "/a")
        assert len(other.edges()) == 19
        assert len(disk.edges()) == 25


def test_threads_number_versions_without_gaps(space, monkeypatch):
    monkeypatch.setattr(recorder, "BATCH_SIZE", 7)
    with space.job("f") as job, job.step("s") as step, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: step.record("/one", ["/one"]), range(200)))
    history = space.history("/one")
    assert [(change.version, change.sources) for change in history] == [(n + 1, [f"/one@{n}"]) for n in range(200)]
    assert space.jobs()[0].steps[0].counts["written"] == 200


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes_number_versions_without_gaps(method, disk, tmp_path):
    (tmp_path / "workers.py").write_text("""
import multiprocessing, sys, provgraph

def work(n):
    with provgraph.open() as space, space.job(f"worker{n}") as job, job.step("s") as step:
        for _ in range(4):
            step.record("/one", ["/one"])
            step.flush()

if __name__ == "__main__":
    with provgraph.open() as space, space.job("parent"):
        with multiprocessing.get_context(sys.argv[1]).Pool(3) as pool:
            pool.map(work, range(3))
""")
    process = in_process(
        "import runpy; runpy.run_path('workers.py', run_name='__main__')", method, stderr=subprocess.PIPE
    )
    assert process.communicate(timeout=180)[1] == ""
    assert [change.sources for change in disk.history("/one")] == [[f"/one@{n}"] for n in range(12)]
    assert {job.status for job in disk.jobs()} == {"finished"}
    before = quads_of(disk)
    disk.rebuild()
    assert quads_of(disk) == before


def test_the_sample_pipeline_runs_from_file_to_master(space):
    run_pipeline(space)
    assert arrows(space.lineage("/master/c1.json.city").edges) == {
        "/customer/c1.json.city -> /master/c1.json.city data",
        "/customer/c1.json.$.city -> /customer/c1.json.city data",
        "crm.csv -> /customer/c1.json data opaque",
    }


@pytest.mark.parametrize("committed", [False, True])
def test_ctrl_c_during_a_commit_neither_loses_nor_doubles_a_record(committed, space, monkeypatch):
    append = Log.append

    def interrupted(log, space, make, originals):
        monkeypatch.setattr(Log, "append", append)
        append(log, space, make, originals) if committed else make(lambda _: {})
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), space.job("f") as job, job.step("s") as step:
        step.record("/b", "/a")
        monkeypatch.setattr(Log, "append", interrupted)
        step.flush()
    assert record_types(space) == ["job", "step", "write", "step", "job"]
    assert space.jobs()[0].status == "failed"


@pytest.mark.parametrize(("code", "status"), [(0, "finished"), (1, "failed")])
def test_exiting_with_status_0_is_not_a_failure(code, status, space):
    with pytest.raises(SystemExit), space.job("f") as job, job.step("s"):
        raise SystemExit(code)
    assert space.jobs()[0].status == status


def test_a_password_in_a_steps_error_is_masked(space):
    with space.job("f") as job, job.step("s") as step:
        step.error(OSError("cannot reach postgresql://me:hunter2@db/shop"))
    assert "hunter2" not in "".join(record.xml for record in space.records())
    assert "cannot reach" in space.jobs()[0].steps[0].errors[0]
