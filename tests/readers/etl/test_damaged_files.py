"""Damaged files give a result or a clear error, and files that are only saved another way give the same result."""

import copy
import random

import pytest
from lxml import etree

from provgraph.model.errors import InputError
from tests.readers.etl import kettle_xml, ssis_xml
from tests.readers.etl import powercenter_xml as pc
from tests.readers.etl.kettle.test_steps import CASES
from tests.readers.etl.lineage import edges, read
from tests.readers.etl.powercenter.test_mappings import lookup, through
from tests.support import shared

SCRAPS = [
    "",
    " ",
    "(",
    ")",
    "'",
    '"',
    "?",
    "$$x",
    "${x}",
    "#{",
    "@[",
    "0",
    "-1",
    "a.b.c.d.e",
    "*",
    ",",
    "Y",
    ":LKP.",
    "é",
]
OWN = {
    "wf.xml": pc.mapping(
        through("Expression", pc.ports("A B C K"), pc.output("O", "IIF(A > 1, :LKP.LKP(K), 'é')"), out="O>X"),
        lookup(),
        qualifier={"Source Filter": "B = 1 -- a remark\nAND C = $$C"},
        folder=[pc.workflow(pc.connection("SQ", "Source Qualifier", "ERP"))],
    ),
    "p.dtsx": ssis_xml.package(
        ssis_xml.flow(ssis_xml.source(), ssis_xml.target("S>0", année="S.a")),
        ssis_xml.sql_task("Q", "INSERT t (x) -- a remark\nSELECT a FROM s"),
    ),
    "a.ktr": kettle_xml.transformation(
        kettle_xml.query(),
        *(kettle_xml.step(f"é{n}", kind, **content) for n, (kind, _, content, _) in enumerate(CASES[3:])),
        kettle_xml.table(),
    ),
}


def damaged(content, chance):
    root = etree.fromstring(content, etree.XMLParser(load_dtd=False, remove_comments=True))
    elements = list(root.iter())[1:]
    for element in chance.choices(elements, k=1 + len(elements) // 40):
        other, scrap = chance.choice(elements), chance.choice(SCRAPS)
        name = chance.choice([*element.attrib, None])
        text = (element.get(name) if name else element.text) or ""
        at = chance.randint(0, len(text))
        text = chance.choice([scrap, text[:at] + scrap, text[:at] + scrap + text[at:], other.get(name or "x") or ""])
        if chance.random() < 0.7:
            element.set(name, text) if name else setattr(element, "text", text)
        elif element.getparent() is not None:
            element.addnext(copy.deepcopy(element)) if chance.random() < 0.4 else element.getparent().remove(element)
    return etree.tostring(root)


def survives(name, content, times):
    for seed in range(times):
        try:
            reading = read(name, damaged(content, random.Random(seed)))
        except InputError as error:
            assert str(error).endswith(".")
        else:
            edges(reading)  # every end of an edge is among its datasets
            assert (reading.status == "success") == (not reading.problems)


@pytest.mark.parametrize("name", OWN)
def test_a_damaged_file_gives_a_result_or_a_clear_error(name, request):
    survives(name, OWN[name].encode(), 60 * request.config.getoption("faults"))


@pytest.mark.parametrize("path", ["informatica/Pay_Calendar.xml", "ssis/DataMatching.dtsx", "kettle/file_to_table.ktr"])
def test_so_does_a_damaged_public_file(path, request):
    file = shared(f"corpus/etl/{path}")
    survives(file.name, file.read_bytes(), 8 * request.config.getoption("faults"))


@pytest.mark.parametrize("name", OWN)
def test_a_file_that_is_cut_short_says_where(name):
    with pytest.raises(InputError, match="not well formed") as caught:
        read(name, OWN[name][:-40])
    assert caught.value.line > 1


@pytest.mark.parametrize("name", OWN)
@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252"])
def test_encoding_and_line_ends_change_nothing(name, encoding):
    saved = OWN[name].replace("&#10;", "\n").replace("\n", "\r\n").encode(encoding)
    assert edges(read(name, saved)) == edges(read(name, OWN[name])) != set()


def test_an_external_entity_is_refused():
    with pytest.raises(InputError, match="never loaded"):
        read("a.ktr", '<!DOCTYPE a [<!ENTITY x SYSTEM "other.txt">]><transformation>&x;</transformation>')
