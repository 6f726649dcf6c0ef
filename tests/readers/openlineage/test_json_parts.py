"""An event that is read in parts is the event that is read whole."""

import json
import random

import pytest

from provgraph.model.errors import InputError
from provgraph.readers.openlineage import json_parts
from provgraph.readers.openlineage.events import read_event, stored_event
from provgraph.readers.openlineage.files import parse_events, parse_json
from tests.events import dataset, event, schema
from tests.support import shared

NAMES = ["name", "key", "value", "password", "sig", "query", "é", "a\n", "Z", "\U0001f600", "\uffff"]
VALUES = [
    *("password", "sig", "hunter2x", "postgres://u:pw@db", "--token", 'SET a.secret = "k8Zq41"', "\x7f\0\u2028"),
    *(1e16, 1e-7, 0.1, -0.0, 1.0, 1, True, None, 2**70),
]


def outcome(parse, content):
    try:
        read = read_event(parse(content))
    except InputError as error:
        return str(error)
    assert stored_event(read.text) == read
    return read, read.shape.text


def any_json(chance, depth):
    kind = chance.randrange(4) if depth else 0
    if kind == 0:
        return chance.choice(VALUES)
    items = [any_json(chance, depth - 1) for _ in range(chance.randrange(4))]
    return items if kind == 1 else {chance.choice(NAMES): item for item in items}


def test_random_events(monkeypatch):
    monkeypatch.setattr(json_parts, "_SPLIT_BYTES", 0)
    monkeypatch.setattr(json_parts, "_CACHE_BYTES", 20_000)
    chance, masked = random.Random(1), 0
    facets = [any_json(chance, 3) for _ in range(60)]  # few, so that they come again beside others
    for _ in range(600):
        outputs = [dataset("t", schema=schema(chance.choice("ab")), x=chance.choice(facets))]
        made = event("START", 0, outputs=outputs, run_facets={chance.choice(NAMES): chance.choice(facets)})
        made |= {"producer": chance.choice(["spark", "dbt"]), chance.choice(NAMES): chance.choice(facets)}
        content = json.dumps(made, ensure_ascii=chance.random() < 0.5, indent=chance.choice([None, 1])).encode()
        assert isinstance(parse_events(content), json_parts.Part)
        in_parts = outcome(parse_events, content)
        assert in_parts == outcome(parse_json, content)
        masked += "***" in in_parts[0].text
    assert 100 < masked < 500


def test_real_events():
    paths = sorted(shared("corpus/openlineage/events").glob("*/*.json"))
    assert len(paths) > 50
    for content in (path.read_bytes() for path in paths):
        assert outcome(parse_events, content) == outcome(parse_json, content)


@pytest.mark.parametrize(
    "value",
    [b"NaN", b"1e999", b'"\\ud800"', b'"\xff"', b'"\t"', b"01", b"[1,]", b"9" * 5000, b"[" * 101 + b"]" * 101],
    ids=range(9),
)
def test_bad_json_is_refused_alike(value):
    content = json.dumps(event("START", 0, run_facets={"x": "?"})).encode().replace(b'"?"', value)
    assert isinstance(reason := outcome(parse_events, content), str)
    assert reason == outcome(parse_json, content)


def test_only_what_differs_from_an_earlier_event_is_parsed(monkeypatch):
    first, second = (json.dumps(event("START", n, "a -> b")).encode() for n in range(2))
    parse_events(first)
    parsed = []
    monkeypatch.setattr(json_parts, "_parse", lambda text: parsed.append(text) or json.loads(text))
    parse_events(second.replace(b":01:00Z", b":01:07.25Z"))
    assert parsed == ['"2024-05-01T10:01:07.25Z"']
