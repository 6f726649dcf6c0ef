import nbformat
from lxml import etree, html
from nbclient import NotebookClient

from tests.support import ROOT


def test_the_example_shows_today_against_history_across_a_symlink(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = NotebookClient(nbformat.read(ROOT / "examples/lineage.ipynb", 4), timeout=120).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    today, february = (
        {
            arrow[0].text.partition(" (")[0]
            for arrow in etree.fromstring(one["image/svg+xml"]).iterfind(".//*[@data-arrow]")
        }
        for one in shown
        if "image/svg+xml" in one
    )
    assert today & february == {"lake.sales.amount → finance.revenue.total"}
    assert today - february == {"shop.public.orders.net_price → lake.sales.amount"}
    assert february - today == {"shop.public.orders.list_price → lake.sales.amount"}
    table = html.fromstring([one for one in shown if "text/html" in one][-1]["text/html"])
    assert {row[0].text: row[1].text for row in table.iterfind(".//tbody/tr")} == {
        "lake.sales.amount": "True",
        "shop.public.orders.list_price": "False",
        "shop.public.orders.net_price": "True",
    }
