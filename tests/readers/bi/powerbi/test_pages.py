import json

from tests.readers.bi.samples import bim, read, table, zipped
from tests.readers.etl.lineage import edges, messages

LEVELS = [{"name": "h", "levels": [{"name": "Top", "column": "d"}]}]
MODEL = bim(table("t", "a b c d", hierarchies=LEVELS, measures=[{"name": "n", "expression": "1"}]))
FROM = [{"Name": "x", "Entity": "t"}]
WANTED = {"m.t.a -> r.p.a", "m.t.n -> r.p.n", "m.t.d -> r.p.d", "m.t.d #> r.p", "m.t.b #> r.p"}


def shown(**reference):
    source = {"Expression": {"SourceRef": reference}}
    return [
        {"Aggregation": {"Expression": {"Column": {**source, "Property": "a"}}, "Function": 0}},
        {"Measure": {**source, "Property": "n"}},
        {"HierarchyLevel": {"Expression": {"Hierarchy": {**source, "Hierarchy": "h"}}, "Level": "Top"}},
    ]


def column(name, **reference):
    return {"Column": {"Expression": {"SourceRef": reference}, "Property": name}}


FILTERS = [
    {"filter": {"From": FROM, "Where": [{"Condition": {"In": {"Expressions": [column("b", Source="x")]}}}]}},
    {"field": column("c", Entity="t")},
]


def test_template_has_its_pages():
    visual = {"singleVisual": {"visualType": "table", "prototypeQuery": {"From": FROM, "Select": shown(Source="x")}}}
    page = {"displayName": "p", "filters": json.dumps(FILTERS), "visualContainers": [{"config": json.dumps(visual)}]}
    files = {"DataModelSchema": MODEL, "Report/Layout": json.dumps({"sections": [page]})}
    reading = read("m.pbit", zipped({name: text.encode("utf-16-le") for name, text in files.items()}))
    assert (messages(reading), edges(reading, "p")) == ("", {edge.replace("r.p", "m.p") for edge in WANTED})


def test_project_has_the_pages_of_the_reports_that_use_the_model():
    state = {"Values": {"projections": [{"field": one} for one in shown(Entity="t")]}}
    beside = {}
    for report, model in (("r", "m"), ("other", "elsewhere")):
        files = {
            "definition.pbir": {"datasetReference": {"byPath": {"path": f"../{model}.SemanticModel"}}},
            "definition/pages/1/page.json": {"displayName": "p", "filterConfig": {"filters": FILTERS}},
            "definition/pages/1/visuals/2/visual.json": {"visual": {"query": {"queryState": state}}},
        }
        beside |= {f"{report}.Report/{path}": json.dumps(value) for path, value in files.items()}
    reading = read("m.SemanticModel/model.bim", MODEL, beside=beside)
    assert (messages(reading), edges(reading, "p")) == ("", WANTED)

    reading = read("m.SemanticModel/model.bim", MODEL, beside=beside | {"r.Report/report.json": "{"})
    assert reading.status == "partial" and "r.Report/report.json, line 1" in messages(reading)
