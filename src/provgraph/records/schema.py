"""An XML Schema for the PROV-XML of records, generated from the kinds of PROV statement.

The W3C's own schema is not bundled. This one covers PROV-XML's core, which is all that a record uses, and a test
compares the two wherever the W3C's is at hand.
"""

from functools import cache

from lxml import etree

from provgraph.model.prov import DICTIONARY_KINDS, KINDS, LABEL, PROV, PROV_ATTRIBUTES, TIMES, VALUE

_OTHERS = '<any namespace="##other" processContents="lax" minOccurs="0" maxOccurs="unbounded"/>'
_ID = '<attribute name="id" type="QName" form="qualified"/>'


def schema_fault(xml: bytes) -> str | None:
    """Return the first reason that a record is not valid PROV-XML, or None if it is valid."""
    parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True, huge_tree=True)
    try:
        record_schema().assertValid(etree.fromstring(xml, parser))
    except (etree.XMLSyntaxError, etree.DocumentInvalid) as error:
        return str(error).replace(f"{{{PROV}}}", "prov:")
    return None


def _statement(name: str) -> str:
    kind = KINDS[name]
    arguments = "".join(
        f'<element name="{argument}" type="{"dateTime" if argument in TIMES else "prov:Reference"}"'
        f' minOccurs="{int(position < kind.required)}"/>'
        for position, argument in enumerate(kind.arguments)
    )
    attributes = "".join(
        f'<element name="{attribute.removeprefix(PROV)}"'
        f' type="{"prov:InternationalizedString" if attribute == LABEL else "anySimpleType"}"'
        f' minOccurs="0" maxOccurs="{1 if attribute == VALUE else "unbounded"}"/>'
        for attribute, kinds in PROV_ATTRIBUTES.items()
        if name in kinds
    )
    rest = f"{attributes}{_OTHERS}</sequence>{_ID}" if kind.rdf_class else "</sequence>"
    return f'<element name="{name}"><complexType><sequence>{arguments}{rest}</complexType></element>'


@cache
def record_schema() -> etree.XMLSchema:
    kinds = [name for name in KINDS if name not in (*DICTIONARY_KINDS, "description", "other")]
    text = f"""
        <schema xmlns="http://www.w3.org/2001/XMLSchema" xmlns:prov="{PROV}" targetNamespace="{PROV}"
                elementFormDefault="qualified">
          <complexType name="Reference">
            <attribute name="ref" type="QName" form="qualified" use="required"/>
          </complexType>
          <complexType name="InternationalizedString">
            <simpleContent><extension base="string"><anyAttribute processContents="skip"/></extension></simpleContent>
          </complexType>
          <group name="statement"><choice>
            {"".join(map(_statement, kinds))}
            <element name="other"><complexType><sequence>{_OTHERS}</sequence></complexType></element>
          </choice></group>
          <element name="document"><complexType><choice minOccurs="0" maxOccurs="unbounded">
            <group ref="prov:statement"/>
            <element name="bundleContent">
              <complexType><group ref="prov:statement" minOccurs="0" maxOccurs="unbounded"/>{_ID}</complexType>
            </element>
          </choice></complexType></element>
        </schema>"""
    return etree.XMLSchema(etree.XML(text))
