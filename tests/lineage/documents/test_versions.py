from random import Random

import pytest

import provgraph
from tests.support import names


@pytest.fixture
def write(space):
    def write(uri, sources=(), properties=None, type="mapping", **options):
        with space.job("flow", "fine") as job, job.step(type, type, **options) as step:
            step.record(uri, sources, properties)

    return write


def versions(trace):
    return {(node.name, node.version, node.state) for node in trace.nodes}


def test_ingesting_again_does_not_change_what_an_earlier_output_came_from(space, write):
    write("/in", ["monday.csv"], type="ingestion")
    write("/out", ["/in"])
    write("/in", ["tuesday.csv"], type="ingestion")
    assert versions(space.lineage("/out")) == {
        ("/out", 1, "current"),
        ("/in", 1, "superseded"),
        ("monday.csv", None, "current"),
    }
    assert names(space.lineage("/in")) == {"/in", "tuesday.csv"}
    assert names(space.lineage("/in@1")) == {"/in", "monday.csv"}
    assert "/out" in names(space.impact("/in"))
    assert "/out" in names(space.impact("monday.csv"))
    assert "/out" not in names(space.impact("tuesday.csv"))


def test_an_output_that_was_written_again_from_elsewhere_is_no_longer_reached(space, write):
    write("/out", ["/old"])
    write("/out", ["/new"])
    assert names(space.impact("/old")) == {"/old"}
    assert [(edge.source_dataset, edge.target_version) for edge in space.edges()] == [("/new", 2)]
    assert [change.sources for change in space.history("/out")] == [["/old@0"], ["/new@0"]]


def test_one_uri_in_two_namespaces_is_two_documents(space, write):
    write("/c", ["/c"], type="ingestion", namespace="staging")
    write("/c", ["/c"], namespace="final", source_namespace="staging")
    write("/both", [("staging", "/c"), ("final", "/c")], {"p": {("final", "/c"): "/q"}})
    with pytest.raises(provgraph.AmbiguousNameError):
        space.lineage("/c")
    trace = space.lineage("/c", namespace="final")
    assert [(node.namespace, node.type) for node in trace.nodes] == [
        ("final", "document"),
        ("staging", "document"),
        ("staging", "file"),
    ]
    assert space.lineage("/both.p").edges[0].source_namespace == "final"


def test_a_removed_document_keeps_its_lineage_and_a_write_revives_it(space, write):
    write("/b", ["/a"])
    with space.job("tidy") as job, job.step("s") as step:
        step.delete("/b")
        step.delete("/never-recorded", archive=True)
    assert versions(space.lineage("/b")) == {("/b", 1, "deleted"), ("/a", 0, "current")}
    assert space.edges() == []
    assert [change.action for change in space.history("/never-recorded")] == ["archived"]
    write("/b", ["/a"])
    assert [(change.version, change.action) for change in space.history("/b")] == [
        (1, "written"),
        (1, "deleted"),
        (2, "written"),
    ]


def test_properties_chain_however_their_paths_are_spelled(space, write):
    write("/b", ["/a"], {"name": "/customer/fullName", "address": "/customer/addr"})
    write("/c", ["/b"], {"label": "$.name", "town": "/address/city"})
    assert names(space.lineage("/c.label")) == {"/c.label", "/b.name", "/a#/customer/fullName"}
    assert "/a#/customer/addr" in names(space.lineage("/c#town"))
    assert "/c.town" in names(space.impact("/a#/customer/addr"))
    assert "/c.label" not in names(space.impact("/a.customer.addr"))
    assert space.history("/b.name")[0].sources == ["/a@0 /customer/fullName"]


def test_reading_two_parts_of_one_property_does_not_join_them(space, write):
    write("/b", ["/a"], {"address.city": "/city", "address.zip": "/zip"})
    write("/c", ["/b"], {"all": "/address", "town": "/address/city"})
    assert "/a#/zip" not in names(space.lineage("/c.town"))
    assert {"/a#/zip", "/a#/city"} < names(space.lineage("/c.all"))
    assert "/c.town" not in names(space.impact("/a.zip"))


def test_a_property_crosses_a_coarse_step_at_document_level(space, write):
    write("/b", ["/a"], {"p": "/x"})
    write("/c", ["/b"], granularity="coarse")
    write("/d", ["/c"], {"q": "/p"})
    for trace, beyond in ((space.lineage("/d.q"), {"/b", "/a"}), (space.impact("/a.x"), {"/c", "/d"})):
        assert {node.name for node in trace.nodes if node.dataset_level} == beyond
    assert "/a" in names(space.lineage("/c.anything"))


def test_the_impact_of_a_property_covers_earlier_versions(space, write):
    write("/in", ["a.csv"], type="ingestion")
    write("/out", ["/in"], {"p": "/x"})
    write("/in", ["b.csv"], type="ingestion")
    assert "/out.p" in names(space.impact("/in.x"))


