"""A mapping is in each record that uses it, and once in a graph."""

from random import Random

import pytest

import provgraph
from provgraph.lineage.selection.select import of_space
from provgraph.model.prov import PG, Literal, Statement
from provgraph.records import events
from provgraph.records.attributes import attributes_for, entity
from provgraph.records.documents.names import property_iri, version_iri
from provgraph.records.documents.statements import run_texts, write_statements
from provgraph.records.terms import mint
from tests.storage.test_released import opened
from tests.support import arrows, quads_of

FIVE = {f"p{n}": f"/q{n}" for n in range(5)}


def record(space, uris, properties):
    with space.job("f", "fine") as job, job.step("s") as step:
        step.record_many(uris, [f"/raw{uri}" for uri in uris], properties)


def test_a_further_document_adds_one_quad_for_each_property_and_two_more():
    def quads(count, properties):
        with provgraph.open(":memory:") as space:
            record(space, [f"/{n}" for n in range(count)], properties)
            return len(quads_of(space))

    assert [quads(2, properties) - quads(1, properties) for properties in (None, FIVE)] == [28, 35]


def test_a_write_without_properties_has_the_triples_that_the_release_gave_it():
    with opened(2) as space:
        log = space._store.log()
        writes = [entry for entry in log.entries(space._store.space_id()) if entry.header.type == "write"]
    records = [events.decode(entry.header, entry.xml) for entry in writes]
    assert any(len(stored.event.sources) > 1 for stored in records)
    for stored in records:
        released = set((stored.quads + stored.shared_quads).splitlines())
        of_properties = {line.split()[2] for line in released if ":id:w" in line and "#qualifiedDerivation>" in line}
        coarse = events.encode_run(stored.event._replace(properties=()))
        assert set((coarse.quads + coarse.shared_quads).splitlines()) == {
            line for line in released if ":id:w" not in line and line.split()[0] not in of_properties
        }


def test_pruning_keeps_a_mapping_for_as_long_as_a_document_uses_it(space):
    def uses():
        return sum("/rare" in str(quad) for quad in quads_of(space))

    record(space, ["/a", "/b"], {"p": "/rare"})
    record(space, ["/c"], {"p": "/rare"})
    assert uses() == 3  # each job's graph, and the current one
    for uri, left in (("/a", 3), ("/c", 2)):
        space.prune(document=uri, force=True)
        assert (uses(), arrows(space.lineage("/b.p").edges)) == (left, {"/raw/b./rare -> /b.p data"})
    space.prune(document="/b", force=True)
    assert uses() == 0
    assert not any("/rare" in record.xml for record in space.records())
    assert space.verify().ok


def as_released(write, _):
    """Return a write's texts in format version 2, which qualifies every derivation and has no mapping."""
    iri, step = version_iri(write.version), write.step.id

    def derived(target, source, *attributes):
        identifier = mint("e", target, source, attributes)
        return Statement("wasDerivedFrom", identifier, (target, source, step, None, None), attributes)

    statements = [derived(*s.arguments[:2]) if s.kind == "wasDerivedFrom" else s for s in write_statements(write, None)]
    statements = [s for s in statements if not s.values(PG + "propertyOf")]
    for prop in write.properties:
        attributes = attributes_for("Property", prop.name, propertyOf=iri, rule=prop.rule)
        attributes[2:2] = attributes_for("Constant") * (prop.sources == ())
        statements.append(entity(target := property_iri(iri, prop.name), attributes))
        for position, path in prop.sources or ():
            source = version_iri(write.sources[position])
            statements.append(entity(read := property_iri(source, path), attributes_for("Property", propertyOf=source)))
            statements.append(derived(target, read, (PG + "path", Literal(path))))
    return run_texts(statements, write.execution)


def answers(seed, released_jobs):
    random, uris, paths = Random(seed), ["/a", "/b", "/c", "/d"], ["name", "$.name", "/zip"]
    with provgraph.open(":memory:") as space:
        for number in range(6):
            with pytest.MonkeyPatch.context() as patch:
                if number in released_jobs:
                    patch.setattr(events, "write_texts", as_released)
                    patch.setattr(events, "mapping_of", lambda _: None)
                with (
                    space.job(f"f{number}", "fine") as job,
                    job.step("s", random.choice(["custom", "merging"])) as step,
                ):
                    sources = random.sample(uris, random.randint(1, 3))
                    fed = {name: {random.choice(sources): random.sample(paths, 2)} for name in ("name", "zip")}
                    step.record(random.choice(uris), sources, fed | {"fixed": None}, rules={"zip": "r", "kept": "r"})
        assert len(space.query("SELECT ?v { ?v pg:mapping ?m }")) == 6 - len(released_jobs)
        assert space.verify().ok
        templates = ("lineage", "impact", "property-sources", "original-sources", "final-consumers")
        edges = space.edges()
        return [
            *(sorted(map(str, space.query(template=name))) for name in templates),
            sorted(map(repr, edges)),
            {edge.target_id: space.explain(edge.target_id).processes[0].steps for edge in edges},
        ]


@pytest.mark.parametrize("seed", range(3))
def test_released_and_mixed_records_give_the_same_answers(seed):
    expected = answers(seed, ())
    assert all(expected)
    assert answers(seed, range(6)) == answers(seed, (0, 2, 3)) == expected


def test_an_export_lists_the_edges_from_one_property_in_a_fixed_order(space):
    with space.job("flow", "fine") as job, job.step("step") as step:
        step.record("/out", "/in", dict.fromkeys("abcdefgh", "x"))
    with space._reading() as snapshot:
        ends = [(edge.source_id, edge.target_id) for one in of_space(snapshot).by_dataset() for edge in one.edges]
    assert (len(ends), ends) == (9, sorted(ends))
