"""Small PROV files, and what tests ask of them."""

import io
import warnings

from prov.model import ProvDocument

from provgraph.readers.prov.documents import read_document
from provgraph.readers.prov.names import Scope
from provgraph.records.imported.quads import write_quads

PROV = "http://www.w3.org/ns/prov#"
EX = "http://example.org/"


def xml(body, more=""):
    """The body starts on line 2."""
    return (
        f'<prov:document xmlns:prov="{PROV}" xmlns:ex="{EX}" xmlns:xsd="http://www.w3.org/2001/XMLSchema"'
        f' xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" {more}>\n{body}\n</prov:document>\n'
    )


def turtle(body):
    """The body starts on line 2."""
    return (
        f"@prefix prov: <{PROV}> . @prefix ex: <{EX}> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> ."
        f" @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .\n{body}\n"
    )


def relation(kind, **arguments):
    children = (
        f"<prov:time>{value}</prov:time>" if name == "time" else f'<prov:{name} prov:ref="{value}"/>'
        for name, value in arguments.items()
    )
    return f"<prov:{kind}>{''.join(children)}</prov:{kind}>"


def document(content):
    return read_document(content if isinstance(content, bytes) else content.encode(), Scope("file"))


def graph(content):
    return set(write_quads(document(content), "urn:job").splitlines())


def by_prov(content, syntax):
    """As the independent library reads it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ProvDocument.deserialize(io.BytesIO(content), format=syntax)


def edges(space):
    return {
        f"{e.source_dataset} -> {e.target_dataset}" + ("" if e.kind == "data" else " control") for e in space.edges()
    }
