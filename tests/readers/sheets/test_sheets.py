import io
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import provgraph
from provgraph.model.load_report import STORED
from tests.support import arrows, shared

PLAIN = """Source table,Source column,Target table,Target column,Owner
crm.customer,id,dw.client,client_id,sales
crm.customer,Straße,dw.client,street,sales
crm.order,total,dw.client,spent,sales
"""
EDGES = {
    "crm.customer.id -> dw.client.client_id data",
    "crm.customer.Straße -> dw.client.street data",
    "crm.order.total -> dw.client.spent data",
}


def workbook(sheets, merged=(), hidden=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, text in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for line in text.splitlines():
            sheet.append([cell or None for cell in line.split(",")])
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def read(load, content, name="links.csv", **options):
    (file,) = load({name: content}, dialect=None, options=options).files
    return file


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode(),
        PLAIN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        ("sep=|\n" + PLAIN.replace(",", "|")).encode("utf-8-sig"),
        ("Customer feed, version 2\n\n" + PLAIN.replace("\ncrm.order", "\n,,,,\n\ncrm.order")).encode(),
        PLAIN.replace(
            "Source table,Source column,Target table,Target column",
            "SRC_TBL,Souce Field,Dest. Entity,To Attribute Name",
        ).encode(),
        PLAIN.replace("crm.customer,Straße,dw.client", ",Straße,").replace("total,dw.client", "total,").encode(),
        ("Source,,Target,,\nTable,Column,Table,Column,Owner\n" + PLAIN.partition("\n")[2]).encode(),
        "Target,Source column\ndw.client.client_id,crm.customer.id\ndw.client.street,crm.customer.Straße\n"
        "dw.client.spent,crm.order.total\n,crm.order.dropped\ndw.client.key,Derived\n".encode(),
        "Table name:,dw.client\nColumn name,Source schema,Source table,Source field\n"
        "client_id,crm,customer,id\nstreet,crm,customer,Straße\nspent,crm,order,total\n".encode(),
    ],
)
def test_every_way_of_saving_a_sheet_gives_the_same_links(content, space, load):
    assert read(load, content).status == "success"
    assert arrows(space.edges()) == EDGES
    assert {edge.basis for edge in space.edges()} == {"manual"}


def test_a_workbook_fills_merged_cells_and_leaves_out_retired_sheets(space, load):
    two = "From column,To column\na.x,b.sum\na.y,\n"
    old = "From column,To column\na.old,b.old\n"
    content = workbook({"Cover": "Read me", "Map": two, "Map (deprecated)": old, "Draft": old}, ["B2:B3"], ["Draft"])
    file = read(load, content, "feed.xlsx")
    assert arrows(space.edges()) == {"a.x -> b.sum data", "a.y -> b.sum data"}
    assert all(name in " ".join(file.notes) for name in ("Cover", "deprecated", "Draft"))
    assert space.links()[0].evidence == 'feed.xlsx, sheet "Map", row 2'


@pytest.mark.parametrize(
    ("source", "transformation", "expected"),
    [
        ("x", "Direct move", {("x", "data", "copy")}),
        ("x", "", {("x", "data", None)}),
        ("x", "Lookup", {("x", "data", None)}),
        ("x", "Trim, then look it up (see notes)", {("x", "data", None)}),
        ("x", "md5(t.x)", {("x", "data", "masked")}),
        ("x / y", "", {("x", "data", None), ("y", "data", None)}),
        ("x", "CASE WHEN x > 0 THEN a.y END", {("x", "column-control", None), ("y", "data", None)}),
        ("", "coalesce(x, y)", {("x", "data", None), ("y", "data", None)}),
        ("upper(x)", "", {("x", "data", None)}),
        ("", "SELECT max(x) FROM a WHERE y = 1", {("x", "data", None), ("y", "column-control", None)}),
        ("N/A", "'EUR'", set()),
    ],
)
def test_transformations(source, transformation, expected, space, load):
    file = read(load, f'Source table,Source column,Target column,Rule\na,"{source}",b.v,"{transformation}"\n')
    assert file.problems == []
    assert {(e.source_column, e.kind, e.effect) for e in space.edges() if e.source_column} == expected
    assert {edge.source_dataset for edge in space.edges()} <= {"a"}


def test_what_a_query_assumes_stays_assumed(space, load):
    rule = "SELECT max(x) FROM a WHERE EXISTS (SELECT 1 FROM c WHERE y = a.k)"
    read(load, f'Source table,Source column,Target column,Rule\na,,b.v,"{rule}"\n')
    found = {edge.source_column: edge.assumed for edge in space.edges() if edge.source_column}
    assert found == {"x": False, "k": False, "y": True}


