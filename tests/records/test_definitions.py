"""Typed facts are stored as the columns of earlier versions, because IRIs and fingerprints are made from those."""

import json

import pytest

from provgraph.model.evidence import Candidates, Holds, Star, StarSource, Wildcard
from provgraph.model.lineage import Definition, ProcessEdge
from provgraph.model.migrations import Declaration, Event, Journal, Label, SeriesPosition
from provgraph.model.names import Column, Name, fact_name, routine_name
from provgraph.model.routines import Effect, LentTable, PackageCursor, RoutineOutput, Signature, Slot, TriggerBinding
from provgraph.model.schemas import BaseColumn, KeyColumn
from provgraph.records.definitions import definition_from, stored_definition

T, U, X = Name("n", ("t",)), Name("n", ("u",)), Column("x", "X")
EVIDENCE, SIGNATURE = fact_name("n", "evidence"), routine_name("n", ("f",), "signature")
CASES = [
    (EVIDENCE, Holds(Column("é", "É"), T), ('["holds","\\u00e9",["t"],""]', "É", "")),
    (EVIDENCE, Candidates(X, (T, U), False, T), ('["candidates","x",[["t"],["u"]],false,["t"]]', "X", "")),
    (
        EVIDENCE,
        Star(T, (StarSource(None, (U,), ("x",)),), True),
        ('["star",["t"],[[null,[["u"]],["x"]]],true]', "", ""),
    ),
    (EVIDENCE, Wildcard(T), ('["wildcard",["t"]]', "", "")),
    (fact_name("n", "unique-keys"), KeyColumn(("t",), "t_pkey", X), ('[["t"], "t_pkey", "x"]', "X", "")),
    (fact_name("n", "schema-file", "a.sql"), Declaration(("s", "t")), ('["s", "t"]', "", "")),
    (U, BaseColumn("y", ("t",), ("T",), X), ("y", "X", '[["t"], ["T"], "x"]')),
    (
        routine_name("n", ("f",), "triggers"),
        TriggerBinding(("t",), ("T",), (("n", "new"),), "x > 0"),
        ('[["t"], ["T"], {"n": "new"}, "x > 0"]', "T", ""),
    ),
    (
        routine_name("n", ("k",), "cursors"),
        PackageCursor("c", ("p",), "SELECT 1"),
        ('["c", ["p"], "SELECT 1"]', "c", ""),
    ),
    (routine_name("n", ("f",), "lent tables"), LentTable("#w", (X,)), ('["#w", [["x", "X", ""]]]', "#w", "")),
    (
        SIGNATURE,
        Signature(
            "(in int)",
            "F",
            "procedure",
            (Slot("p", "in", False, "int"),),
            (RoutineOutput(("t",), ("T",), (X,)),),
            (Effect(0, "#value", -1, 0, "x", "data", False),),
        ),
        (
            "(in int)",
            "F",
            '["procedure",[["p","in",false,"int"]],[[["t"],["T"],[["x","X",""]],"",true,true]],'
            '[[0,"#value",-1,0,"x","data",false,false,""]]]',
        ),
    ),
    (
        fact_name("n", "journal", "V1__a.sql"),
        Journal(
            SeriesPosition("db", "11"),
            (Event("move", 2, (T,), "", (), (ProcessEdge(U, T, "data"),)),),
            ((T, Label(("T",))),),
        ),
        (
            "11",
            "db",
            '[[["move",2,[["n",["t"],null]],"",[],[[["n",["u"],null],["n",["t"],null],"data",[],false,"",false,"","",null]]]],'
            '[[["n",["t"],null],[["T"],""]]]]',
        ),
    ),
]


@pytest.mark.parametrize(("name", "fact", "column"), CASES, ids=[type(fact).__name__ for _, fact, _ in CASES])
def test_fact_is_stored_as_one_column_and_read_back(name, fact, column):
    definition = Definition(name, "base" if name.is_table else "add", (), True, (fact,))
    stored = stored_definition(definition)
    assert stored == (name, definition.action, (column,), True)
    assert definition_from(json.loads(json.dumps(stored))) == definition


def test_signature_of_the_first_release_is_typed_and_stored_unchanged():
    stored = (SIGNATURE, "create", (("()", "f", '["procedure",[["p","in",false]],[],[]]'),), True)
    definition = definition_from(stored)
    assert definition.facts == (Signature("()", "f", "procedure", (Slot("p", "in", False),)),)
    assert stored_definition(definition) == stored


def test_signature_whose_json_is_broken_is_kept_and_not_used():
    stored = (SIGNATURE, "create", (("()", "f", '["procedure",[],[[["{{ var("a") }}"]]],[]]'),), True)
    assert definition_from(stored).facts == ()
    assert stored_definition(definition_from(stored)) == stored
