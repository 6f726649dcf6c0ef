"""Whatever a document holds, its record is valid, other libraries read it, and nothing is lost."""

import pyoxigraph as ox
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from provgraph.model.prov import (
    DICTIONARY_KINDS,
    ELEMENTS,
    KINDS,
    PG,
    PROV,
    RDF,
    TIMES,
    XSD,
    Bundle,
    Document,
    Entry,
    Literal,
    Statement,
)
from provgraph.records.imported.provxml import write_xml
from provgraph.records.imported.record import decode_document, document_from, encode_document
from tests.readers.prov.samples import EX, by_prov, graph, turtle
from tests.support import prov_schema

TRICKY = ["_x0041_", "%", "%2F", "#", "/", ":", "1", "é", "😀", " ", "\r\n", "\x01", "\ufffe", "<&\"'>", "\\", ".", "a"]
texts = st.lists(st.sampled_from(TRICKY) | st.characters(exclude_categories=["Cs"]), max_size=4).map("".join)
namespaces = st.sampled_from([EX, EX, "urn:uuid:", PROV, PG, XSD, XSD[:-1], RDF, "http://é/", "http://a:b/", "x"])
special = [PROV + name for name in ("label", "type", "value", "role", "location", "entity", "time", "id")]
iris = st.builds(str.__add__, namespaces, texts) | st.sampled_from([*special, PG + "attribute"])
datatypes = ["string", "int", "double", "dateTime", "anyURI", "QName", "ID", "boolean", "gYear", "anySimpleType", "no"]
lexical = texts | st.sampled_from(["1", " 01 ", "INF", "true", "12345-01-01T00:00:00Z", "2020-01-01T24:00:00"])
values = st.one_of(
    iris,
    st.builds(Literal, lexical, st.sampled_from(["", *(XSD + name for name in datatypes)]) | iris, st.just("")),
    st.builds(Literal, texts, st.just(""), st.sampled_from(["en", "pt-BR", "a", "en-a"])),
)
times = st.sampled_from(["2020-01-01T00:00:00.123456789Z", "0001-01-01T24:00:00", "2020-01-01T00:00:00-14:00"])


@st.composite
def statements(draw):
    kind = draw(st.sampled_from(list(KINDS)))
    named = iris if kind in (*ELEMENTS, "description") else st.none() | iris
    entries = st.builds(Entry, values, st.none() if kind == "derivedByRemovalFrom" else iris)
    return Statement(
        kind,
        draw(named),
        tuple(draw(st.none() | (times if name in TIMES else iris)) for name in KINDS[kind].arguments),
        tuple(draw(st.lists(st.tuples(iris, values), max_size=3, unique=True))),
        tuple(draw(st.lists(entries, max_size=2))) if kind in DICTIONARY_KINDS else (),
    )


some = st.lists(statements(), max_size=3).map(tuple)
prefixes = st.tuples(st.sampled_from(["", "ex", "prov", "xsi", "xml", "pg", "1", "ns1"]), namespaces)
documents = st.builds(
    Document,
    some,
    st.lists(st.builds(Bundle, iris, some), max_size=2, unique_by=lambda bundle: bundle.id).map(tuple),
    st.lists(prefixes, max_size=3).map(tuple),
)


def meaning(document):
    def plain(value):
        return value._replace(datatype="") if isinstance(value, Literal) and value.datatype == XSD + "string" else value

    return [
        (name, [(*one[:3], {(key, plain(value)) for key, value in one.attributes}, one.entries) for one in own])
        for name, own in ((None, document.statements), *document.bundles)
    ]


@settings(max_examples=200)
@given(documents)
def test_any_document_gives_a_valid_record_that_reads_back(document):
    xml, quads = encode_document(document, "urn:job")
    prov_schema().assertValid(etree.fromstring(xml))
    by_prov(xml, "xml")
    again, same_quads = decode_document(xml, "urn:job")
    assert meaning(again) == meaning(document) == meaning(document_from(write_xml(document, valid=False)))
    assert same_quads == quads
    parsed = list(ox.parse(quads, ox.RdfFormat.N_QUADS))
    assert len(parsed) == quads.count("\n") == quads.count(" .\n")
    assert not any(isinstance(term, ox.BlankNode) for quad in parsed for term in quad)


def test_a_relation_is_written_both_plainly_and_qualified():
    for text in ("ex:b prov:wasRevisionOf ex:a .", "ex:b prov:qualifiedRevision [ prov:entity ex:a ] ."):
        predicates = {quad.split()[1] for quad in graph(turtle(text)) if quad.startswith(f"<{EX}b>")}
        expected = ("wasRevisionOf", "wasDerivedFrom", "qualifiedRevision", "qualifiedDerivation")
        assert predicates == {f"<{PROV}{name}>" for name in expected}
