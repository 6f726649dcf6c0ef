"""The public ETL files, against edges that were model-labelled by reading them."""

import re

import pytest

from tests.readers.etl.lineage import ARROWS, edges, read
from tests.support import shared

TOOLS = ("informatica", "ssis", "kettle", "hop")
# Every other file must be read whole.
SHORT = {
    "DailyETL.dtsx": "missing-metadata",  # it calls procedures that are not there
    "DataMining.dtsx": "partial",  # a data mining query
    "RegExValidation.dtsx": "partial",  # scripts
    "file_to_table.ktr": "missing-metadata",  # its table is a variable
    "oneIOMainPathWithMappingsAndExtraField.ktr": "partial",  # it calls sub.ktr
    "sub.ktr": "partial",  # a script
}


def found_in(path):
    file = shared(f"corpus/etl/{path}")
    return edges(read(file.name, file.read_bytes()))


def labelled(tool):
    text = shared("cases/etl-and-reports.md").read_text()
    path, table = re.search(rf"^## ({tool}/[\w.-]+)(.*?)(?=^## )", text, re.MULTILINE | re.DOTALL).groups()
    rows = re.findall(r"^\| (.+?) \| (.+?)(?:\.\*)? \| (data|\w+-control) \|", table, re.MULTILINE)
    return path, {f"{source.replace(' ', '.')} {ARROWS[kind]} {target}".lower() for source, target, kind in rows}


@pytest.mark.parametrize("tool", TOOLS)
def test_the_labelled_edges_are_found(tool):
    path, expected = labelled(tool)
    assert expected
    assert expected <= found_in(path)


@pytest.mark.parametrize(
    ("path", "forbidden"),
    [
        ("informatica/COMPTIME.xml", r"u0287d01\S* ~?-> comp_time_daily_tbl\.pp_num"),
        ("kettle/Getting_Started_Transformation.ktr", r"zips\S*\.city -> sales_data\.city"),
        ("ssis/CascadingLookup.dtsx", r".*-> \S*isperson"),
    ],
)
def test_the_forbidden_edges_are_not(path, forbidden):
    assert not [edge for edge in found_in(path) if re.fullmatch(forbidden, edge)]


@pytest.mark.parametrize("tool", TOOLS)
def test_every_file_loads_or_is_a_companion_and_no_password_is_kept(tool, space):
    folder = shared(f"corpus/etl/{tool}")
    report = space.load(folder)
    statuses = {one.path.rpartition("/")[2]: one.status for one in report.files}
    assert statuses == {
        one.name: "skipped" if one.suffix == ".conmgr" else SHORT.get(one.name, "success") for one in folder.iterdir()
    }
    secrets = space.query('SELECT ?o WHERE { ?s ?p ?o FILTER(REGEX(STR(?o), "admin123|Encrypted ")) }')
    assert "admin123" not in repr(report) and not list(secrets)
