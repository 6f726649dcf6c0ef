"""Each syntax is read whole, or refused whole with its line."""

import json

import pyoxigraph as ox
import pytest

from provgraph.model.prov import RDF, XSD, Literal
from provgraph.readers.prov import names as limits
from provgraph.readers.prov.detection import syntax_of
from tests.readers.prov.samples import EX, PROV, by_prov, document, edges, graph, relation, turtle, xml

TURTLE = turtle('ex:b a prov:Entity ; rdfs:label "Größe"@de ; ex:n 1.50 ; prov:wasDerivedFrom ex:a .')
XML = xml(
    '<prov:entity prov:id="ex:b"><prov:label xml:lang="de">Größe</prov:label><ex:n xsi:type="xsd:decimal">1.50</ex:n>'
    "</prov:entity>\n" + relation("wasDerivedFrom", generatedEntity="ex:b", usedEntity="ex:a")
)
JSON = json.dumps(
    {
        "entity": {"ex:b": {"prov:label": {"$": "Größe", "lang": "de"}, "ex:n": {"$": "1.50", "type": "xsd:decimal"}}},
        "wasDerivedFrom": {"_:1": {"prov:generatedEntity": "ex:b", "prov:usedEntity": "ex:a"}},
        "prefix": {"ex": EX},
    },
    ensure_ascii=False,
    indent=1,
)
RDF_XML = f'<rdf:RDF xmlns:rdf="{RDF}"\n xmlns:prov="{PROV}">\n%s\n</rdf:RDF>'


def as_rdf(syntax):
    return ox.serialize(ox.parse(TURTLE, ox.RdfFormat.TURTLE), format=syntax).decode()


