"""The templates that read mappings give the same answers in another engine, whose planner treats them differently."""

from random import Random

import pytest

from tests.storage.sample import rows

URIS, PATHS = ["/a", "/b", "/c", "/d"], ["name", "/name", "$.zip", "zip"]
PARAMETERS = {"original-sources": "node", "final-consumers": "node", "property-sources": "version"}


def answers(space):
    for random in map(Random, range(8)):
        granularity = random.choice(["fine"] * 4 + ["coarse"])
        with space.job("f", granularity) as job, job.step("s", random.choice(["custom", "merging"])) as step:
            sources = random.sample(URIS, random.choice([1, 2]))
            uri = random.choice(URIS)
            fed = {
                name: random.choice([None, {random.choice(sources): random.sample(PATHS, 2)}]) for name in PATHS[::3]
            }
            step.record(uri, sources, fed, values={"kept": 7, "name": "x"})
    edges = space.edges()
    iris = {iri for edge in edges for iri in (edge.source_id, edge.target_id)}
    return sorted(map(repr, edges)), {
        (template, iri): rows(space, template=template, parameters={parameter: iri})
        for template, parameter in PARAMETERS.items()
        for iri in iris
    }


@pytest.mark.parametrize("setup", ["postgres+virtuoso"], indirect=True)
def test_templates_on_properties_answer_as_in_the_embedded_engine(setup, space):
    edges, expected = answers(space)
    assert {template for (template, _), (_, found) in expected.items() if found} == PARAMETERS.keys()
    assert answers(setup.open()) == (edges, expected)
