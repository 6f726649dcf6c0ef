import pytest

from tests.readers.etl.kettle_xml import fields, query, step, table, transformation
from tests.readers.etl.lineage import edges, effects, messages, read, steps

KEY = {"name": "k", "field": "id", "condition": "="}


def traced(*listed, **options):
    return read("load.ktr", transformation(*listed, **options))


def through(kind, x="o", **content):
    return traced(query(), step("E", kind, **content), table(x=x))


def spelled(short):
    """`a` is data from s.a into t.x, `?a` column control, and `#a` row control."""
    forms = {"?": "s.{} ?> t.x", "#": "s.{} #> t"}
    return {forms.get(one[0], "s.{} -> t.x").format(one.lstrip("?#")) for one in short.split()}


def calculation(name, kind, a, b=""):
    return {"field_name": name, "calc_type": kind, "field_a": a, "field_b": b}


CASES = [
    (
        "SelectValues",
        "o",
        {"fields": {**fields({"name": "a", "rename": "p"}, "b"), "meta": {"name": "p", "rename": "o"}}},
        "a",
    ),
    ("SelectValues", "a", {"fields": fields({"name": "a", "rename": "b"}, {"name": "b", "rename": "a"})}, "b"),
    ("SelectValues", "c", {"fields": {**fields("a"), "select_unspecified": "Y"}}, "c"),
    (
        "Calculator",
        "o",
        {
            "calculation": [
                calculation("n", "CONSTANT", "c"),
                calculation("p", "ADD", "a", "n"),
                calculation("o", "ADD", "p", "b"),
            ]
        },
        "a b",
    ),
    (
        "Formula",
        "o",
        {"formula": {"field_name": "o", "formula_string": 'IF(ISNA([a]); "[k]" & [b]; 5% * [c])'}},
        "?a b c",
    ),
    ("Formula", "a", {"formulas": {"formula": {"replace_field": "a", "formula": "UPPER([b])"}}}, "b"),
    (
        "Janino",
        "o",
        {"formula": {"field_name": "o", "formula_string": 'a.trim().equals("k") ? Math.abs(b) : new Long(c)'}},
        "?a b c",
    ),
    ("ReplaceString", "a", {"fields": fields({"in_stream_name": "a", "replace_field_by_string": "b"})}, "a b"),
    ("StringCut", "o", {"fields": fields({"in_stream_name": "a", "out_stream_name": "o"})}, "a"),
    ("SetValueField", "a", {"fields": fields({"name": "a", "replaceby": "b"})}, "b"),
    ("ConcatFields", "o", {"fields": fields("a", "b"), "ConcatFields": {"targetFieldName": "o"}}, "a b"),
    ("Coalesce", "o", {"fields": fields({"name": "o", "input": fields("a", "b")})}, "a b"),
    ("FieldSplitter", "o", {"splitfield": "b", "fields": fields("o", "p")}, "b"),
    ("SplitFieldToRows3", "o", {"splitfield": "b", "newfield": "o"}, "b #b"),
    ("JsonInput", "o", {"IsInFields": "Y", "valueField": "b", "fields": fields({"name": "o", "path": "$.o"})}, "b #b"),
    ("IfNull", "a", {}, "a"),
    ("JsonOutput", "o", {"operation_type": "outputvalue", "outputValue": "o", "fields": fields("a", "b")}, "a b"),
    ("FieldsChangeSequence", "o", {"resultfieldName": "o", "fields": fields("k")}, "?k"),
    ("Flattener", "o", {"field_name": "a", "fields": fields("o")}, "a"),
    ("Validator", "a", {"validator_field": {"name": "b"}}, "a #b"),
    ("RegexEval", "o", {"matcher": "c", "resultfieldname": "o"}, "c"),
    (
        "FilterRows",
        "a",
        {
            "compare": {
                "condition": {"conditions": {"condition": [{"leftvalue": "b", "rightvalue": "c"}, {"leftvalue": "k"}]}}
            }
        },
        "a #b #c #k",
    ),
    ("JavaFilter", "a", {"condition": "b != null && !c.isEmpty()"}, "a #b #c"),
    ("SwitchCase", "a", {"fieldname": "k", "cases": {"case": {"value": "1", "target_step": "T"}}}, "a #k"),
    ("SortRows", "a", {"fields": fields("k")}, "a"),
    ("Unique", "a", {"fields": fields("k")}, "a #k"),
    (
        "GroupBy",
        "o",
        {"group": fields("k"), "fields": fields({"aggregate": "o", "subject": "a", "type": "SUM"})},
        "a #k",
    ),
    (
        "AnalyticQuery",
        "o",
        {"group": fields("k"), "fields": fields({"aggregate": "o", "subject": "a", "type": "LAG"})},
        "a ?k",
    ),
    (
        "Normaliser",
        "o",
        {"typefield": "t", "fields": fields({"name": "a", "norm": "o"}, {"name": "b", "norm": "o"})},
        "a b #a #b",
    ),
    (
        "Denormaliser",
        "o",
        {"key_field": "c", "group": fields("k"), "fields": fields({"field_name": "a", "target_name": "o"})},
        "a ?c #k",
    ),
]


