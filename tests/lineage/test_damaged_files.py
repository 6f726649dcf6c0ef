"""A damaged file of any format is an error, its edges stay, and answers name it."""

import pytest

from tests.readers.bi import samples
from tests.readers.etl import kettle_xml, ssis_xml
from tests.support import ROOT, write

TMDL = """table Orders
\tcolumn a
\t\tsourceColumn: a
\tpartition Orders = m
\t\tsource = Sql.Database("db1", "Sales"){[Schema="dbo", Item="s"]}[Data]
"""
WORKBOOK = samples.workbook(samples.data_source("<relation name='t' table='[dbo].[s]' type='table'/>"))
# Each reads the table s.
FILES = {
    "model.tmdl": TMDL,
    "m.bim": samples.bim(samples.table("Orders", "a", samples.from_database("s"))),
    "w.twb": WORKBOOK,
    "w.twbx": samples.zipped({"w.twb": WORKBOOK}),
    "r.rdl": samples.report(
        samples.dataset(sql="SELECT a, b, c FROM s WHERE a &lt; 1"), samples.textbox("=Fields!a.Value")
    ),
    "a.ktr": kettle_xml.transformation(kettle_xml.query(), kettle_xml.table(x="a")),
    "p.dtsx": ssis_xml.package(ssis_xml.flow(ssis_xml.source(), ssis_xml.target("S>0", x="S.a"))),
    "wf.xml": (ROOT / "data/demo/staging_spend.xml").read_text().replace('"expense"', '"s"'),
}
OTHERS = {
    "links.csv": "Source table,Source column,Target table,Target column\ns,a,t,b\n",
    "mapping.csv": "Source table,Source column,Target table,Target column\ns,a,t,b\n",
    "r.ttl": "@prefix prov: <http://www.w3.org/ns/prov#> .\n<urn:x:t> prov:wasDerivedFrom <urn:x:s> .\n",
    "manifest.json": (ROOT / "data/demo/manifest.json").read_bytes(),
}
JUNK = {
    "prose": "table of contents\nsource and target are below\n",
    "words": "hello\nworld\n",
    "page": "<html><body><h1>404</h1></body></html>",
    "pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:abc\nsize 12\n",
    "settings": "name: x\nparts:\n  one: 1\n",
}


@pytest.mark.parametrize("name", [*FILES, *OTHERS])
def test_damaged_file_is_an_error_and_keeps_its_edges(space, tmp_path, name):
    write(tmp_path / "p", {name: (FILES | OTHERS)[name]})
    space.load("p")
    edges = space.edges()
    for kind, text in JUNK.items():
        write(tmp_path / "p", {name: text})
        assert [file.status for file in space.load("p").files if file.problems] == ["other-error"], kind
        assert space.edges() == edges != []
        assert space.lineage(edges[0].target_id).unread == [f"p/{name}"]


@pytest.mark.parametrize("text", JUNK.values())
def test_damaged_table_of_a_model_is_an_error_and_keeps_its_edges(space, tmp_path, text):
    write(
        tmp_path, {"p/model.tmdl": "model Model\n\tculture: en-US\n\nref table Orders\n", "p/tables/Orders.tmdl": TMDL}
    )
    assert space.load("p").ok
    edges = space.edges()
    write(tmp_path, {"p/tables/Orders.tmdl": text})
    assert "tables/Orders.tmdl, line 1" in space.load("p").files[0].problems[0].message
    assert space.edges() == edges != []


def test_kind_of_tmdl_object_that_is_new_is_passed_over(space, load):
    assert load({"model.tmdl": f"novelty One\n\tsetting: 1\n\n{TMDL}"}).ok
    assert space.edges()


@pytest.mark.parametrize("name", FILES)
def test_file_that_was_never_whole_mentions_its_tables(space, load, name):
    content = FILES[name] if isinstance(FILES[name], bytes) else FILES[name].encode()
    load("CREATE TABLE s (a int); CREATE TABLE a (s int); CREATE TABLE orders (a int);")
    cut = content + b"!?" if name == "model.tmdl" else content[:-30]
    assert load({name: cut + b"\n!" * (name == "model.tmdl")}).files[0].status in ("other-error", "syntax-error")
    assert [space.impact(table).unread for table in ("s", "a", "orders")] == [[name], [], []]


def test_sheet_row_that_gives_no_link_is_reported_as_unread(space, load):
    load("CREATE TABLE s (a int); CREATE TABLE u (a int);")
    load({"links.csv": "Source table,Source column,Target table,Target column\nu,a,v,b\ns,see notes,t,b\n"})
    assert [space.impact(table).unread for table in "su"] == [["links.csv"], []]
