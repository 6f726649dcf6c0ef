"""Whichever way lineage arrives, it is in the log and in a job's graph, and the current graph adds no edge to it."""

import pyoxigraph as ox
import pytest
from lxml import etree

from provgraph.records.events import decode
from provgraph.records.provo import write_quads
from provgraph.records.provxml import read_xml
from provgraph.records.terms import CURRENT_GRAPH, PG, PROV
from tests import events
from tests.support import prov_schema, run_pipeline, write

SCRIPT = "CREATE TABLE b AS SELECT x, CASE WHEN c THEN 1 END AS y FROM a WHERE f"
# What each kind of current edge is in a job's graph.
HISTORY_OF = {
    PG + "dataFrom": PROV + "wasDerivedFrom",
    **{PG + name: PROV + "wasInfluencedBy" for name in ("columnControlledBy", "rowControlledBy", "definedBy")},
}


def load_script(space, folder, text=SCRIPT, name="script.sql", **options):
    space.load(write(folder, {name: text}) / name, dialect="postgres", **options)


def demo(space, folder):
    space.load_demo()


def revised_and_retired_scripts(space, folder):
    scripts = write(folder / "scripts", {"a.sql": SCRIPT, "b.sql": "INSERT INTO d SELECT * FROM e"})
    space.load(scripts, dialect="postgres")
    (scripts / "b.sql").unlink()
    space.load(write(scripts, {"a.sql": SCRIPT.replace("x,", "z,")}), dialect="postgres")


def imported_prov(space, folder):
    text = (
        "document prefix ex <http://example.org/> used(ex:run, ex:a, -) wasGeneratedBy(ex:b, ex:run, -)"
        " bundle ex:bundle wasDerivedFrom(ex:c, ex:b) endBundle endDocument"
    )
    space.load(write(folder, {"a.provn": text}) / "a.provn")


def pipeline(space, folder):
    for granularity in ("fine", "coarse", "off"):
        run_pipeline(space, granularity)


def links_terms_and_tags(space, folder):
    load_script(space, folder)
    space.link("a.f", "b.x", reason="a test", owner="ann", evidence="none")
    space.add_term("Money")
    space.add_term("Amount", broader="Money", columns="b.x")
    space.tag("private", "a.x")


def mapped_namespace(space, folder):
    load_script(space, folder, namespace="dw")
    space.set_namespace("warehouse", type="postgres", database="sales", connections=["dw"])


def openlineage_columns(space, folder):
    output = events.dataset("b", columnLineage=events.columns(x=["a.x", events.field("a.f", "INDIRECT/FILTER")]))
    space.emit(events.event("COMPLETE", 0, "a, c ->", outputs=[output]))


def openlineage_symlinks(space, folder):
    space.emit(events.event("COMPLETE", 0, "a -> /lake/b"))
    space.emit(events.about(1, "/lake/b", symlinks=events.symlinks("b")))


def openlineage_sql(space, folder):
    space.emit(events.event("COMPLETE", 0, "a -> b", facets={"sql": {"query": SCRIPT, "dialect": "postgres"}}))


def openlineage_rename(space, folder):
    renamed = events.change("RENAME", previousIdentifier={"namespace": events.NAMESPACE, "name": "b"})
    space.emit(events.event("COMPLETE", 0, "a -> b"))
    space.emit(events.event("COMPLETE", 1, job="move", outputs=[events.dataset("c", lifecycleStateChange=renamed)]))


PATHS = [
    demo,
    revised_and_retired_scripts,
    imported_prov,
    pipeline,
    links_terms_and_tags,
    mapped_namespace,
    openlineage_columns,
    openlineage_symlinks,
    openlineage_sql,
    openlineage_rename,
]


def stored_quads(space):
    """Return the quads of the jobs' graphs, and those of the current graph."""
    rows = space.query("SELECT ?s ?p ?o ?g { GRAPH ?g { ?s ?p ?o } }").render("json")
    quads = [ox.Quad(*row) for row in ox.parse_query_results(rows, ox.QueryResultsFormat.JSON)]
    history = {quad for quad in quads if quad.graph_name.value.startswith("urn:provgraph:id:")}
    return history, [quad for quad in quads if quad.graph_name.value == CURRENT_GRAPH]