def test_documents_are_found_by_an_ending_in_any_case_or_by_iri(space, write):
    write("/Final/C 1.json", ["/a@b.json"], {"fullName": "/x"})
    for typed in ("c 1.JSON", "final/c 1.json", space.iri("/Final/C 1.json")):
        assert space.lineage(typed).origin == "/Final/C 1.json"
    assert space.lineage("C 1.json.fullname").origin == "/Final/C 1.json.fullName"
    assert space.impact("/a@b.json").edges
    for typed, message in (
        ("/Final/C 1.json.x", "recorded: fullName"),
        ("C 1.json@5", "latest is 1"),
        ("/Final/C 2.json", "C 1"),
    ):
        with pytest.raises(provgraph.UnknownNameError, match=message):
            space.lineage(typed)


def test_depth_and_paths_work_on_documents(space, write):
    write("/b", ["/a"])
    write("/c", ["/b"])
    assert space.impact("/a", depth=1).truncated
    assert len(space.path("/a", "/c").edges) == 2


def test_a_write_in_place_may_keep_the_properties_that_it_does_not_describe(space, write):
    write("/f", ["/s"], {"name": "/n", "zip": "/z"})
    write("/f", ["/f"], {"risk": "/zip", "zip": None})
    write("/o", ["/f"], {"who": "/name", "where": "/zip"})
    assert {node.name: node.dataset_level for node in space.impact("/s#/n").nodes}["/o.who"]
    assert "/o.where" not in names(space.impact("/s#/z"))
    assert "/s#/n" in names(space.lineage("/o.who"))
    assert "/s#/z" not in names(space.lineage("/o.who"))


def test_a_property_that_a_version_only_kept_can_be_traced_by_its_id(space, write):
    write("/f", ["/s"], {"name": "/n"})
    write("/f", ["/f"], {"risk": "/zip"})
    write("/f", ["/f"], {"score": "/risk"})
    write("/o", ["/f"], {"who": "/name"})
    kept = next(
        node for node in space.lineage("/o.who").nodes if (node.dataset, node.version) == ("/f", 2) and node.column
    )
    assert "/s#/n" in names(space.lineage(kept.id))
    assert "/o.who" in names(space.impact(kept.id))
    assert space.explain(kept.id).origin == "/f.name"
    with pytest.raises(provgraph.UnknownNameError):
        space.lineage(kept.id[:-16] + "0" * 16)


@pytest.mark.parametrize("path", ["//name", "$..name", "/*:name", "/envelope/instance/name", "/never/described"])
def test_impact_crosses_whatever_lineage_does(path, space, write):
    write("/b", ["/a"], {"name": "/n", "other": "/o"})
    write("/c", ["/b"], {"who": path})
    assert {node.name: node.dataset_level for node in space.impact("/a#/n").nodes}["/c.who"]
    assert "/a" in names(space.lineage("/c.who"))
    assert (
        ("/c.who" in names(space.impact("/b.name")))
        == ("/b.name" in names(space.lineage("/c.who")))
        == ("name" in path)
    )


def test_a_path_is_found_from_either_end_and_to_an_old_version(space, write):
    write("/a", ["a.csv"], type="ingestion")
    write("/b", ["/a"], {"n": "/x"})
    assert len(space.path("a.csv", "/b.n").edges) == 2
    write("/b", ["/elsewhere"])
    assert len(space.path("a.csv", "/b@1").edges) == 2
    assert space.path("a.csv", "/b").edges == []


def test_version_named_by_number_excludes_other_versions(space, write):
    write("/a", ["a.csv"], type="ingestion")
    write("/b", ["/a"])
    write("/a", ["a.csv"], type="ingestion")
    assert (names(space.impact("/a@2")), names(space.impact("/a@1"))) == ({"/a"}, {"/a", "/b"})


def test_a_property_that_no_record_names_says_so_and_hides_nothing(space, write, load):
    load("CREATE TABLE crm.customer (id int)")
    write("/c", ["crm.customer"], type="ingestion")
    assert space.impact("crm.customer.id").nodes[0].type == "column"
    assert "No record names this property" in str(space.lineage("/c.typo"))


def test_a_value_alone_does_not_say_that_a_property_has_no_source(space, write):
    with space.job("f", "fine") as job, job.step("in", "ingestion") as step:
        step.record("/a", ["a.csv"], values={"n": float("nan")})
    write("/b", ["/a"], {"q": "/n"})
    assert "a.csv" in names(space.lineage("/b.q"))
    rows = space.query(template="original-sources", parameters={"node": "/b.q"})
    assert list(rows) == [{"source": "a.csv", "level": "document"}]
    rows = space.query(template="final-consumers", parameters={"node": "/a.n"})
    assert list(rows) == [{"consumer": "/b#q", "level": "property"}]


@pytest.mark.parametrize("seed", range(12))
def test_in_a_random_flow_a_property_is_in_the_impact_of_all_its_lineage(seed, space, write):
    random, uris, paths = Random(seed), ["/a", "/b", "/c"], ["/name", "/zip", "/risk"]
    for _ in range(8):
        uri = random.choice(uris)
        properties = {path: random.choice(paths) for path in random.sample(paths, random.randint(0, 2))}
        write(uri, [random.choice([uri, *uris])], properties)
    write("/out", [uri], {"who": random.choice(paths)})
    sources = [node for node in space.lineage("/out.who").nodes[1:] if node.column]
    assert sources
    for source in sources:
        assert "/out.who" in names(space.impact(source.id)), source
