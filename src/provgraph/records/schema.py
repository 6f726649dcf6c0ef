"""The form of a record, as an XML Schema made from the kinds of PROV statement."""

from functools import cache

from lxml import etree

from provgraph.model.prov import DICTIONARY_KINDS, KINDS, PROV, TIMES

_OTHERS = '<any namespace="##other" processContents="lax" minOccurs="0" maxOccurs="unbounded"/>'
_ID = '<attribute name="id" type="QName" form="qualified"/>'
_ATTRIBUTES = "".join(
    f'<element name="{name}" minOccurs="0" maxOccurs="{most}"/>'
    for name, most in (*((name, "unbounded") for name in ("label", "location", "role", "type")), ("value", 1))
)


def schema_fault(xml: bytes) -> str | None:
    """What is first wrong with a record, if anything."""
    parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True, huge_tree=True)
    try:
        _schema().assertValid(etree.fromstring(xml, parser))
    except (etree.XMLSyntaxError, etree.DocumentInvalid) as error:
        return str(error).replace(f"{{{PROV}}}", "prov:")
    return None


def _statement(name: str) -> str:
    kind = KINDS[name]
    arguments = "".join(
        f'<element name="{argument}" type="{"dateTime" if argument in TIMES else "prov:Reference"}"'
        f' minOccurs="{int(place < kind.required)}"/>'
        for place, argument in enumerate(kind.arguments)
    )
    rest = f"{_ATTRIBUTES}{_OTHERS}</sequence>{_ID}" if kind.rdf_class else "</sequence>"
    return f'<element name="{name}"><complexType><sequence>{arguments}{rest}</complexType></element>'


@cache
def _schema() -> etree.XMLSchema:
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