@pytest.mark.parametrize(("kind", "field", "content", "expected"), CASES, ids=[case[0] for case in CASES])
def test_what_a_step_does_to_a_field(kind, field, content, expected):
    reading = through(kind, field, **content)
    assert (edges(reading), reading.status) == (spelled(expected), "success")


def test_a_field_that_is_set_to_a_constant_loses_its_source():
    assert edges(through("SetValueConstant", "a", fields=fields("a"))) == {"s #> t"}


@pytest.mark.parametrize(("kind", "effect"), [("SHA-256", {"s.a -> t.x": "masked"}), ("CRC32", {})])
def test_a_hash_masks(kind, effect):
    assert effects(through("CheckSum", checksumtype=kind, resultfieldName="o", fields=fields("a"))) == effect


def test_a_field_that_was_removed_is_reported():
    reading = through("SelectValues", "a", fields={"remove": {"name": "a"}})
    assert (edges(reading), reading.status) == ({"s ~-> t"}, "partial")
    assert 'no field "a"' in messages(reading)


def test_an_unknown_step_is_named_and_traced_by_dataset():
    reading = through("Frobnicate", "a")
    assert (edges(reading), reading.status) == ({"s ~-> t", "s ~#> t"}, "partial")
    assert messages(reading).startswith("E: Frobnicate")


def test_a_script_hides_only_the_fields_that_it_declares():
    script = step("E", "ScriptValueMod", fields=fields("o"))
    assert edges(traced(query(), script, table(x="a", y="o"))) == {"s.a -> t.x", "s ~-> t"}


def test_several_hops_match_by_position_and_a_disabled_one_brings_nothing():
    listed = query("A", "SELECT a FROM s"), query("B", "SELECT b FROM u"), query("C", "SELECT a FROM v"), table()
    assert edges(traced(*listed, hops="A>T B>T C>T!")) == {"s.a -> t.a", "u.b -> t.a"}


def test_the_second_of_two_fields_of_one_name_is_renamed_in_a_join():
    join = step("J", "MergeJoin", step1="S", step2="U", keys_1={"key": "k"}, keys_2={"key": "j"})
    reading = traced(query("U", "SELECT a, j FROM u"), query(), join, table(x="a_1"), hops="U>J S>J J>T")
    assert edges(reading) == {"u.a -> t.x", "s.k #> t", "u.j #> t"}


def test_merged_rows_are_flagged_by_their_keys_and_values():
    merge = step("M", "MergeRows", reference="U", compare="S", keys={"key": "k"}, values={"value": "a"}, flag_field="o")
    found = edges(traced(query("U", "SELECT k, a FROM u"), query(), merge, table(x="o"), hops="U>M S>M M>T"))
    assert found == {f"{one}.{c} ?> t.x" for one in "su" for c in "ak"} | {"s.k #> t", "u.k #> t"}


