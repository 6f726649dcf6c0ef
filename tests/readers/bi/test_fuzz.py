"""Damaged files give a reading that can be stored, or a clear error."""

import contextlib
import random
import re

import pytest

from provgraph.model.errors import InputError
from provgraph.model.lineage import Settings
from provgraph.readers.files.companions import Nearby
from provgraph.readers.registry import Source, readers
from tests.readers.bi import samples
from tests.readers.etl.lineage import Ddl, edges

ROUNDS = 150
TABLEAU = "IF {FIXED [a] : MAX([b])} > 1 THEN IIF([c], 'x', [x]) ELSE CASE [a] WHEN 1 THEN LOOKUP([b], -1) END END"
BASIC = '=IIf(Sum(Fields!a.Value, "d") > 0, Lookup(Fields!a.Value, Fields!b.Value, Fields!c.Value, "d"), CountRows())'
DAX = 'VAR v = TOPN(1, ADDCOLUMNS(UNION(t, {(1, 2)}), "n", RELATED(t[a])), [n]) RETURN SUMX(v, IF([n], t[b].[Year]))'
M = (
    'let T = Sql.Database("h", "d"){[Schema="s",Item="t"]}[Data], f = (x as text) => try x otherwise null, '
    'J = Table.NestedJoin(T, {"a"}, T, {"b"}, "j"), E = Table.ExpandTableColumn(J, "j", {"a"}, {"b"}) in '
    'Table.Group(Table.AddColumn(E, "c", each if [a] then f([b]) else 1, type text), {"a"}, {{"b", each [c]{0}}})'
)
TMDL = "table t\n\tmeasure m = ```\n\t\t[a]\n\t\t```\n\t/// x\n\tcolumn a\n\t\tsourceColumn: a\n\tpartition p = m\n"
TMDL += "\t\tsource =\n\t\t\tb\nexpression b = 1\nrelationship r\n\tfromColumn: t.a\n\ttoColumn: 't'.a\n"


def workbook(formula):
    sheet = samples.sheet("<filter column='[ds].[x]'/>", "<rows>[ds].[sum:a:qk]</rows>")
    return samples.workbook(samples.data_source(more=samples.calculated("x", formula)), sheet)


def report(expression):
    return samples.report(samples.dataset(), samples.textbox(expression))


def model(query=M, formula=DAX):
    return samples.bim(samples.table("t", "a b", query, measures=[{"name": "m", "expression": formula}]))


def damaged(text, chance):
    pieces = re.findall(r'"[^"\s]*"|\'[^\'\s]*\'|[\w.]+|\s+|.', text)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(pieces))
        alike = [one for one in pieces if one[:1] == pieces[at][:1]]
        pieces[at] = chance.choice(["", '""', "''", "null", "[]", chance.choice(pieces), chance.choice(alike)])
    return "".join(pieces)


@pytest.mark.parametrize(
    ("reader", "name", "text", "wrap"),
    [
        ("tableau", "w.twb", TABLEAU, workbook),
        ("tableau", "w.twb", workbook(TABLEAU), str),
        ("ssrs", "r.rdl", BASIC, report),
        ("ssrs", "r.rdl", report(BASIC), str),
        ("powerbi", "m.bim", M, model),
        ("powerbi", "m.bim", DAX, lambda formula: model(formula=formula)),
        ("powerbi", "m.bim", model(), str),
        ("powerbi", "model.tmdl", TMDL, str),
    ],
    ids=["calculation", "twb", "basic", "rdl", "m", "dax", "bim", "tmdl"],
)
def test_damage_never_crashes_a_reader(reader, name, text, wrap, rounds):
    chance, read = random.Random(7), 0
    for _ in range(ROUNDS * rounds):
        source = Source(name, wrap(damaged(text, chance)).encode(), Settings(), nearby=Nearby())
        with contextlib.suppress(InputError):
            reading = readers()[reader].read(source, Ddl())
            edges(reading)  # fails on an edge whose column the reading does not list
            assert reading.status == "success" or reading.problems
            read += 1
    assert read
