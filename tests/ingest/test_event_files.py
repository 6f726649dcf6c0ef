"""Events from files and from `emit`: what is taken, what is refused, and what is stored."""

import gzip
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pyoxigraph as ox
import pytest
from lxml import etree
from prov.model import ProvDocument

import provgraph
from provgraph.model.current_user import authenticated_user
from provgraph.readers.openlineage import files
from provgraph.records.events import decode, encode_lineage_event
from provgraph.records.provo import write_quads
from provgraph.records.provxml import read_xml
from tests.events import about, columns, dataset, event, field, parent, schema, shown
from tests.shapes import check, union
from tests.support import prov_schema, quads_of, shared, write

EVENTS = [event("COMPLETE", n, f"année{n} -> b{n}", run=f"r{n}") for n in range(3)]
EDGES = {f"année{n} -> b{n}" for n in range(3)}
LINES = "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in EVENTS)
ARRAY = json.dumps(EVENTS, indent=2, ensure_ascii=False)


@pytest.fixture
def loaded(space, tmp_path):
    def loaded(content, name="events"):
        (report,) = space.load(write(tmp_path, {name: content}) / name).files
        return report

    return loaded


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        ARRAY,
        "\n".join(json.dumps(one, indent=1) for one in EVENTS),
        json.dumps(EVENTS[:2]) + "\n" + json.dumps(EVENTS[2:]),
        gzip.compress(LINES[:99].encode()) + gzip.compress(LINES[99:].encode()),
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.replace("\n", "\r"),
        ARRAY.encode("utf-16"),
        ARRAY.encode("cp1252"),
    ],
    ids=range(9),
)
def test_every_form_of_file_gives_the_same(content, loaded, space, monkeypatch):
    assert loaded(content).status == "success"
    assert shown(space.edges()) == EDGES
    assert loaded(LINES).status == "unchanged"
    monkeypatch.setattr(files, "_CHUNK", 7)
    file = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    assert [one.value for one in files.events_in(file)] == EVENTS


def test_a_bad_line_is_reported_and_the_rest_are_taken(loaded, space):
    first, second, third = LINES.splitlines()
    report = loaded("\n".join([first, second[:90], "[1]", second, '{"job": {}}', "not json", third, third[:-1]]))
    assert (report.status, [problem.line for problem in report.problems]) == ("partial", [2, 3, 5, 6, 8])
    assert shown(space.edges()) == EDGES


def test_a_file_that_is_cut_short_says_so(loaded, space):
    assert "cut short" in loaded(ARRAY[:-1]).problems[0].message
    assert loaded(ARRAY.replace('"r1"', "r1")).status == "partial"
    packed = gzip.compress(json.dumps(event("START", 0, "x -> y", job="other")).encode())
    assert "cannot be read" in loaded(packed[:-4]).problems[0].message
    assert shown(space.edges()) == EDGES | {"x -> y"}