@pytest.mark.parametrize(("eats", "rows"), [("N", set()), ("Y", {"l.id #> t", "s.k #> t"})])
def test_a_database_lookup(eats, rows):
    lookup = {"table": "l", "eat_row_on_failure": eats, "key": KEY, "value": {"name": "v", "rename": "o"}}
    assert edges(through("DBLookup", lookup=lookup)) == {"l.v -> t.x", "l.id ?> t.x", "s.k ?> t.x"} | rows


def test_a_database_join_binds_its_parameters():
    reading = through("DBJoin", sql="SELECT v AS o FROM l WHERE id = ?", parameter=fields("k"))
    assert edges(reading) == {"l.v -> t.x", "l.id ?> t.x", "s.k ?> t.x", "l.id #> t", "s.k #> t"}
    assert ("where", "id = ?") in steps(reading)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("InsertUpdate", {"s.a -> t.x", "s.k #> t", "t.id #> t"}),
        ("Update", {"s.a -> t.x", "s.k ?> t.x", "t.id ?> t.x"}),
        ("Delete", {"s.k #> t", "t.id #> t"}),
    ],
)
def test_steps_that_write_by_key(kind, expected):
    lookup = {"table": "t", "key": KEY, "value": {"name": "x", "rename": "a"}}
    assert edges(traced(query(), step("W", kind, lookup=lookup))) == expected


def test_a_dimension_that_is_only_read_is_not_written():
    own = {"key": {"name": "k", "lookup": "id"}, "return": {"name": "tk", "rename": "o"}}
    assert edges(through("DimensionLookup", table="d", update="N", fields=own)) == {
        "d.tk -> t.x",
        "d.id ?> t.x",
        "s.k ?> t.x",
    }


def test_a_star_without_ddl_is_traced_where_fields_are_named_and_reported_where_not():
    assert edges(traced(query(sql="SELECT * FROM s"), table(x="a"))) == {"s.a -> t.x"}
    text = transformation(query(sql="SELECT * FROM s"), table())
    assert (edges(read("a.ktr", text)), read("a.ktr", text).status) == ({"s ~-> t"}, "missing-metadata")
    assert edges(read("a.ktr", text, ddl={"s": "a"})) == {"s.a -> t.a"}


def test_rows_in_error_keep_their_fields():
    errors = {"error": {"source_step": "T", "target_step": "BAD", "is_enabled": "Y", "descriptions_valuename": "why"}}
    reading = traced(query(), table(x="a"), table("BAD", x="b", y="why"), step_error_handling=errors)
    assert (edges(reading), reading.status) == ({"s.a -> t.x", "s.b -> bad.x", "s #> bad"}, "success")


@pytest.mark.parametrize(
    "content",
    [
        {"type": "JoinRows", "main": "S", "compare": {"condition": {"leftvalue": "k", "rightvalue": "j"}}},
        {"type": "MultiwayMergeJoin", "step0": "S", "step1": "U", "keys": {"key": ["k", "j"]}},
    ],
)
def test_other_joins(content):
    reading = traced(
        query("U", "SELECT a, j FROM u"), query(), {"name": "J", **content}, table(x="a_1"), hops="U>J S>J J>T"
    )
    assert edges(reading) == {"u.a -> t.x", "s.k #> t", "u.j #> t"}


@pytest.mark.parametrize(
    "content",
    [
        {"type": "PGBulkLoader", "table": "t", "mapping": {"stream_name": "x", "field_name": "a"}},
        {
            "type": "ExecSQL",
            "execute_each_row": "Y",
            "sql": "INSERT INTO t (x) VALUES ('?')",
            "arguments": {"argument": {"name": "a"}},
        },
    ],
)
def test_other_ways_to_write_a_table(content):
    assert edges(traced(query(), {"name": "W", **content})) == {"s.a -> t.x"}
