"""Everything that provgraph emits conforms to the SHACL shapes, and every term is documented."""

import re

import pytest
from pyshacl import validate
from rdflib import RDF, RDFS, Literal

from tests.shapes import FILES, ONTOLOGY, PG, PROV, SHAPES, check, union
from tests.support import ROOT, run_pipeline, shared


def test_every_kind_of_event_conforms(space, load):
    space.load_demo()
    load("CREATE VIEW v AS SELECT * FROM nowhere n JOIN other o ON k = 1; SELECT x FROM v; SELEC 1 FROM")
    load("CREATE TABLE t AS SELECT a FROM u; ALTER TABLE w ADD COLUMN z int")
    load({"broken.sql": "SELEC a FROM b"})
    for granularity in ("fine", "coarse", "off"):
        run_pipeline(space, granularity)
    with pytest.raises(KeyError), space.job("f", "fine") as job, job.step("s") as step:
        step.record("/a", ["/b"], {"p": "/q"}, values={"p": [1], "r": 2.5}, attributes={"p": {"sure?": True}})
        step.delete("/c")
        raise KeyError("x")
    check(union(space))


def test_real_scripts_conform(space):
    folder = shared("corpus/sql/mimic")
    space.load(folder / "ddl", folder / "concepts_postgres/sepsis", folder / "concepts_postgres/demographics")
    space.load(shared("corpus/sql/procedures/plsql/hr"), dialect="oracle", namespace="hr")
    check(union(space))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda graph: graph.remove((None, PROV.wasDerivedFrom, None)),
        lambda graph: graph.remove((None, PG.columnOf, None)),
        lambda graph: graph.add((graph.value(None, RDF.type, PG.RowControl), RDF.type, PROV.Derivation)),
        lambda graph: graph.set((graph.value(None, RDF.type, PG.Process), PG.basis, Literal("guessed"))),
    ],
)
def test_shapes_reject_what_is_wrong(spoil, space, load):
    load("CREATE TABLE b AS SELECT x FROM a WHERE f")
    spoil(graph := union(space))
    assert not validate(graph, shacl_graph=SHAPES)[0]


def test_every_term_has_a_label_and_a_comment():
    terms = {term for term in ONTOLOGY.subjects() if term.startswith(PG)}
    assert len(terms) > 50
    for predicate in (RDFS.label, RDFS.comment):
        assert {term for term in terms if len(list(ONTOLOGY.objects(term, predicate))) != 1} == set()


def test_queries_and_shapes_use_only_documented_terms():
    texts = [path.read_text(encoding="utf-8") for path in (*FILES, *(ROOT / "queries").rglob("*.rq"))]
    used = {PG[name] for text in texts for name in re.findall(r"\bpg:(\w+)", text)}
    assert {term for term in used if (term, RDFS.comment, None) not in ONTOLOGY} == set()


def test_control_is_an_influence_and_never_a_derivation():
    for name in ("columnControlledBy", "rowControlledBy", "opaquelyControlledBy"):
        broader = set(ONTOLOGY.transitive_objects(PG[name], RDFS.subPropertyOf))
        assert PROV.wasInfluencedBy in broader
        assert PROV.wasDerivedFrom not in broader
