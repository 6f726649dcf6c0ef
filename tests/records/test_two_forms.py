"""Every event is PROV-XML and PROV-O, and the two say the same."""

import io
import tempfile
from pathlib import Path

import pyoxigraph as ox
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from prov.model import ProvDerivation, ProvDocument, ProvEntity, ProvInfluence

import provgraph
from provgraph.ingest import document_checks
from provgraph.model.pipeline_events import Execution, StepRun, Version, Write
from provgraph.records.documents.mappings import mapping_of
from provgraph.records.documents.statements import run_texts, write_statements, write_texts
from provgraph.records.events import decode, encode_revision, encode_run
from provgraph.records.terms import ID, mint
from tests.support import prov_schema, quads_of, run_pipeline, shared

AWKWARD = st.sampled_from(
    [*" \"'<>&.\\#%{}$:/\t\n\x01\ufffe\u2028顾客é😀", "_x0041_", "_u41_", "\\u0022", "]]>", "a", "B"]
)
NAMES = st.lists(AWKWARD, min_size=1, max_size=4).map("".join)
TEXTS = st.one_of(NAMES, st.text(min_size=1, max_size=8))
DATA = st.one_of(st.just(""), TEXTS, st.booleans(), st.integers(), st.floats(), st.lists(st.integers(), max_size=2))


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def normalised(text):
    """Return quads as Oxigraph holds them, which writes 1.50 as 1.5."""
    store = ox.Store()
    store.load(text, ox.RdfFormat.N_QUADS)
    return set(store)


def assert_two_forms(space):
    store = space._store
    events = [decode(entry.header, entry.xml) for entry in store.log().entries(store.space_id())]
    with store.reading() as snapshot:
        rows = snapshot.graphs.solve("SELECT ?s ?p ?o ?g { GRAPH ?g { ?s ?p ?o } }", None).rows
    stored = {ox.Quad(*row) for row in rows if row[3].value.startswith(ID)}
    assert stored
    assert normalised("".join(event.quads + event.shared_quads for event in events)) == stored
    assert not any(isinstance(term, ox.BlankNode) for quad in stored for term in quad)
    for event in events:
        again = encode_revision(event.event)[0] if event.header.type == "revision" else encode_run(event.event)
        assert (again.header, again.xml) == (event.header, event.xml)
        assert ProvDocument.deserialize(io.BytesIO(event.xml), format="xml").get_records()
        prov_schema().assertValid(etree.fromstring(event.xml))
    before = quads_of(space)
    space.rebuild()
    assert quads_of(space) == before


@settings(max_examples=30)
@given(st.lists(NAMES, min_size=5, max_size=5, unique=True), st.lists(st.integers(0, 5), min_size=1, max_size=4))
def test_any_script_reads_back_and_rebuilds_the_same(names, edits):
    source, target, value, key, other = map(quoted, names)
    statements = [
        f"CREATE TABLE {target} AS SELECT {value} FROM {source} WHERE {key} > 0",
        f"CREATE TABLE {source} ({value} int, {key} int, {other} text)",
        f"UPDATE {target} SET {value} = CASE WHEN {key} = 1 THEN {other} END FROM {source}",
        f"SELECT * FROM {source}",
        f"INSERT INTO {other} SELECT count(*) FROM {target}; SELEC {key} FROM",
        f"CREATE VIEW {key} AS WITH c AS (SELECT {value}, {other} FROM {source}) SELECT {value} FROM c",
    ]
    with tempfile.TemporaryDirectory() as folder, provgraph.open(":memory:") as space:
        for turn, edit in enumerate(edits):
            path = Path(folder, f"{turn % 2}.sql")
            path.write_text(";\n".join(statements[edit : edit + 2]), encoding="utf-8")
            space.load(path, dialect="postgres", namespace="n" + names[0])
        assert_two_forms(space)


@settings(max_examples=30)
@given(st.lists(TEXTS, min_size=4, max_size=4, unique=True), DATA, st.sampled_from(["off", "coarse", "fine"]))
def test_any_run_reads_back_and_rebuilds_the_same(texts, datum, granularity):
    a, b, c, d = texts
    with provgraph.open(":memory:") as space:
        with space.job(a, granularity, namespace=b, user=c) as job:
            with job.step(d, "ingestion") as step:
                step.record(a, [b, a])
                step.error(c, d)
            with job.step(a, "custom") as step:
                step.record(a, [a], {c: d}, values={c: datum}, attributes={c: {d: datum}})
            with job.step(b, "mastering") as step:
                step.match(a, b, score=0.5, rules={c: 1}, action=d)
                step.record(c, [a, b], {d: {a: c, b: [d, a]}}, rules={d: b})
                step.delete(a, archive=True)
        assert_two_forms(space)


VERSIONS = st.builds(Version, TEXTS, TEXTS, st.integers(0, 2**33), st.booleans())


@settings(max_examples=100)
@given(VERSIONS, st.lists(VERSIONS, max_size=10), st.booleans(), st.booleans(), st.lists(DATA, max_size=2))
def test_a_write_that_is_filled_into_a_template_is_the_same_text(version, sources, merged, in_step, data):
    time = "2026-01-02T03:04:05Z"
    job = Execution(mint("x", 1), "flow", "user", time)
    step = StepRun(mint("t", 1), 1, "step", "mapping", "coarse", time) if in_step else None
    properties = document_checks.properties((), {}, {}, {f"p{n}": datum for n, datum in enumerate(data)}, {})
    write = Write(job, step, time, version._replace(file=False), (*sources, *sources[:1]), merged, properties)
    mapping = mapping_of(properties).id if properties else None
    assert write_texts(write, mapping) == run_texts(write_statements(write, mapping), job)


def test_real_records_are_valid_prov_xml(space):
    space.load(shared("corpus/sql/mimic"), dialect="postgres")
    run_pipeline(space)
    records = list(space.records())
    assert len(records) > 68
    for record in records:
        prov_schema().assertValid(etree.fromstring(record.xml.encode()))


def test_prov_reads_data_as_derivation_and_control_as_influence(space, load):
    load("CREATE TABLE b AS SELECT x FROM a WHERE f")
    document = ProvDocument.deserialize(content=space.find_record(1).xml.encode(), format="xml")
    labels = {entity.identifier: str(entity.label) for entity in document.get_records(ProvEntity)}

    def pairs(kind):
        return {(labels[one.args[1]], labels[one.args[0]]) for one in document.get_records(kind)}

    assert pairs(ProvDerivation) == {("a.x", "b.x"), ("a", "b")}
    assert pairs(ProvInfluence) == {("a.f", "b")}


def test_a_repeated_statement_adds_only_its_revision_to_the_graph(space, load):
    script = "CREATE TABLE b AS SELECT " + ", ".join(f"c{n}" for n in range(50)) + " FROM a"
    load(script)
    first = len(quads_of(space))
    load(script + " -- a comment")
    assert len(quads_of(space)) - first < first / 10
