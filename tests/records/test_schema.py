"""The bundled PROV-XML schema accepts and refuses what the W3C's does."""

from itertools import product

import pytest
from lxml import etree

from provgraph.model.prov import DICTIONARY_KINDS, KINDS, PROV, TIMES
from provgraph.records.schema import schema_fault
from tests.support import W3C_SCHEMA, prov_schema, shared

CORE_KINDS = [kind for kind in KINDS if kind not in (*DICTIONARY_KINDS, "description", "other")]
ATTRIBUTES = [
    "",
    *(
        f"<prov:{name}>a</prov:{name}>" * count
        for name in ("label", "location", "role", "type", "value")
        for count in (1, 2)
    ),
    '<prov:label xml:lang="en">a</prov:label>',
    '<prov:label xsi:type="xsd:integer">1</prov:label>',
    '<prov:type xsi:type="xsd:QName">x:a</prov:type>',
    '<prov:type xsi:type="xsd:QName">undeclared:a</prov:type>',
    '<prov:type xsi:type="prov:InternationalizedString" xml:lang="en">a</prov:type>',
    "<prov:type><x:nested/></prov:type>",
    "<prov:type>a</prov:type><prov:label>a</prov:label>",
    "<prov:unknown>a</prov:unknown>",
    '<x:a xsi:type="xsd:integer">1</x:a>',
    '<x:a xsi:type="xsd:integer">a</x:a>',
    "<x:a>a</x:a><prov:label>a</prov:label>",
]


def document(kind, children, identifier=""):
    return (
        f'<prov:document xmlns:prov="{PROV}" xmlns:x="urn:x" xmlns:xsd="http://www.w3.org/2001/XMLSchema"'
        f' xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">'
        f"<prov:{kind} {identifier}>{children}</prov:{kind}></prov:document>"
    ).encode()


@pytest.mark.parametrize("kind", CORE_KINDS)
def test_the_bundled_schema_agrees_with_the_w3c_schema(kind):
    shared(W3C_SCHEMA)
    arguments = [
        f"<prov:{name}>2024-01-01T00:00:00Z</prov:{name}>" if name in TIMES else f'<prov:{name} prov:ref="x:a"/>'
        for name in KINDS[kind].arguments
    ]
    verdicts = set()
    for count, attributes, identifier in product(range(len(arguments) + 1), ATTRIBUTES, ("", 'prov:id="x:b"')):
        xml = document(kind, "".join(arguments[:count]) + attributes, identifier)
        verdicts.add(is_valid := prov_schema().validate(etree.fromstring(xml)))
        assert (schema_fault(xml) is None) == is_valid, xml
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("kind", "children"),
    [
        ("agent", "<prov:value>a</prov:value>"),
        ("entity", "<prov:role>a</prov:role>"),
        ("entity", '<prov:label xsi:type="xsd:integer">1</prov:label>'),
        ("entity", "<prov:type><x:nested/></prov:type>"),
    ],
)
def test_an_attribute_of_the_wrong_statement_or_type_is_refused(kind, children):
    assert schema_fault(document(kind, "<prov:label>a</prov:label>")) is None
    assert schema_fault(document(kind, children))
