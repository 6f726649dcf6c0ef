import csv
import io
import json
import re

import pygraphviz
import pytest
from lxml import etree

NAMES = ['say "hi"', "a > b", "v1.2", "顾客 名", "x\\N &amp; <b>", "]; n0 -> n9 [", "=1+1", "`*a*` #35;", "end"]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@pytest.fixture(params=NAMES)
def awkward(request, space, load):
    name = request.param
    assert load(f"CREATE TABLE t AS SELECT {quoted(name)} AS v FROM {quoted(name)} WHERE f").ok
    return name, space.lineage("t.v", "limited")


def test_names_survive_in_json_csv_sparql_and_the_tree(awkward, space):
    name, trace = awkward
    assert json.loads(trace.render("json"))["edges"][0]["source_column"] in (name, "f")
    cells = {row["source_column"] for row in csv.DictReader(io.StringIO(trace.render("csv")))}
    assert cells == {"'" + name if name.startswith("=") else name, "f"}
    assert f"{name}.{name}" in str(trace)
    assert space.impact(f"{quoted(name)}.{quoted(name)}").origin == space.impact(f"{name}.{name}").origin
    assert space.query("ASK { VALUES ?n { UNDEF } ?s rdfs:label ?n }", parameters={"n": f"{name}.{name}"})


def test_graphviz_draws_names_as_text(awkward):
    name, trace = awkward
    graph = pygraphviz.AGraph(string=trace.render("dot"))
    assert (len(graph.nodes()), sorted(edge.attr["style"] or "" for edge in graph.edges())) == (4, ["", "dashed"])
    texts = [text.text for text in etree.fromstring(graph.draw(format="svg", prog="dot")).iter("{*}text")]
    assert texts.count(name) == 2


def test_mermaid_has_names_only_inside_labels_and_without_markup(awkward):
    name, trace = awkward
    text = trace.render("mermaid")
    labels = re.findall(r'\["([^"]*)"\]', text)
    assert [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels].count(name) == 2
    assert not any(mark in label for label in labels for mark in "<>&`*[]\\")
    grammar = r"flowchart LR|subgraph g\d|n\d|end|n\d (-->|-\.->\|row control\|) n\d|style n0 stroke-width:3px"
    assert all(re.fullmatch(grammar, line.strip()) for line in re.sub(r'\["[^"]*"\]', "", text).splitlines())


def test_the_tree_shows_a_shared_branch_once_and_marks_control(space, load):
    load("""CREATE TABLE b AS SELECT x FROM a;
        CREATE TABLE l AS SELECT x FROM b;
        CREATE TABLE r AS SELECT x FROM b;
        CREATE TABLE t AS SELECT CASE WHEN l.x > 0 THEN r.x END AS v FROM l JOIN r ON true WHERE r.f""")
    tree = str(space.lineage("t.v", "complete", control_kind="column"))
    assert tree.split("\n\n")[0].splitlines() == [
        "t.v",
        "├── r.x  CASE WHEN l.x > 0 THEN r.x END  (script.sql:4)",
        "│   └── b.x  (script.sql:3)",
        "│       └── a.x  (script.sql:1)",
        "└╌╌ [column control] l.x  CASE WHEN l.x > 0 THEN r.x END  (script.sql:4)",
        "    └── b.x  (shown elsewhere)",
    ]


def test_the_tree_names_every_node(space):
    space.load_demo()
    for trace in (space.impact("dim_date", "complete"), space.lineage("monthly_revenue", "complete")):
        assert [node.name for node in trace.nodes if (node.column or node.dataset) not in str(trace)] == []


def test_a_long_chain_starts_again_at_the_margin(space, load):
    load(";".join(f"CREATE TABLE t{n + 1} AS SELECT x FROM t{n}" for n in range(1100)))
    lines = str(space.lineage("t1100.x")).splitlines()
    assert max(map(len, lines)) < 220
    assert any("t0.x" in line for line in lines)


def test_control_characters_in_names_are_escaped(space, load):
    load('CREATE TABLE t AS SELECT "\x1b[2Jx" AS v FROM a')
    assert "\x1b" not in str(space.lineage("t.v"))


def test_json_has_the_fields_of_the_interface(space):
    space.load_demo()
    trace = space.impact("accounting.customer.fax").to_dict()
    assert {"origin", "direction", "control", "truncated", "edges", "nodes", "references"} <= trace.keys()
    assert {"id", "namespace", "dataset", "column", "type", "depth", "via"} <= trace["nodes"][0].keys()
    assert (trace["references"][0]["file"], trace["references"][0]["line"]) == ("demo/staging_customer.sql", 4)
    assert list(space.lineage("staging.sale.amount").to_pandas().columns[:10]) == [
        *(f"{end}_{part}" for end in ("source", "target") for part in ("namespace", "dataset", "column")),
        *("kind", "job", "basis", "expression"),
    ]
