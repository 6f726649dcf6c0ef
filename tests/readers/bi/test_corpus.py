"""The public files, with edges that a model labelled."""

import pytest

import provgraph
from tests.support import arrows, shared

INCOMPLETE = {
    "multiple_connections.twb": "its published data source is not there",
    "DrilldownTwoLevel.rdl": "three columns are not qualified",
    "PolicyDashboard.rdl": "it reads a table function that no file defines",
    "expressions.tmdl": "two tables are left out of the folder",
}


@pytest.fixture(scope="module")
def loaded():
    with provgraph.open(":memory:") as space:
        report = space.load([shared(f"corpus/etl/{tool}") for tool in ("tableau", "ssrs", "powerbi")])
        yield {file.path.rpartition("/")[2]: file for file in report.files}, arrows(space.edges())


def test_every_file_loads_or_is_a_companion(loaded):
    files, _ = loaded
    assert {name: file.status for name, file in files.items() if file.status not in ("success", "skipped")} == (
        dict.fromkeys(INCOMPLETE, "missing-metadata")
    )
    assert all("read with" in file.notes[0] for file in files.values() if file.status == "skipped")


def test_tableau_edges(loaded):
    found = {edge.replace("filtering.", "").replace("TestData (EmptyDB)", "source") for edge in loaded[1]}
    assert {
        "dbo.TestData.Burst Out Set list -> source.Burst Out Set list data",
        "source.Burst Out Set list -> Sheet 1.Burst Out Set list data",
        "source.SHOW -> Sheet 1.SHOW data",
        "dbo.TestData.show -> source.Show data",
    } <= found
    assert {edge for edge in found if "-> source.SHOW" in edge} == {
        "source.Burst Out Set list -> source.SHOW column-control"
    }


def test_ssrs_edges(loaded):
    assert {
        "Order Details.UnitPrice -> Data.Cost data",
        "Order Details.Discount -> Data.Cost data",
        "Orders.OrderID -> Data.OrderID data",
        "Data.Cost -> Cost data",
        "Customers.CustomerID -> Data row-control",
    } <= {edge.replace("DrilldownTwoLevel.", "") for edge in loaded[1]}


def test_power_bi_edges(loaded):
    assert {
        "dbo.DimDate.FullDateAlternateKey -> DimDate.Date data",
        "dbo.FactInternetSales.TotalProductCost -> FactInternetSales.TotalProductCost data",
        "FactInternetSales.TotalProductCost -> FactInternetSales.Margin data",
        "FactInternetSales.SalesAmount -> FactInternetSales.InternetTotalSales data",
        "DimProductSubcategory.EnglishProductSubcategoryName -> DimProduct.ProductSubCategoryName data",
        "DimProduct.ProductSubcategoryKey -> DimProduct.ProductSubCategoryName column-control",
    } <= {edge.replace("AWInternetSales.", "") for edge in loaded[1]}


def test_power_bi_fields_trace_back_to_the_database_through_the_stored_ones():
    with provgraph.open(":memory:") as space:
        space.load(shared("corpus/etl/powerbi/AWInternetSales.bim"))
        for field, control, source in (
            ("FactInternetSales.Margin", "none", "dbo.FactInternetSales.TotalProductCost"),
            ("FactInternetSales.InternetTotalSales", "none", "dbo.FactInternetSales.SalesAmount"),
            ("DimProduct.ProductSubCategoryName", "none", "dbo.DimProductSubcategory.EnglishProductSubcategoryName"),
            ("DimProduct.ProductSubCategoryName", "complete", "dbo.DimProduct.ProductSubcategoryKey"),
        ):
            trace = space.lineage(f"AWInternetSales.{field}", control)
            assert any(f"{node.dataset}.{node.column}".endswith(source) for node in trace.nodes)