def nested(depth):
    return [nested(depth - 1)] if depth else []


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ({"eventTime": None}, "eventTime is missing"),
        ({"eventTime": "2024-13-01T00:00:00Z"}, "is not a time"),
        ({"eventTime": "0001-01-01T00:00:00+05:00"}, "is not a time"),
        ({"eventType": "DONE"}, "eventType must be one of"),
        ({"job": {"name": "j"}}, "job.namespace is missing"),
        ({"run": {"runId": 5}}, "run.runId must be text, not 5"),
        ({"run": None, "job": None}, "not an OpenLineage event"),
        ({"inputs": ["a"]}, r"inputs\[0\] must be an object"),
        ({"outputs": [dataset("b", columnLineage={"fields": []})]}, r"outputs\[0\].facets.columnLineage.fields must"),
        ({"x": float("nan")}, "cannot be written as JSON"),
        ({"x": "\ud800"}, "surrogate"),
        ({"x": nested(100)}, "nested more than 100 deep"),
        ({"x": "x" * 2**24}, "larger than 16 MiB"),
        ({"inputs": [dataset("a")] * 400, "outputs": [dataset("b")] * 400}, "more than 100,000 pairs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_emit_refuses_all_for_one_bad_event(wrong, reason, space):
    with pytest.raises(provgraph.ProvgraphError, match=f"Event 2 of 2 is refused: .*{reason}"):
        space.emit([EVENTS[0], EVENTS[1] | wrong])
    assert not list(space.records())


def parsed(quads):
    return list(ox.parse(quads, ox.RdfFormat.N_QUADS))


AWKWARD = "a <&\"'\\> _x0041_ \x01\r\ufffe{0} 顾客"


def test_a_record_is_whole_valid_and_the_same_in_both_forms(space):
    lineage = columns(**{AWKWARD: [field("a.x", "DIRECT", "INDIRECT/JOIN", "INDIRECT/WINDOW", description=AWKWARD)]})
    facets = parent("p", "r0") | {"errorMessage": {"message": AWKWARD}, "acme_own": {"n": [1.5, None, '<&\\">']}}
    events = [
        event(
            "FAIL",
            1,
            "a ->",
            run=AWKWARD,
            job=AWKWARD,
            run_facets=facets,
            outputs=[dataset("b", columnLineage=lineage)],
        ),
        event("START", 0, "a -> b", run_facets={"acme_own": {"text": '<&\\">\n'}}),
        event(None, 0, "a -> c", run=None),
        about(0, AWKWARD, schema=schema("x")),
    ]
    token = authenticated_user.set("ann")
    space.emit(events)
    authenticated_user.reset(token)
    rows = space.query("SELECT ?event { [] pg:original ?event ; pg:reportedBy 'ann' }")
    assert sorted(json.dumps(json.loads(row["event"]), sort_keys=True) for row in rows) == sorted(
        json.dumps(one, sort_keys=True) for one in events
    )
    for entry in space._store.log().entries(space._store.space_id()):
        again = encode_lineage_event(decode(entry.header, entry.xml).event)
        assert (again.header, again.xml) == (entry.header, entry.xml)
        assert parsed(write_quads(read_xml(entry.xml), entry.header.job)) == parsed(again.quads + again.shared_quads)
        assert ProvDocument.deserialize(io.BytesIO(entry.xml), format="xml").get_records()
        prov_schema().assertValid(etree.fromstring(entry.xml))
    check(union(space))
    before = quads_of(space)
    space.rebuild()
    assert quads_of(space) == before


def test_a_repeated_run_adds_only_its_own_quads(space):
    outputs = [dataset("b", columnLineage=columns(**{f"c{n}": [f"a.c{n}"] for n in range(30)}))]
    space.emit(event("COMPLETE", 0, "a ->", outputs=outputs))
    before = len(quads_of(space))
    space.emit(event("COMPLETE", 1, "a ->", outputs=outputs, run="r2"))
    assert 0 < len(quads_of(space)) - before <= 20


def test_passwords_are_masked_and_columns_named_so_are_not(space):
    variables = {"environmentVariables": [{"name": "DB_PASSWORD", "value": "hunter2"}]}
    source = dataset("a", dataSource={"uri": "postgres://ann:hunter2@db"}, schema=schema("password"))
    query = {"sql": {"query": "ALTER USER ann PASSWORD 'hunter2'; INSERT INTO b (secret) SELECT password FROM a"}}
    space.emit(
        event("COMPLETE", 0, "-> b", inputs=[source], facets=query, run_facets={"environmentVariables": variables})
    )
    assert "hunter2" not in next(iter(space.records())).xml
    assert "a.password -> b.secret" in shown(space.edges())


def test_writers_that_race_store_each_event_once(disk):
    def emit(_):
        with provgraph.open(disk.folder) as own:
            return sum(own.emit(one) for one in EVENTS)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(emit, range(4))) == len(list(disk.records())) == 3


def test_all_real_events_load_but_for_the_unfilled_template(space):
    folder = shared("corpus/openlineage")
    report = space.load(folder / "events", folder / "samples")
    (refused,) = (one for one in report.files if one.status != "success")
    assert refused.path.endswith("template.json")
    assert '"{{RUN_START_TIME}}" is a placeholder' in refused.problems[0].message
    filled = re.sub(
        r"\{\{\w+\}\}", "2024-01-01T00:00:00Z", (folder / "samples/food-delivery.template.json").read_text()
    )
    assert space.emit(json.loads(filled)) == 26
    found = shown(space.edges(), "basis")
    assert {
        "shop.main.raw_orders.status -> shop.main.orders row-control parsed",
        "default.t1.a -> default.t2.a observed",
        "default.cll_source2.a -> default.tbl1 row-control observed",
        "test.csv.a -> mock-project.test.upload.a observed",
    } <= found
    assert not any("no_such_column" in one or one.startswith("shop.main.customers") for one in found)


def test_every_facet_example_of_the_specification_is_taken(space):
    paths = sorted(shared("corpus/openlineage/spec/examples").glob("*/*.json"))
    for path in paths:
        facets = json.loads(path.read_text())
        made = event("COMPLETE", 0, run=str(path), facets=facets, run_facets=facets, outputs=[dataset("b", **facets)])
        assert space.emit(made) == 1
    assert len(space.jobs()[0].runs) == len(paths) > 20


def test_exported_records_load_as_the_events_that_they_hold(space, disk, tmp_path):
    space.emit([*EVENTS, event("FAIL", 9, "x -> y", job=AWKWARD + "&amp;")])
    space.export(tmp_path / "records", format="records")
    assert disk.load(tmp_path / "records").ok
    assert (disk.edges(), disk.jobs()) == (space.edges(), space.jobs())
    space.export(tmp_path / "all.xml", format="prov-xml")
    with provgraph.open(":memory:") as other:
        assert other.load(tmp_path / "all.xml").ok
        assert shown(other.edges()) == shown(space.edges())


def test_a_chinese_code_page_is_not_taken_for_a_western_one(loaded, space):
    loaded(json.dumps(event("START", 0, "客户订单 -> 销售报表"), ensure_ascii=False).encode("gb18030"))
    assert shown(space.edges()) == {"客户订单 -> 销售报表"}