PROV_N = f"""document prefix ex <{EX}>
entity(ex:b, [prov:label="Größe"@de, ex:n="1.50" %% xsd:decimal]) wasDerivedFrom(ex:b, ex:a)
endDocument"""
PROV_JSONLD = by_prov(JSON.encode(), "json").serialize(format="jsonld")
FORMS = {"xml": XML, "json": JSON, "turtle": TURTLE, "prov-n": PROV_N, "prov-jsonld": PROV_JSONLD} | {
    name: as_rdf(getattr(ox.RdfFormat, name)) for name in ("TRIG", "N_TRIPLES", "N_QUADS", "RDF_XML", "JSON_LD")
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_every_syntax_and_encoding_gives_the_same_graph(form, encoding):
    found = graph(FORMS[form].replace("\n", "\r\n").encode(encoding))
    assert found == graph(TURTLE)
    assert f'<{EX}b> <{EX}n> "1.50"^^<{XSD}decimal> <urn:job> .' in found
    assert f'<{EX}b> <http://www.w3.org/2000/01/rdf-schema#label> "Größe"@de <urn:job> .' in found


@pytest.mark.parametrize("form", FORMS)
def test_a_file_is_told_by_its_content_whatever_its_name(load, space, form):
    assert load({"export.sql": FORMS[form]}).ok
    assert [edge.basis for edge in space.edges()] == ["imported"]
    assert len(space.lineage(EX + "b").edges) == 1


def test_a_declared_encoding_is_used():
    text = '<?xml version="1.0" encoding="KOI8-R"?>' + xml('<prov:entity prov:id="ex:ж"/>')
    assert document(text.encode("koi8-r")).statements[0].id == EX + "ж"


def test_a_named_graph_is_a_bundle():
    (bundle,) = document(f"<{EX}b> <{PROV}wasDerivedFrom> <{EX}a> <{EX}g> .").bundles
    assert (bundle.id, [one.kind for one in bundle.statements]) == (EX + "g", ["wasDerivedFrom"])


@pytest.mark.parametrize(
    "text",
    [
        f"-- {PROV}\nSELECT 1",
        f"SELECT '<prov:document xmlns:prov=\"{PROV}\"/>'",
        "<document><title>prov</title></document>",
        f'<html xmlns:prov="{PROV}"/>',
        '{"entity": {"name": "Order"}, "agent": "x"}',
        '{"job": {"namespace": "a", "name": "b"}, "run": {"runId": "1"}}',
        '{"prefix": "v", "used": true}',
        '{"@context": {"name": "http://schema.org/name"}, "name": "x"}',
        "@prefix ex: <http://example.org/> . ex:a ex:b ex:c .",
        f"# Notes\nSee <{PROV}>.",
        f"# A query\nPREFIX prov: <{PROV}>\nSELECT * {{ ?a prov:used ?b }}",
        "",
    ],
)
def test_other_files_are_not_claimed(text):
    assert syntax_of(text.encode()) is None


def entity(body):
    return xml(f'<prov:entity prov:id="ex:e">\n{body}</prov:entity>')


def as_json(body):
    return '{"prefix": {"prov": "' + PROV + '", "ex": "' + EX + '"},\n' + body + "}"


MALFORMED = {
    "unclosed element": (entity("<ex:a>"), 3, "not well formed"),
    "loose text": (entity("<ex:a/>\nstray"), 4, "loose text"),
    "text in a reference": (xml('<prov:used>\n<prov:entity prov:ref="ex:e">x</prov:entity></prov:used>'), 3, "loose"),
    "unknown statement": (xml("\n<prov:wasDerivedfrom/>"), 3, "not a PROV statement"),
    "unknown prefix": (xml('<prov:entity prov:id="no:e"/>'), 2, 'prefix "no"'),
    "id with no prefix": (xml('<prov:entity id="ex:e"/>'), 2, "write prov:id"),
    "bad time": (xml("\n" + relation("used", activity="ex:a", time="yesterday")), 3, "not a time"),
    "bad language": (entity('<prov:label xml:lang="a b">x</prov:label>'), 3, "language tag"),
    "two subjects": (
        xml('<prov:used><prov:activity prov:ref="ex:a"/>\n<prov:activity prov:ref="ex:b"/></prov:used>'),
        3,
        "more than one",
    ),
    "bundle in a bundle": (
        xml('<prov:bundleContent prov:id="ex:a">\n<prov:bundleContent prov:id="ex:b"/></prov:bundleContent>'),
        3,
        "another bundle",
    ),
    "undefined entity": (entity("<ex:a>&nbsp;</ex:a>"), 3, "nbsp"),
    "deep XML": (entity("<ex:a>" * 150 + "</ex:a>" * 150), 3, "nested more than 100"),
    "deeper XML": (entity("<ex:a>" * 9000 + "</ex:a>" * 9000), 3, "nested more than 100"),
    "cut JSON": (as_json('"entity": {\n"ex:e": {"ex:a": }}'), 3, "malformed"),
    "unknown section": (as_json('"entity": {},\n"wasDerivedfrom": {}'), 3, "not a kind"),
    "section as a list": (as_json('"entity": []'), 2, "must be a JSON object"),
    "null value": (as_json('"entity": {"ex:e": {\n"ex:a": null}}'), 3, "must be a string, a number"),
    "half a character": (as_json('"entity": {"ex:e": {\n"ex:a": "\\ud800"}}'), 3, "half of a character"),
    "deep JSON": (as_json('"entity": ' + "[" * 100_000), 2, "nested more than 100"),
    "bad Turtle": (turtle("ex:a a prov:Entity .\nex:b no:c ex:d ."), 3, "no:"),
    "bad N-Quads": (f"<a:a> <{PROV}used> <a:b> <a:g> .\n<a:a> <a:b> <a:c> <a:g> .\n<a:a> <a:b> .", 3, "malformed"),
    "quoted triple": (turtle("ex:a ex:b <<( ex:a ex:b ex:c )>> ."), 2, "quoted"),
    "deeply quoted triples": (turtle("ex:a ex:b " + "<<( <a:a> <a:b> " * 50_000), 2, "nested more than 100"),
    "bad RDF/XML": (RDF_XML % '<prov:Entity\n rdf:about="a"/>\n<prov:Entity rdf:ID="1 2"/>', 5, "malformed"),
    "remote context": (f'{{"@id": "{PROV}a",\n"@context": "http://context.invalid/"}}', 2, "never fetched"),
    "PROV-N": (f"document\nprefix ex <{EX}>\nentity(ex:e\nendDocument", 4, "malformed"),
    "JSON with a comment": ("// exported\n" + JSON, 1, "malformed"),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_malformed_input_is_refused_whole_with_its_line(load, space, case):
    text, line, cause = MALFORMED[case]
    (report,) = load({"file": text}).files
    (problem,) = report.problems
    assert cause in problem.message
    assert (problem.line, report.status) == (line, "other-error")
    assert not list(space.query(f"SELECT ?s {{ ?s ?p ?o FILTER STRSTARTS(STR(?s), '{EX}') }}"))


def test_a_file_past_the_limit_of_statements_is_refused(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STATEMENTS", 1)
    for report in load({"a": XML, "b": JSON, "c": TURTLE}).files:
        assert "which is the limit" in report.problems[0].message


@pytest.mark.parametrize(
    "body", [entity("<ex:a>&e;</ex:a>"), RDF_XML % "<prov:Entity><prov:value>&e;</prov:value></prov:Entity>"]
)
@pytest.mark.parametrize(
    "doctype",
    [
        '<!DOCTYPE d [<!ENTITY e SYSTEM "outside.txt">]>',
        '<!DOCTYPE d SYSTEM "outside.dtd">',
        '<!DOCTYPE d [<!ENTITY % p SYSTEM "outside.dtd"> %p;]>',
    ],
)
def test_no_dtd_or_external_entity_is_loaded(load, tmp_path, body, doctype):
    (tmp_path / "outside.txt").write_text("outside")
    (tmp_path / "outside.dtd").write_text('<!ENTITY e "outside">')
    (report,) = load({"file.xml": f"\n{doctype}\n{body}"}).files
    assert [(one.line, "never loaded" in one.message) for one in report.problems] == [(2, True)]


def test_the_files_own_entities_are_expanded_but_may_not_multiply(load):
    text = f'<!DOCTYPE d [<!ENTITY ex "{EX}">]>' + RDF_XML % '<prov:Entity rdf:about="&ex;e"/>'
    assert document(text).statements[0].id == EX + "e"
    layers = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    (report,) = load({"file": f'<!DOCTYPE d [<!ENTITY e0 "x">{layers}]>' + entity("<ex:a>&e9;</ex:a>")}).files
    assert "amplification" in report.problems[0].message


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("<ex:a>one<!-- c -->two<?p i?><![CDATA[<3>]]></ex:a>", Literal("onetwo<3>")),
        ("<ex:a>one <b>two</b> three</ex:a>", Literal("one <b>two</b> three", RDF + "XMLLiteral")),
        ('<ex:a unit="kg">3</ex:a>', Literal(f'<ex:a xmlns:ex="{EX}" unit="kg">3</ex:a>', RDF + "XMLLiteral")),
        ("<ex:a> a_x0020_b </ex:a>", Literal(" a_x0020_b ")),
    ],
)
def test_no_text_is_dropped(body, value):
    assert document(entity(body)).statements[0].attributes == ((EX + "a", value),)


def test_json_keeps_repeated_keys_and_the_spelling_of_numbers():
    first, second = document(as_json('"entity": {"ex:e": {"ex:a": [1.50, 3000000000]},\n"ex:e": {}}')).statements
    assert first.values(EX + "a") == [Literal("1.50", XSD + "double"), Literal("3000000000", XSD + "long")]
    assert (first.line, second.line) == (2, 3)


def test_angle_brackets_in_text_are_not_nesting():
    code = "out << x " * 200
    assert (
        document(turtle(f'ex:e prov:value "{code}", """a "b"\n{code}""" .')).statements[0].text(PROV + "value") == code
    )


def test_what_is_not_prov_is_kept():
    assert f'<{EX}x> <{EX}y> "z" <urn:job> .' in graph(turtle('ex:e a prov:Entity . ex:x ex:y "z" .'))
    assert any(">text</ex:note>" in quad for quad in graph(xml("<prov:other><ex:note>text</ex:note></prov:other>")))


def test_a_misspelt_argument_is_reported(load, space):
    (report,) = load({"f": xml(relation("wasDerivedFrom", generatedEntity="ex:b", usedentity="ex:a"))}).files
    assert (report.status, report.problems[0].fragment, edges(space)) == ("partial", "prov:usedentity", set())