HEAD = "Source table,Source column,Target table,Target column"
TWO = {"a.x -> b.y data", "c.z -> d.w data"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{HEAD}\na,x,b,y\n\nTarget table,Target column,Source table,Source column\nd,w,c,z", TWO),
        ("Table name,b\nType,Fact\nSource,Column\na.x,y\n\nTable name,d\nType,Fact\nSource,Column\nc.z,w", TWO),
        ("Target table: b\nSource,Column\na.x,y\nTarget table: d\nc.z,w", TWO),
        (
            "Source,,Target,\nTable,Column,Table,Column\na,x,b,y\nSource,,Target,\nTable,Column,Table,Column\nc,z,d,w",
            TWO,
        ),
        ("Source: the old order system,,Target: the sales mart,\nTable,Column,Table,Column\na,x,b,y\nc,z,d,w", TWO),
        (f"{HEAD}\na,x (PK),b,y (FK)\nc,z,d,w\n,SYSDATE,d,loaded\n,GETDATE(),d,seen", TWO),
        (f"{HEAD}\na,x,b,y\nc,z,d,w\n\nPrepared by,Ann,on,Monday\nApproved by,Bob,on,Friday", TWO),
        (f'{HEAD}\na t,t.x,b,y\n"a t, c as u",u.z,d,w', TWO),
        ("Source,Target entity,Target attribute,Target table,Target column\na.x,Bee,Why,b,y\nc.z,d,Wide,,w", TWO),
        ("Source,,Target,,Rule\nTable,Column,Table,Column,\na,,b,y,upper(x)\nc,z,d,w,", TWO),
        (
            f"Source schema,{HEAD}\ns,a,x,b,x\ns,a,y,b,y\ns,a,z,b,z\n,c,w,b,w",
            {"s.a.x -> b.x data", "s.a.y -> b.y data", "s.a.z -> b.z data", "c.w -> b.w data"},
        ),
        (f"{HEAD},Rule\na,x,b,y,x + z\nc,z,b,y,x + z", {"a.x -> b.y data", "c.z -> b.y data"}),
        (f"{HEAD},Rule\na,x,b,y,x + z\nc,z,,,", {"a.x -> b.y data", "c.z -> b.y data"}),
    ],
)
def test_layouts(text, expected, space, load):
    assert read(load, text).problems == []
    assert arrows(space.edges()) == expected


def test_what_is_left_out_has_a_note(space, load):
    rows = "a,x,b,y,CRM,,x > 0\na,z,b,w,ERP,Deleted,\na,v,b,,CRM,,"
    notes = " ".join(read(load, f"{HEAD},Source system,Status,Filter\n{rows}").notes)
    assert arrows(space.edges()) == {"a.x -> b.y data"}
    for words in ("no longer used: row 3", "no target column: row 4", '"Filter" is not read', "several source systems"):
        assert words in notes


def test_direct_copy_without_a_source_is_reported(load):
    (problem,) = read(load, "Source column,Target column,Rule\n,b.x,Direct\n").problems
    assert problem.message == 'row 2: "Direct" needs a source column.'


def test_kinds_and_whole_tables(space, load):
    read(
        load,
        "Source table,Source column,Target table,Target column,Kind\na,x,b,,Row control\nc,,d,,\ne,,f,,\ne,x,f,y,\n",
    )
    assert arrows(space.edges()) == {"a.x -> b row-control", "c -> d data opaque", "e.x -> f.y data"}


def test_a_bad_row_is_named_and_the_rest_are_kept(space, load):
    load("CREATE TABLE a (x int)")
    rows = "Source,Target column,Kind\na.x,b.x,\nSee notes,b.y,\nlonely,b.z,\na.x,b.w,sideways\na.typo,b.t,\n"
    file = read(load, workbook({"Feed": rows}), "feed.xlsx")
    assert (file.status, [problem.line for problem in file.problems]) == ("partial", [3, 4, 5, 6])
    assert file.problems[0].message == 'sheet "Feed", row 3: the source column "See notes" is not a name.'
    assert 'a has no column "typo"' in file.problems[3].message
    assert "a.x -> b.x data" in arrows(space.edges())


def test_a_column_map_outlasts_a_plain_load_and_a_wrong_one_loses_nothing(run, disk, tmp_path):
    (tmp_path / "feed.csv").write_text("Alt,Neu\nkunde.nr,id\n")
    command = ["link", "import", "feed.csv", "--owner", "sales", "--target-table", "client", "--column", "target=B"]
    assert run(*command, "--column", "source=alt").code == 0
    wrong = run(*command, "--column", "source=Quelle")
    assert (wrong.code, 'no heading is "Quelle"' in wrong.err) == (1, True)
    assert run(*command, "--column", "source=alt").code == 0
    run("load", ".")
    assert [(link.source_column, link.target_dataset, link.owner) for link in disk.links()] == [
        ("nr", "client", "sales")
    ]


def test_the_template_loads(run, disk, tmp_path):
    (tmp_path / "links.csv").write_text(run("link", "template").out)
    assert run("load", "links.csv").code == 0
    assert arrows(disk.edges()) == {"crm.customer.email -> dw.dim_customer.email_address data"}


@pytest.mark.parametrize(
    ("name", "source", "status"),
    [
        ("clicks", "Ad ID", "skipped"),
        ("clicks", "ads.id", "missing-metadata"),
        ("click_mapping", "Ad ID", "missing-metadata"),
    ],
)
def test_list_of_fields_without_a_table_is_not_a_mapping_sheet(space, tmp_path, name, source, status):
    (tmp_path / "config").mkdir()
    (tmp_path / f"config/{name}.csv").write_text(f"SourceField,TargetField,DataType\n{source},ad_id,INT64\n")
    assert [file.status for file in space.load("config").files] == [status]


