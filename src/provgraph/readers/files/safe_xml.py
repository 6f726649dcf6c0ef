"""Parses XML without ever opening another file."""

import re
from copy import deepcopy
from xml.sax.saxutils import escape

from lxml import etree

from provgraph.model.errors import InputError
from provgraph.readers.files.text import MAX_DEPTH, too_deep
from provgraph.readers.files.xml import line_of as line_of

Element = etree._Element

_DECLARATION = re.compile(r"\A\s*<\?xml\s[^>]*\?>")
_BEFORE_DOCTYPE = re.compile(r"(?:\s+|<!--.*?-->|<\?.*?\?>)*+(?=<!DOCTYPE)", re.DOTALL)
_OUTSIDE = re.compile(r"""<!(?:DOCTYPE|ENTITY)\s+[^\s>\[]+\s+(?:SYSTEM|PUBLIC)\b|<!ENTITY\s+%|<!ATTLIST""")
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_TOO_DEEP = "/*" * (MAX_DEPTH + 1)


def parse(text: str) -> Element:
    """Parse XML, refusing DTDs and external entities. Raise `InputError` if it is malformed or nested too deeply.

    Entities that the file itself defines are expanded, as RDF/XML often abbreviates namespaces with them.
    """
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


def outer_xml(element: Element) -> str:
    """Return an element as XML, without indentation and with only the namespaces that it uses."""
    copy = deepcopy(element)
    for descendant in copy.iter():
        if _only_indented(descendant):
            descendant.text = None
            for child in descendant:
                child.tail = None
    return etree.tostring(copy, encoding="unicode", with_tail=False)


def inner_xml(element: Element) -> str:
    """Return an element's content as XML."""
    if _only_indented(element):
        return "".join(map(outer_xml, element))
    return escape(element.text or "") + "".join(outer_xml(child) + escape(child.tail or "") for child in element)


def _only_indented(element: Element) -> bool:
    texts = (element.text, *(child.tail for child in element))
    is_preserved = any(ancestor.get(_SPACE) == "preserve" for ancestor in (element, *element.iterancestors()))
    return len(element) > 0 and not is_preserved and all(text and text.isspace() and "\n" in text for text in texts)
