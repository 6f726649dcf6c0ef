"""Parses XML without ever opening another file."""

import re
from copy import deepcopy
from xml.sax.saxutils import escape

from lxml import etree

from provgraph.model.errors import InputError
from provgraph.readers.prov.names import MAX_DEPTH, too_deep

Element = etree._Element

_DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*\?>")
_BEFORE_DOCTYPE = re.compile(r"(?:\s+|<!--.*?-->|<\?.*?\?>)*+(?=<!DOCTYPE)", re.DOTALL)
_OUTSIDE = re.compile(r"""<!(?:DOCTYPE|ENTITY)\s+[^\s>\[]+\s+(?:SYSTEM|PUBLIC)\b|<!ENTITY\s+%|<!ATTLIST""")
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_TOO_DEEP = "/*" * (MAX_DEPTH + 1)


def parse(text: str) -> Element:
    """Entities that the file itself defines are expanded, as RDF/XML often abbreviates namespaces with them."""
    text = _DECLARATION.sub(lambda match: "\n" * match.group().count("\n"), text)  # the text is decoded already
    doctype = _BEFORE_DOCTYPE.match(text)
    if doctype and (outside := _OUTSIDE.search(text, doctype.end())):
        raise InputError(
            "the file relies on a DTD or an external entity, and those are never loaded. "
            "Write their text into the file, and remove the DOCTYPE.",
            text.count("\n", 0, outside.start()) + 1,
            outside.group(),
        )
    parser = etree.XMLParser(
        resolve_entities="internal",  # type: ignore[arg-type]
        load_dtd=False,
        no_network=True,
        huge_tree=not doctype,  # with entities, the parser's own limits stop one that multiplies
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(text.encode(errors="surrogatepass"), parser)
    except etree.XMLSyntaxError as error:
        line = error.lineno or 1
        if "Excessive depth" in error.msg:
            raise too_deep(line) from None
        cause = re.sub(r"(, see xmlCtxt\w+\.?)?, line \d+, column \d+$", "", error.msg).strip().rstrip(".")
        raise InputError(f"the XML is not well formed: {cause}.", line) from None
    deep = root.xpath(_TOO_DEEP)
    if isinstance(deep, list) and deep and isinstance(deep[0], Element):
        raise too_deep(line_of(deep[0]))
    return root


def line_of(element: Element) -> int:
    line: object = element.sourceline
    return line if isinstance(line, int) else 1


def outer_xml(element: Element) -> str:
    """Without indentation, and with just the namespaces that it uses."""
    copy = deepcopy(element)
    for one in copy.iter():
        if _only_indented(one):
            one.text = None
            for child in one:
                child.tail = None
    return etree.tostring(copy, encoding="unicode", with_tail=False)


def inner_xml(element: Element) -> str:
    if _only_indented(element):
        return "".join(map(outer_xml, element))
    return escape(element.text or "") + "".join(outer_xml(child) + escape(child.tail or "") for child in element)


def _only_indented(element: Element) -> bool:
    texts = (element.text, *(child.tail for child in element))
    kept = any(one.get(_SPACE) == "preserve" for one in (element, *element.iterancestors()))
    return len(element) > 0 and not kept and all(text and text.isspace() and "\n" in text for text in texts)


def refuse_loose_text(element: Element) -> None:
    """Text between the children of an element has no place in PROV, and must not be lost unnoticed."""
    for holder, text in ((element, element.text), *((child, child.tail) for child in element)):
        if text and not text.isspace():
            line = line_of(holder) + text[: len(text) - len(text.lstrip())].count("\n")
            if holder is not element:
                line += etree.tostring(holder, with_tail=False).count(b"\n")
            where = etree.QName(element).localname
            raise InputError(
                f"<{where}> holds loose text. Put it in an element, or remove it.", line, text.strip()[:80]
            )