def quads_in_log(space):
    """Return what the records' XML says, read statement by statement and not through the event that it encodes."""
    graphs = ox.Store()  # which normalises literals as the space's does
    for entry in space._store.log().entries(space._store.space_id()):
        prov_schema().assertValid(etree.fromstring(entry.xml))
        if entry.header.type == "import":
            graphs.load(decode(entry.header, entry.xml).quads, ox.RdfFormat.N_QUADS)
        else:
            graphs.load(write_quads(read_xml(entry.xml), entry.header.job), ox.RdfFormat.N_QUADS)
    return set(graphs)


def mapped_edges(history):
    """Return the derivations between properties that the mappings in the jobs' graphs imply."""
    (graphs := ox.Store()).extend(history)
    query = """SELECT ?version ?key ?source ?source_key { GRAPH ?job {
        ?version pg:mapping/^pg:inMapping ?mapped ; prov:wasDerivedFrom ?source . ?mapped pg:propertyKey ?key .
        ?read pg:feeds ?mapped ; pg:propertyKey ?source_key ; pg:sourceNumber ?number
        OPTIONAL { ?version prov:qualifiedDerivation [ prov:entity ?source ; pg:sourceNumber ?later ] }
        FILTER (?number = COALESCE(?later, 1)) } }"""

    def iri(version, key):
        return ox.NamedNode(version.value.replace(":id:v", ":id:w") + key.value)

    rows = map(tuple, graphs.query(query, prefixes={"pg": PG, "prov": PROV}))
    return {(iri(*row[:2]), PROV + "wasDerivedFrom", iri(*row[2:])) for row in rows}


def edges_without_history(history, current):
    """Return the current edges that no job's graph has, under their own IRIs or those that they are `pg:alsoNamed`."""
    shown = {quad.object: quad.subject for quad in current if quad.predicate.value == PG + "alsoNamed"}
    stated = {(shown.get(s, s), p.value, shown.get(o, o)) for s, p, o, _ in history}
    stated |= mapped_edges(history)
    edges = {(s, HISTORY_OF[p.value], o) for s, p, o, _ in current if p.value in HISTORY_OF}
    assert edges
    return edges - stated


@pytest.mark.parametrize("path", PATHS)
def test_the_log_and_the_job_graphs_agree_and_hold_every_current_edge(path, space, tmp_path):
    path(space, tmp_path)
    history, current = stored_quads(space)
    assert history == quads_in_log(space)
    assert edges_without_history(history, current) == set()


def test_an_edge_that_only_two_events_give_together_is_in_a_graph_beside_their_jobs(space):
    """No single record can state it, so it is derived, as the current graph is."""
    space.emit([events.event("START", 0, "a ->"), events.event("COMPLETE", 1, "-> b")])
    (history, current), logged = stored_quads(space), quads_in_log(space)
    assert logged < history
    ((target, predicate, source, graph),) = history - logged
    assert (target.value, predicate.value, source.value) == (space.iri("b"), PROV + "wasDerivedFrom", space.iri("a"))
    assert graph not in {quad.graph_name for quad in logged}
    assert edges_without_history(history, current) == set()


def test_an_amended_write_is_corrected_in_its_jobs_graph_and_unchanged_in_the_log(space):
    with space.job("flow") as job, job.step("map") as step:
        step.record("/b", ["/a"])
    record = next(record for record in space.records() if record.type == "write")
    space.amend(record.sequence, "a source was left out", add_sources=["/c"])
    (history, current), logged = stored_quads(space), quads_in_log(space)
    assert logged < history
    assert space.find_record(record.sequence).xml == record.xml
    added = {(s.value, o.value) for s, p, o, _ in history - logged if p.value == PROV + "wasDerivedFrom"}
    assert added == {(space.iri("/b"), space.iri("/c"))}
    assert edges_without_history(history, current) == set()
