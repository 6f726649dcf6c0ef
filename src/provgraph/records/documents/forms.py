"""A pipeline's events as XML elements and quads. Most writes of a step differ only in documents and time."""

from functools import lru_cache
from secrets import randbits

from provgraph.model.pipeline_events import Execution, StepRun, Version, Write
from provgraph.records.documents.names import document_of, version_iri
from provgraph.records.documents.writing import write_statements
from provgraph.records.provo import term, write_quads
from provgraph.records.provxml import xml_elements, xml_text
from provgraph.records.slots import Form, filled, form_of, slot
from provgraph.records.statements import Statement
from provgraph.records.terms import ID

_MOST_SOURCES = 8
_STEM = len(ID) + 1
_NUMBER = randbits(100) | 1 << 100  # stands in for a version's, and no text holds it


def run_texts(statements: list[Statement], execution: Execution) -> tuple[str, str]:
    return xml_elements(statements), write_quads(statements, execution.id)


def write_texts(write: Write) -> tuple[str, str]:
    if write.properties or len(write.sources) > _MOST_SOURCES:
        return run_texts(write_statements(write), write.execution)
    versions = (write.version, *write.sources)
    kinds = tuple([(one.namespace, one.file) for one in versions])
    xml, quads = _forms(write.execution, write.step, write.merged, kinds)
    values = [write.time]
    for version in versions:
        values += _parts(version)
    return (
        filled(xml, values + [xml_text(one.uri) for one in versions]),
        filled(quads, values + [term(one.uri)[1:-1] for one in versions]),
    )


def _parts(version: Version) -> tuple[str, str, str]:
    """What its statements hold of it, beside its URI. The first starts with the second."""
    iri = version_iri(version)
    return iri[_STEM:], document_of(iri)[_STEM:], str(version.number)


@lru_cache(maxsize=256)
def _forms(
    execution: Execution, step: StepRun | None, merged: bool, kinds: tuple[tuple[str, bool], ...]
) -> tuple[Form, Form]:
    first_uri = 1 + 3 * len(kinds)
    versions = [Version(name, slot(first_uri + n), _NUMBER + n, file) for n, (name, file) in enumerate(kinds)]
    stand_in = Write(execution, step, slot(0), versions[0], tuple(versions[1:]), merged)
    xml, quads = run_texts(write_statements(stand_in), execution)
    for number, part in enumerate((part for version in versions for part in _parts(version)), 1):
        xml, quads = xml.replace(part, slot(number)), quads.replace(part, slot(number))
    return form_of(xml), form_of(quads)
