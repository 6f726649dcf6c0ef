import json

import pytest

import provgraph
from provgraph.readers.marklogic.flows import read_flow
from tests.support import shared, write

LEVEL = "provenanceGranularityLevel"


def project(folder, definition=None, flow=None, step=None, encoding="utf-8"):
    files = {
        "step-definitions/custom/mine/mine.step.json": {
            "name": "mine",
            "type": "CUSTOM",
            "options": {LEVEL: definition},
        },
        "steps/custom/tidy-up.step.json": {
            "name": "tidy-up",
            "stepDefinitionName": "mine",
            "stepDefinitionType": "custom",
            LEVEL: step,
        },
        "flows/f.flow.json": {
            "name": "nightly",
            "options": {LEVEL: flow},
            "steps": {
                "1": {"stepId": "tidy-up-custom"},
                "2": {"name": "map", "stepDefinitionType": "MAPPING", "options": {LEVEL: step}},
            },
        },
    }
    write(folder, {name: json.dumps(content).encode(encoding) for name, content in files.items()})
    return folder / "flows/f.flow.json"


@pytest.mark.parametrize("given", range(6))
def test_the_most_specific_level_wins(given, space, tmp_path):
    levels = (["off"] * (given - 1) + ["fine"] * bool(given) + [None] * 5)[:5]
    flow = project(tmp_path, *levels[:3])
    with space.job(flow_file=flow, granularity=levels[3]) as job, job.step("tidy-up", granularity=levels[4]) as step:
        assert (job.name, step.granularity) == ("nightly", "fine" if given else "coarse")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_steps_are_found_by_name_by_number_or_in_a_file(encoding, space, tmp_path):
    flow = project(tmp_path, flow="off", step="Fine", encoding=encoding)
    with space.job(flow_file=flow) as job:
        with job.step("2") as step:
            assert (step.name, step.type, step.granularity) == ("map", "mapping", "fine")
        with job.step("extra", "custom") as step:
            assert step.granularity == "off"
        with pytest.raises(provgraph.UsageError, match="choose one of: tidy-up, map"), job.step("mpa"):
            pass
    with space.job("other") as job, job.step(step_file="steps/custom/tidy-up.step.json") as step:
        assert (step.name, step.granularity) == ("tidy-up", "fine")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read"),
        ("", r"f\.json:1: the file is empty"),
        ('{\n"steps": }', r"f\.json:2: this is not valid JSON"),
        ("[]", "a JSON object was expected"),
        ("{}", 'has no "steps"'),
        ("[" * 100_000, "nested too deeply"),
        (json.dumps({"steps": {}, "options": {LEVEL: "medium"}}), 'is "medium"'),
        (json.dumps({"steps": {}, "options": {LEVEL: True}}), "should be text"),
        (json.dumps({"steps": {"1": {"stepId": "x-mapping"}}}), r"x\.step\.json, which is not there"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_place_and_cause(content, message, space, tmp_path):
    write(tmp_path, {} if content is None else {"f.json": content})
    with pytest.raises(provgraph.UsageError, match=message), space.job("f", flow_file="f.json"):
        pass
    assert space.jobs() == []


def test_every_real_flow_is_read():
    flows = [read_flow(path) for path in sorted(shared("corpus/prov/marklogic/projects").rglob("*.flow.json"))]
    assert len(flows) > 10
    assert all(step.name and step.type for flow in flows for step in flow.steps.values())
    assert any(flow.steps["merge-persons"].granularity == "fine" for flow in flows if "merge-persons" in flow.steps)
