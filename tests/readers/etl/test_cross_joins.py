"""A join without keys multiplies rows, so each side decides the target's rows, as in SQL.

In each case the target's only column is computed from both sides, so no other rule gives these edges.
"""

import pytest

from tests.readers.etl import kettle_xml as kettle
from tests.readers.etl import powercenter_xml as pc
from tests.readers.etl import ssis_xml as ssis
from tests.readers.etl.lineage import edges, read

DATA = {"s.a -> t.x", "u.d -> t.x"}
CROSSED = DATA | {"s #> t", "u #> t"}
ADD = kettle.step(
    "C", "Calculator", calculation={"field_name": "o", "calc_type": "ADD", "field_a": "a", "field_b": "d"}
)


def in_kettle(*steps, hops=None):
    return edges(read("load.ktr", kettle.transformation(*steps, ADD, kettle.table(x="o"), hops=hops)))


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ({}, CROSSED),
        ({"leftvalue": "k", "function": "IS NULL"}, DATA | {"s.k #> t", "u #> t"}),
        ({"leftvalue": "k", "rightvalue": "j"}, DATA | {"s.k #> t", "u.j #> t"}),
    ],
)
def test_kettle_join_rows(test, expected):
    join = kettle.step("J", "JoinRows", main="S", compare={"condition": test})
    assert in_kettle(kettle.query(), kettle.query("U", "SELECT d, j FROM u"), join, hops="S>J U>J J>C C>T") == expected


def test_kettle_database_join_without_parameters():
    assert in_kettle(kettle.query(), kettle.step("J", "DBJoin", connection="DB", sql="SELECT d FROM u")) == CROSSED


def test_kettle_join_with_a_row_of_constants_multiplies_nothing():
    constants = kettle.step("U", "RowGenerator", fields=kettle.fields("d"))
    join = kettle.step("J", "JoinRows", main="S")
    assert in_kettle(kettle.query(), constants, join, hops="S>J U>J J>C C>T") == {"s.a -> t.x"}


def test_cross_join_inside_a_query():
    assert in_kettle(kettle.query(sql="SELECT s.a, u.d FROM s CROSS JOIN u")) == CROSSED


def in_powercenter(feeder, *parts):
    total = pc.step("E", "Expression", pc.ports("A D", "INPUT"), pc.output("O", "A + D"))
    parts += (pc.instance("U", "Source Definition"), total, feeder, pc.links("E", "T", "O>X"))
    return edges(read("wf.xml", pc.mapping(*parts, folder=[pc.source("U", "D")])))


def test_powercenter_joiner_on_constant_keys():
    ports = pc.ports("A K"), pc.ports("D J", "INPUT/OUTPUT/MASTER")
    joiner = pc.step("J", "Joiner", *ports, pc.settings({"Join Condition": "J = K"}))
    assert (
        in_powercenter(pc.links("J", "E", "A D"), joiner, pc.links("SQ", "J", "A"), pc.links("U", "J", "D")) == CROSSED
    )


def test_powercenter_qualifier_of_two_unrelated_sources():
    assert in_powercenter(pc.links("SQ", "E", "A C>D"), pc.links("U", "SQ", "D>C")) == CROSSED


def test_ssis_merge_join_on_constant_keys():
    sides = [
        ssis.source(name, f"{column} k", AccessMode=2, OpenRowset="", SqlCommand=f"SELECT {column}, 1 AS k FROM {name}")
        for name, column in (("S", "a"), ("U", "d"))
    ]
    carried = [ssis.gives("J.a", InputColumnID="#{in:S.a}"), ssis.gives("J.d", InputColumnID="#{in:U.d}")]
    inputs = {"S>0": [ssis.takes("S.a")], "U>0": [ssis.takes("U.d")]}
    join = ssis.component("J", "MergeJoin", inputs, [ssis.output(*carried, synchronous=False)], NumKeyColumns=1)
    total = ssis.component("C", "DerivedColumn", {"J>0": []}, [ssis.output(ssis.gives("C.o", Expression="a + d"))])
    assert edges(read("p.dtsx", ssis.package(ssis.flow(*sides, join, total, ssis.target("C>0", x="C.o"))))) == CROSSED
