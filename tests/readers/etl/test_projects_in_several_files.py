"""Projects that are packed into one file, or spread over several exports."""

import pytest

from provgraph.model.errors import InputError
from provgraph.readers.files import archives
from tests.readers.bi.samples import zipped
from tests.readers.etl import powercenter_xml as pc
from tests.readers.etl.lineage import edges, messages, read
from tests.readers.etl.ssis_xml import SERVER, declared, flow, manager, package, source, target

PROJECT = {
    "Load%20A.dtsx": package(flow(source(), target("S>0", x="S.a")), managers=()),
    "B.dtsx": package(flow(source(), target("S>0", y="S.b")), managers=()),
    "Broken.dtsx": "<",
    "DB.conmgr": declared(manager("DB", SERVER)),
}


def test_each_package_of_an_ispac_is_read_with_the_connections_in_it():
    reading = read("p.ispac", zipped(PROJECT))
    assert edges(reading, "Load A.dtsx: Flow") == {"s.a -> t.x"}
    assert edges(reading, "B.dtsx: Flow") == {"s.b -> t.y"}
    assert all("db1" in one.name.namespace for one in reading.datasets)
    assert reading.status == "partial" and messages(reading).startswith("Broken.dtsx: ")
    assert "hunter2" not in repr(reading)


def test_the_limit_holds_for_all_packages_together(monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", max(map(len, PROJECT.values())))
    with pytest.raises(InputError, match="the archive unpacks to more than"):
        read("p.ispac", zipped(PROJECT))


@pytest.mark.parametrize("path", ["mappings/M.XML", "workflows/all.xml"])
def test_a_session_finds_its_mapping_in_another_export(path):
    session = pc.workflow(pc.overrides("T", "Target Definition", {"Target Table Name": "LIVE"}))
    reading = read("workflows/wf.xml", pc.export(session), {path: pc.mapping(pc.links("SQ", "T", "A>X"))})
    assert (reading.status, edges(reading)) == ("success", {"s.a -> live.x"})
    assert reading.notes[0].startswith("m is read from ")


def test_a_mapping_of_another_folder_is_not_taken():
    other = pc.mapping(pc.links("SQ", "T", "A>X")).replace('NAME ="F"', 'NAME ="G"')
    assert read("wf.xml", pc.export(pc.workflow()), {"m.xml": other}).status == "missing-metadata"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT R.N FROM { S LEFT OUTER JOIN R ON S.K = R.K }", {"r.n -> t.x", "r.k #> t", "s.k #> t"}),
        ("$$QUERY", {"s ~-> t"}),
    ],
)
def test_overrides_that_are_not_plain_sql(query, expected):
    assert edges(read("m.xml", pc.mapping(pc.links("SQ", "T", "A>X"), qualifier={"Sql Query": query}))) == expected
