"""A space's records as files, and those files loaded again."""

import io
import json

import pyoxigraph as ox
import pytest
from lxml import etree

import provgraph
from provgraph.model.errors import ProvgraphError, UsageError
from tests.readers.prov.samples import by_prov, edges, graph, relation, turtle, xml
from tests.support import arrows, names, prov_schema

SYNTAXES = {"prov-xml": "xml", "prov-json": "json", "prov-n": "provn"}
SQL = "CREATE TABLE t AS SELECT a AS \"X_x0041_\", CASE WHEN b > 0 THEN c END AS y FROM s WHERE d = 'q'"
DOCUMENT = xml(
    """<prov:entity prov:id="ex:2024/a(1)"><prov:label xml:lang="fr">un "été"\\
       </prov:label><ex:n xsi:type="xsd:long">1</ex:n><ex:n xsi:type="ex:metres">1.50</ex:n></prov:entity>
       <prov:bundleContent prov:id="ex:b"><prov:person prov:id="ex:0000-0001"/></prov:bundleContent>"""
    + relation("wasGeneratedBy", entity="ex:2024/a(1)", time="2024-01-01T10:00:00.5+05:30")
)


def exported(space, format, job=None):
    space.export(file := io.BytesIO(), format, job=job)
    return file.getvalue()


def record_a_pipeline(space):
    with space.job("flow", granularity="fine") as job, job.step("map", type="mapping") as step:
        step.record("/final/c.json", sources=["/staging/c.json"], properties={"name": "/c/fullName"})


@pytest.mark.parametrize("format", SYNTAXES)
def test_an_imported_file_comes_out_as_the_same_document(load, space, format):
    load({"a.xml": xml('<prov:entity prov:id="ex:superseded"/>')})
    load({"a.xml": DOCUMENT})
    assert by_prov(exported(space, format), SYNTAXES[format]) == by_prov(DOCUMENT.encode(), "xml")


def test_a_whole_space_is_one_valid_document_in_each_format(load, space):
    load({"a.sql": SQL, "b.ttl": turtle("ex:g { ex:b prov:wasDerivedFrom ex:a }")})
    load({"c.ttl": turtle("ex:g { ex:c prov:wasDerivedFrom ex:b }")})
    record_a_pipeline(space)
    prov_schema().assertValid(etree.fromstring(exported(space, "prov-xml")))
    first, *others = (by_prov(exported(space, format), syntax) for format, syntax in SYNTAXES.items())
    assert others == [first, first]
    assert [len(bundle.records) for bundle in first.bundles] == [2]
    labels = {str(label) for record in first.records for label in record.get_attribute("prov:label")}
    assert {"t.X_x0041_", "/final/c.json"} < labels


def test_one_job_is_exported_alone(load, space):
    load({"a.sql": SQL, "b.xml": DOCUMENT})
    assert graph(exported(space, "prov-json", "b")) == graph(DOCUMENT)
    assert b"example.org" not in exported(space, "nquads", "a.sql")


def test_dictionaries_are_written_in_each_format(load, space):
    text = turtle(
        """ex:d2 prov:qualifiedInsertion [ prov:dictionary ex:d1 ;
               prov:insertedKeyEntityPair [ prov:pairKey "k" ; prov:pairEntity ex:e ] ] ."""
    )
    load({"a": text})
    assert graph(exported(space, "prov-xml")) == graph(exported(space, "prov-json")) == graph(text)
    assert b'prov:derivedByInsertionFrom(ex:d2, ex:d1, {("k", ex:e)})' in exported(space, "prov-n")


def test_prov_json_says_what_it_leaves_out(load, space):
    load({"a": turtle('ex:e a prov:Entity . ex:x ex:y "z" .')})
    with pytest.warns(UserWarning, match="Left out: 1"):
        assert json.loads(exported(space, "prov-json"))["entity"] == {"ex:e": {}}


def test_records_are_the_stored_xml_one_a_file(load, space, tmp_path):
    load({"a.sql": SQL, "b.xml": DOCUMENT})
    space.export("out", format="records")
    assert [path.read_text() for path in sorted((tmp_path / "out").iterdir())] == [one.xml for one in space.records()]
    with provgraph.open(":memory:") as other, pytest.raises(ProvgraphError, match="another space"):
        other.load("b.xml")
        other.export("out", format="records")


def test_nquads_and_trig_hold_the_same_quads_with_literals_as_written(load, space, tmp_path):
    load({"a.sql": SQL, "b.xml": DOCUMENT})
    for name in ("out.nq", "out.trig"):
        space.export(name)
    nquads, trig = (set(ox.parse(path=tmp_path / name)) for name in ("out.nq", "out.trig"))
    assert nquads == trig
    assert '"1"^^<http://www.w3.org/2001/XMLSchema#long>' in {str(quad.object) for quad in trig}
    assert "urn:provgraph:ns#current" in {quad.graph_name.value for quad in trig}


def test_a_target_that_cannot_be_used_is_an_error(load, space):
    load(SQL)
    with pytest.raises(UsageError, match="Name a format"):
        space.export("out.unknown")
    with pytest.raises(UsageError, match="folder"):
        exported(space, "records")
    with pytest.raises(ProvgraphError, match="cannot be written"):
        space.export("missing/out.provn")


@pytest.mark.parametrize("format", ["records", *SYNTAXES, "nquads", "trig", "turtle", "jsonld"])
def test_an_export_loads_again_with_todays_edges_and_no_bookkeeping(load, space, format):
    load({"a.sql": "CREATE TABLE t AS SELECT gone FROM old"})
    load({"a.sql": SQL, "b.ttl": turtle("ex:b prov:wasDerivedFrom ex:a .")})
    before = arrows(space.edges())
    record_a_pipeline(space)
    space.export("out", format=format)
    with provgraph.open(":memory:") as other:
        assert other.load("out").ok
        assert {one for one in arrows(other.edges()) if "json" not in one} == before
        assert {edge.basis for edge in other.edges()} == {"imported"}
        assert len(other.lineage("/final/c.json.name").edges) == 1
        assert names(other.lineage("t.y", control="limited")) == names(space.lineage("t.y", control="limited"))
        assert {one.dataset for one in other.search("urn:provgraph")} == set()
        assert len(edges(other)) == 4
