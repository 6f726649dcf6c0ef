"""An export, loaded into an empty store, gives the edges that stood."""

import random

import pytest

import provgraph
from tests.exports.estate import exported, identities, identity
from tests.lineage.readings import store, tangle
from tests.support import names, write


@pytest.mark.parametrize(
    ("format", "options"),
    [
        *((format, {}) for format in ("records", "trig", "nquads", "turtle", "jsonld", "openlineage")),
        *((format, {"scope": "current"}) for format in ("prov-xml", "prov-json", "prov-n", "turtle")),
        ("trig", {"base": "https://example.com/id/"}),
        ("dcat", {}),
        *((format, {}) for format in ("prov-xml", "prov-json", "prov-n")),
    ],
)
def test_every_kind_of_edge_comes_back_and_none_that_was_replaced(estate, space, format, options):
    estate.export("out", format, **options)
    assert space.load("out").ok
    before, after = estate.edges(), space.edges()
    assert {edge.basis for edge in before} == {"parsed", "observed", "manual", "imported"}
    assert identities(after) == identities(before)
    assert {(identity(edge), edge.effect) for edge in after} <= {(identity(edge), edge.effect) for edge in before}
    seen = identities(edge for edge in before if edge.basis == "observed")
    assert identities(edge for edge in after if edge.basis == "observed") <= seen
    assert names(space.impact("sales.orders.status", "complete")) == names(estate.impact("orders.status", "complete"))


@pytest.mark.parametrize("format", ["records", "trig", "openlineage"])
def test_sql_etl_and_reports_come_back_with_their_expressions(space, format):
    space.load_demo()
    space.export("out", format)
    with provgraph.open(":memory:") as other:
        assert other.load("out").ok
        assert identities(other.edges()) == identities(space.edges())
        said = {(identity(edge), edge.expression) for edge in space.edges()}
        assert {(identity(edge), edge.expression) for edge in other.edges()} == said


def test_openlineage_keeps_basis_expression_and_the_state_of_a_failed_run(estate, space):
    estate.export("out.jsonl")
    space.load("out.jsonl")

    def details(edges):
        return {(identity(edge), edge.basis, edge.expression, edge.run_state) for edge in edges}

    assert details(space.edges()) == details(estate.edges())
    assert space.iri("dues/v1") == space.iri("lake.dues")


@pytest.mark.parametrize("format", ["trig", "openlineage", "prov-xml"])
def test_a_trace_and_a_job_come_back_alone(estate, load, format):
    trace = estate.lineage("lake.dues.due", "complete")
    own = [edge for edge in estate.edges() if edge.job == "copy"]
    job = exported(estate, format, job="copy", scope="current" if format == "prov-xml" else None)
    for text, edges in ((exported(trace, format), trace.edges), (job, own)):
        with provgraph.open(":memory:") as other:
            assert load({"out": text}, into=other).ok
            assert identities(other.edges()) == identities(edges) != set()


@pytest.mark.parametrize("format", ["records", "trig", "prov-xml"])
def test_an_export_that_was_loaded_beside_scripts_is_exported_again_whole(estate, space, load, format):
    estate.export("first.trig")
    space.load("first.trig")
    load("CREATE TABLE later AS SELECT due FROM sales.paid", namespace="dw")
    assert "sales.orders.amount" in names(space.lineage("later.due"))
    space.export("second", format)
    with provgraph.open(":memory:") as other:
        assert other.load("second").ok
        assert identities(other.edges()) == identities(space.edges())


def test_a_superseded_version_stays_apart_from_the_latest(space):
    with space.job("flow") as job, job.step("map", type="mapping") as step:
        step.record("/s.json", sources=["/first.json"])
        step.record("/f.json", sources=["/s.json"])
        step.record("/s.json", sources=["/second.json"])
    for format in ("records", "openlineage"):
        space.export(format, format)
        with provgraph.open(":memory:") as other:
            other.load(format)
            assert {node.name for node in other.lineage("/f.json").nodes} == {"/f.json", "/s.json@1", "/first.json"}


def test_records_load_again_unchanged_and_a_damaged_one_changes_nothing(estate, space, tmp_path):
    estate.export("out", "records")
    space.load("out")
    assert [file.status for file in space.load("out").files] == ["unchanged"]
    last = max((tmp_path / "out").iterdir())
    write(last.parent, {last.name: last.read_text().replace("pg:Execution", "pg:Other")})
    (report,) = space.load("out").files
    assert report.status == "other-error"
    assert last.name in report.problems[0].message
    assert identities(space.edges()) == identities(estate.edges())


def test_an_edge_whose_end_is_not_described_is_an_error(estate, load):
    lines = exported(estate, "nquads", scope="current").splitlines(keepends=True)
    lost = f"<{estate.iri('sales.paid.due')}> <urn:provgraph:ns#shownAs>"
    (report,) = load({"out.nq": "".join(line for line in lines if not line.startswith(lost))}).files
    assert "an end that the file does not describe" in report.problems[0].message


@pytest.mark.parametrize("formats", [("records", "openlineage"), ("trig", "records"), ("openlineage", "trig")])
@pytest.mark.parametrize("seed", range(3))
def test_any_edges_come_back_twice_though_jobs_disagree_on_which_are_opaque(space, formats, seed):
    chance = random.Random(seed)
    for job in range(24):
        store(space, f"{job}.sql", tangle(chance, tables=3))
    found = identities(space.edges())
    assert any((*one[:-1], False) in found for one in found if one[-1])
    with provgraph.open(":memory:") as second, provgraph.open(":memory:") as third:
        for before, after, format in ((space, second, formats[0]), (second, third, formats[1])):
            before.export(format, format)
            assert after.load(format).ok
            assert identities(after.edges()) == found
        for one in (space, third):
            one.set_namespace("default", database="shop", schema="sales")
        assert identities(third.edges()) == identities(space.edges())


def test_datasets_of_one_name_come_back_apart_and_under_that_name(space, load):
    script = """CREATE EXTERNAL TABLE {0} (x int) LOCATION '${{hiveconf:place}}';
    CREATE TABLE `{0}~pg-0123abcd` AS SELECT x FROM {0};"""
    load({f"{table}.hql": script.format(table) for table in "ab"}, dialect="hive")
    with provgraph.open(":memory:") as second, provgraph.open(":memory:") as third:
        for before, after in ((space, second), (second, third)):
            with pytest.warns(UserWarning, match="2 datasets would share their names"):
                before.export("out.jsonl")
            assert after.load("out.jsonl").ok
            assert identities(after.edges()) == identities(space.edges())
            assert len({edge.source_id for edge in after.edges() if edge.source_dataset == "${hiveconf:place}"}) == 2
