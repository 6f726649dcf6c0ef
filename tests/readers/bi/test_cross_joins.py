"""A join without keys multiplies rows, so each side decides the model's rows, as in SQL."""

import pytest

from tests.readers.bi.samples import bim, data_source, from_database, read, records, table, workbook
from tests.readers.etl.lineage import edges

S, U = from_database("s"), from_database("u")
KEYED = [f'Table.AddColumn({side}, "k", each 1)' for side in (f"{S}[[a]]", f"{U}[[d]]")]


@pytest.mark.parametrize(
    "joined",
    [
        f'Table.ExpandTableColumn(Table.AddColumn({S}, "n", each {U}), "n", {{"d"}})',
        f'Table.Join({KEYED[0]}, "k", {KEYED[1]}, "k")',
        f'Table.ExpandTableColumn(Table.NestedJoin({KEYED[0]}, "k", {KEYED[1]}, "k", "n"), "n", {{"d"}})',
    ],
    ids=["added table", "join", "nested join"],
)
def test_power_query_join_without_real_keys(joined):
    reading = read("m.bim", bim(table("t", "x", f'Table.AddColumn({joined}, "x", each [a] + [d])')))
    assert edges(reading) == {"dbo.s.a -> m.t.x", "dbo.u.d -> m.t.x", "dbo.s #> m.t", "dbo.u #> m.t"}


def test_dax_crossjoin():
    product = table("t", "x", 'SELECTCOLUMNS(CROSSJOIN(s, u), "x", s[a] + u[d])', "calculated")
    reading = read("m.bim", bim(table("s", "a"), table("u", "d"), product))
    assert edges(reading, "t") == {"m.s.a -> m.t.x", "m.u.d -> m.t.x", "m.s #> m.t", "m.u #> m.t"}


def test_tableau_join_on_constants():
    sides = "".join(f"<relation name='{name}' table='[{name}]' type='table'/>" for name in "su")
    clause = "<clause><expression op='='><expression op='1'/><expression op='1'/></expression></clause>"
    relation = f"<relation type='join' join='inner'>{clause}{sides}</relation>"
    reading = read("w.twb", workbook(data_source(relation, records("s", "a"))))
    assert edges(reading) == {"s.a -> w.ds.a", "s #> w.ds", "u #> w.ds"}