def test_table_of_data_is_not_a_mapping_sheet(load, tmp_path):
    (tmp_path / "seeds").mkdir()
    (tmp_path / "seeds/flights.csv").write_text("source,target,weight\nLHR,JFK,3\n")
    assert [file.status for file in provgraph.open(":memory:").load("seeds").files] == ["skipped"]


def test_a_workbook_past_the_limits_is_refused(load):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "Source column", "stray"
    book.save(saved := io.BytesIO())
    assert "cells, which is the limit" in read(load, saved.getvalue(), "far.xlsx").problems[0].message
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("readme.txt", "nothing")
    assert "cannot be opened" in read(load, saved.getvalue(), "other.xlsx").problems[0].message


@settings(max_examples=60)
@given(st.lists(st.lists(st.text("ab.,;\"[]()'*# /\n", max_size=9), min_size=4, max_size=4), max_size=4))
def test_any_cells_give_a_result_or_a_row_number(load, rows):
    body = "".join(",".join('"' + cell.replace('"', '""') + '"' for cell in row) + "\n" for row in rows)
    file = read(load, "Source table,Source column,Target column,Rule\n" + body)
    assert all(problem.message.startswith("row ") for problem in file.problems), file.problems


def test_real_sheets(space):
    folder = shared("corpus/etl/mapping-sheets")
    columns = {"target": "Reporting Table", "source": ["ODSE Source", "SRTE Source"]}
    space.load(folder / "OrganizationMapping.csv", options={"columns": columns, "target-table": "org"})
    found = {line.lower() for line in arrows(space.edges())}
    assert found >= {
        "organization.record_status_cd -> org.record_status data",
        "organization_name.nm_txt -> org.organization_name data",
        "postal_locator.cntry_cd -> org.country data",
        "country_code.code_short_desc_txt -> org.country data",
        "auth_user.add_user_last_name -> org.add_user_name data",
    }
    assert [line for line in found if line.startswith("organization.status_cd") or "control" in line] == []
    failed = [file for file in space.load(folder).files if file.status not in STORED]
    assert all("no headings" in file.problems[0].message for file in failed)
    assert arrows(space.edges()) >= {
        "Sales.SalesTerritory.Group -> DimAddress.TerritoryGroup data",
        "Sales.SalesOrderDetail.OrderQty -> FactSales.LineOrderQty data",
        "source_table.order_status -> complex_mapping.status_description column-control",
    }


@pytest.mark.parametrize("placeholder", ["TBD", "ToDo", "???", "unknown", "see below", "various"])
def test_a_placeholder_is_reported_and_not_taken_for_a_column(space, load, placeholder):
    file = read(load, f"{PLAIN}crm.order,{placeholder},dw.client,rank,sales\n")
    assert file.status == "partial"
    assert [problem.line for problem in file.problems] == [5]
    assert {edge.source_column for edge in space.edges()} - {None} == {"id", "Straße", "total"}


HEADINGS = "Source table,Source column,Target table,Target column,Transformation\n"


@pytest.mark.parametrize("word", ["na", "none", "derived", "constant", "2024", "Calculated", "literal"])
@pytest.mark.parametrize("evidence", ["Direct", "formula", "DDL"])
def test_word_for_no_source_is_a_column_where_the_row_or_the_ddl_says_so(space, load, word, evidence):
    if evidence == "DDL":
        load(f'CREATE TABLE s ("{word}" int)')
    formula = {"Direct": "Direct", "formula": f'UPPER(s."{word}")', "DDL": ""}[evidence]
    file = read(load, f"{HEADINGS}s,{word},t,x,{formula}\n".encode(), owner="me")
    assert (file.status, file.notes) == ("success", [])
    assert arrows(space.edges()) == {f"s.{word} -> t.x data"}


@pytest.mark.parametrize("word", ["na", "none", "2024"])
def test_such_a_word_is_a_target_column_too(space, load, word):
    read(load, f"{HEADINGS}s,a,t,{word},Direct\n".encode())
    assert arrows(space.edges()) == {f"s.a -> t.{word} data"}


@pytest.mark.parametrize(
    ("row", "noted"),
    [
        ("s,derived,t,x,Running number", True),
        ("N/A,derived,t,x,", False),
        ("s,N/A,t,x,", False),
        ("s,SYSDATE,t,x,Direct", False),
        ("s,0,t,x,Direct", False),
        ("known,derived,t,x,", False),
        ("s,derived,t,x,", True),
    ],
)
def test_word_for_no_source_gives_no_link_and_a_note_if_in_doubt(space, load, row, noted):
    load("CREATE TABLE known (a int)")
    file = read(load, f"{HEADINGS}{row}\n".encode(), owner="me")
    assert not space.edges()
    assert any('"derived" in row 2' in note for note in file.notes) == noted
