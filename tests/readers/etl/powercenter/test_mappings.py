import pytest

from tests.readers.etl.lineage import edges, effects, messages, read, steps
from tests.readers.etl.powercenter_xml import (
    instance,
    links,
    mapping,
    output,
    ports,
    settings,
    source,
    step,
    tag,
)

COPY_A = links("SQ", "T", "A>X")


def traced(*parts, beside=None, variables=(), **options):
    return read("wf.xml", mapping(*parts, **options), beside, variables=variables)


def through(kind, *children, out="A>X", **attributes):
    return step("E", kind, *children, **attributes) + links("SQ", "E", "A B C K") + links("E", "T", out)


def computing(expression, *more, **options):
    return traced(
        through("Expression", ports("A B C K", "INPUT"), output("O", expression), out="O>X"), *more, **options
    )


def lookup(*more, **values):
    written = {"Lookup table name": "L", "Lookup condition": "LK = IN_K"} | {
        k.replace("_", " "): v for k, v in values.items()
    }
    own = ports("IN_K", "INPUT") + ports("LK", "LOOKUP") + ports("V", "LOOKUP/RETURN/OUTPUT")
    return step("LKP", "Lookup Procedure", own, *more, settings(written))


@pytest.mark.parametrize(
    ("expression", "data", "control"),
    [
        ("ltrim(a) || 'B' -- C\n // K", "a", ""),
        ("IIF(ISNULL(A) OR NOT B > 1.5e3, C, 'it''s')", "c", "ab"),
        ("IIF(A = 1, B)", "b", "a"),
        ("DECODE(A, 1, B, K, C, NULL)", "bc", "ak"),
        ("DECODE(TRUE, A ^= 1, B, C)", "bc", "a"),
        ("CHOOSE(A, B, C)", "bc", "a"),
        ("MOVINGSUM(A, 3, B > 0)", "a", "b"),
        ("SETVARIABLE($$Last, A) * $$Rate + -1", "a", ""),
        ("TO_CHAR(SYSDATE) || $PMMappingName || A", "a", ""),
    ],
)
def test_an_expression_gives_data_and_its_conditions_control(expression, data, control):
    reading = computing(expression)
    assert edges(reading) == {f"s.{c} -> t.x" for c in data} | {f"s.{c} ?> t.x" for c in control}
    assert reading.status == "success"


@pytest.mark.parametrize(
    ("expression", "effect"),
    [("A", "copy"), ("IIF(B, A)", "copy"), ("MD5(A || 'x')", "masked"), ("-A", None), ("LTRIM(A)", None)],
)
def test_only_an_unchanged_value_is_a_copy(expression, effect):
    assert effects(computing(expression)).get("s.a -> t.x") == effect


@pytest.mark.parametrize(
    ("expression", "named"),
    [
        ("FROB(A)", "function FROB"),
        ("A +", "cannot be parsed"),
        ("A /* B", "cannot be parsed"),
        ("Z", '"Z" is not'),
        ("(" * 500, "nested"),
    ],
)
def test_what_is_not_understood_is_named_and_traced_by_dataset(expression, named):
    reading = computing(expression)
    assert (edges(reading), reading.status) == ({"s ~-> t"}, "partial")
    assert named in messages(reading)


def test_a_variable_port_may_use_a_later_one_and_itself():
    variables = output("V1", "IIF(K = V2, V1 + A, A)", "LOCAL VARIABLE") + output("V2", "B", "LOCAL VARIABLE")
    reading = traced(through("Expression", ports("A B C K"), variables, output("O", "v1"), out="O>X"))
    assert edges(reading) == {"s.a -> t.x", "s.k ?> t.x", "s.b ?> t.x"}


def test_a_users_function_is_opened():
    arguments = tag("MACROARGUMENT", NAME="v", ORDER="2") + tag("MACROARGUMENT", NAME="test", ORDER="1")
    function = tag("EXPRMACRO", arguments, NAME="Pick", EXPRESSION="IIF(test, v)")
    assert edges(computing(":UDF.PICK(A, B)", folder=[function])) == {"s.a ?> t.x", "s.b -> t.x"}


def test_a_query_binds_by_position_to_the_connected_ports():
    query = {"Sql Query": "SELECT s.C, u.D FROM S s JOIN U u ON u.K = s.K WHERE s.B > $$Least"}
    reading = traced(links("SQ", "T", "K>Y A>X"), qualifier=query)
    assert edges(reading) == {"s.c -> t.x", "u.d -> t.y", "u.k #> t", "s.k #> t", "s.b #> t"}
    assert ("where", "s.B > $$Least") in steps(reading)


def test_a_star_takes_the_order_of_the_source_definition():
    assert edges(traced(links("SQ", "T", "A>X B>Y"), qualifier={"Sql Query": "select * from S"})) == {
        "s.a -> t.x",
        "s.b -> t.y",
    }


def test_a_query_with_too_few_columns_is_not_guessed_at():
    reading = traced(links("SQ", "T", "A>X B>Y"), qualifier={"Sql Query": "select C from S"})
    assert (edges(reading), reading.status) == ({"s ~-> t"}, "partial")


@pytest.mark.parametrize("join", ["S.K = U.J", "{ S LEFT OUTER JOIN U ON S.K = U.J }"])
def test_a_qualifiers_join_filter_and_distinct_decide_the_rows(join):
    qualifier = {"User Defined Join": join, "Source Filter": "D = 1", "Select Distinct": "YES"}
    second = instance("U", "Source Definition") + links("U", "SQ", "J>C")
    reading = traced(COPY_A, second, qualifier=qualifier, folder=[source("U", "J D", OWNERNAME="OWN")])
    assert edges(reading) == {"s.a -> t.x", "s.k #> t", "own.u.j #> t", "own.u.d #> t", "s.a #> t"}


def test_a_filter_decides_the_rows():
    reading = traced(through("Filter", ports("A B C K"), settings({"Filter Condition": "B = 1\n--OR C = 1"})))
    assert edges(reading) == {"s.a -> t.x", "s.b #> t"}
    assert ("filter", "B = 1") in steps(reading)


@pytest.mark.parametrize(("port", "deciding"), [("A1", "b"), ("A2", "c"), ("A3", "bc")])
def test_each_group_of_a_router_has_its_own_condition(port, deciding):
    groups = [("1", "OUTPUT", "B > 0"), ("2", "OUTPUT", "C > 0"), ("3", "OUTPUT/DEFAULT", "")]
    parts = (
        tag("GROUP", NAME=n, TYPE=kind, EXPRESSION=test) + ports(f"A{n}", "OUTPUT", GROUP=n, REF_FIELD="A")
        for n, kind, test in groups
    )
    reading = traced(through("Router", ports("A B C K", "INPUT"), *parts, out=f"{port}>X"))
    assert edges(reading) == {"s.a -> t.x"} | {f"s.{c} #> t" for c in deciding}


def test_an_aggregator_groups_rows_and_counts_the_dataset():
    own = (
        ports("K", EXPRESSIONTYPE="GROUPBY")
        + ports("A B C", "INPUT")
        + output("O", "SUM(A, B > 0)")
        + output("N", "COUNT(*)")
    )
    assert edges(traced(through("Aggregator", own, out="O>X N>Y"))) == {
        "s.a -> t.x",
        "s.b ?> t.x",
        "s -> t.y",
        "s.k #> t",
    }


def test_a_rank_decides_the_rows():
    own = (
        ports("K", EXPRESSIONTYPE="GROUPBY")
        + ports("B", EXPRESSIONTYPE="RANKPORT")
        + ports("A C")
        + output("RANKINDEX", "RANKINDEX")
    )
    assert edges(traced(through("Rank", own, out="RANKINDEX>X"))) == {
        "s.b ?> t.x",
        "s.k ?> t.x",
        "s.b #> t",
        "s.k #> t",
    }


def test_a_joiner_keeps_its_sides_apart():
    joiner = step("J", "Joiner", ports("K"), ports("J D", "INPUT/OUTPUT/MASTER"), settings({"Join Condition": "J = K"}))
    wires = instance("U", "Source Definition") + links("U", "J", "J D") + links("SQ", "J", "K") + links("J", "T", "D>X")
    assert edges(traced(joiner, wires, folder=[source("U", "J D")])) == {"u.d -> t.x", "u.j #> t", "s.k #> t"}


def test_a_union_without_dependencies_goes_by_position():
    own = ports("O P", "OUTPUT") + ports("A B", "INPUT", GROUP="1") + ports("C K", "INPUT", GROUP="2")
    reading = traced(through("Custom Transformation", own, out="P>X", TEMPLATENAME="Union Transformation"))
    assert edges(reading) == {"s.b -> t.x", "s.k -> t.x"}


def test_a_normalizer_turns_ports_into_rows():
    own = (
        ports("A B", "INPUT", REF_SOURCE_FIELD="Q") + ports("C K", "INPUT") + ports("Q", "OUTPUT", REF_SOURCE_FIELD="Q")
    )
    key = ports("GK_Q", "GENERATED KEY/OUTPUT", REF_SOURCE_FIELD="Q")
    assert edges(traced(through("Normalizer", own, key, out="Q>X GK_Q>Y"))) == {
        "s.a -> t.x",
        "s.b -> t.x",
        "s.a #> t",
        "s.b #> t",
    }


def test_a_lookups_keys_and_filter_control_only_what_it_returns():
    wires = links("SQ", "LKP", "K>IN_K") + links("LKP", "T", "V>Y")
    reading = traced(COPY_A, lookup(Lookup_Source_Filter="LIVE = 1"), wires)
    assert edges(reading) == {"s.a -> t.x", "l.v -> t.y", "l.lk ?> t.y", "s.k ?> t.y", "l.live ?> t.y"}


def test_a_transformation_that_cannot_be_read_costs_only_what_passes_through_it():
    wires = links("SQ", "LKP", "K>IN_K") + links("LKP", "T", "V>Y")
    reading = traced(COPY_A, lookup(Lookup_table_name=""), wires)
    assert (reading.status, messages(reading)) == ("partial", "LKP: a table has no name.")
    assert {"s.a -> t.x", "s ~-> t"} <= edges(reading)


def test_a_qualifiers_port_without_a_source_is_reported():
    second = (
        instance("U", "Source Definition") + step("SQ2", "Source Qualifier", ports("LK V")) + links("U", "SQ2", "V")
    )
    reading = traced(second, links("SQ2", "T", "V>X LK>Y"), folder=[source("U", "LK V")])
    assert messages(reading) == "SQ2: no source is connected to LK, and it has no query."
    assert edges(reading) == {"u.v -> t.x", "u #> t"}


def test_an_unconnected_lookup_is_traced_for_each_call():
    own = ports("A B C K", "INPUT") + output("O", ":LKP.lkp(A)") + output("P", ":lkp.LKP(B)")
    query = "SELECT W AS V, N AS LK FROM M ORDER BY 1 --"
    reading = traced(through("Expression", own, out="O>X P>Y"), lookup(Lookup_Sql_Override=query))
    assert edges(reading) == {"m.w -> t.x", "m.n ?> t.x", "s.a ?> t.x", "m.w -> t.y", "m.n ?> t.y", "s.b ?> t.y"}


def test_a_dynamic_lookup_also_returns_what_came_in():
    more = (
        ports("IN_W", "INPUT")
        + ports("W", "LOOKUP/OUTPUT", REF_FIELD="IN_W")
        + ports("NewLookupRow", "DYNLOOKUP/OUTPUT")
    )
    wires = links("SQ", "LKP", "K>IN_K A>IN_W") + links("LKP", "T", "W>X NewLookupRow>Y")
    found = edges(traced(lookup(more, Dynamic_Lookup_Cache="YES"), wires))
    assert {one for one in found if "->" in one} == {"l.w -> t.x", "s.a -> t.x"}
    assert {"s.a ?> t.y", "l.w ?> t.y", "s.k ?> t.y"} <= found


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("DD_INSERT", {"s.a -> t.x", "s.k -> t.id"}),
        ("DD_UPDATE", {"s.a -> t.x", "s.k ?> t.x", "t.id ?> t.x"}),
        ("2", {"s.k #> t", "t.id #> t"}),
        ("IIF(B, DD_UPDATE, DD_INSERT)", {"s.a -> t.x", "s.k -> t.id", "s.b #> t", "s.k #> t", "t.id #> t"}),
    ],
)
def test_an_update_strategy_brings_in_the_targets_keys(strategy, expected):
    own = ports("A B C K") + settings({"Update Strategy Expression": strategy})
    assert edges(traced(through("Update Strategy", own, out="A>X K>ID"))) == expected


def test_two_uses_of_a_mapplet_stay_apart():
    face = ports("I", "INPUT", MAPPLETGROUP="IN", REF_FIELD="P") + ports(
        "O", "OUTPUT", MAPPLETGROUP="OUT", REF_FIELD="R"
    )
    inner = step("IN", "Input Transformation", ports("P", "OUTPUT")) + step(
        "OUT", "Output Transformation", ports("R", "INPUT")
    )
    inner += (
        step("X", "Expression", ports("P", "INPUT"), output("Q", "UPPER(P)"))
        + links("IN", "X", "P")
        + links("X", "OUT", "Q>R")
    )
    mapplet = tag("MAPPLET", step("ML", "Mapplet", face), inner, NAME="ML")
    uses = (
        instance(n, "Mapplet", "ML") + links("SQ", n, f"{a}>I") + links(n, "T", f"O>{x}") for n, a, x in ("1AX", "2BY")
    )
    reading = traced(*uses, folder=[mapplet])
    assert (edges(reading), reading.status) == ({"s.a -> t.x", "s.b -> t.y"}, "success")


def test_a_shortcut_stands_for_its_object_even_where_that_is_left_out():
    shortcut = tag("SHORTCUT", NAME="sc", OBJECTTYPE="TARGET", REFOBJECTNAME="REAL", FOLDERNAME="Shared")
    reading = traced(instance("sc", "Target Definition"), links("SQ", "sc", "A>Z"), folder=[shortcut])
    assert edges(reading) == {"s.a -> real.z"}


def test_an_unknown_transformation_is_named_and_traced_by_dataset():
    reading = traced(through("Custom Transformation", ports("A B C K"), TEMPLATENAME="Java Transformation"))
    assert (edges(reading), reading.status) == ({"s ~-> t", "s ~#> t"}, "partial")
    assert "E: Java Transformation" in messages(reading)


def test_a_row_that_error_drops_is_decided_by_the_condition_and_not_by_the_message():
    assert edges(computing("IIF(A < 0, ERROR('bad ' || B), C)")) == {"s.c -> t.x", "s.a ?> t.x", "s.a #> t"}


@pytest.mark.parametrize(
    ("kind", "name", "read_from"), [("Flat File", "rates", "rates"), ("Source Qualifier", "SQ2", "u")]
)
def test_a_lookup_into_a_file_or_a_pipeline(kind, name, read_from):
    second = (
        instance("U", "Source Definition") + step("SQ2", "Source Qualifier", ports("LK V")) + links("U", "SQ2", "LK V")
    )
    wires = links("SQ", "LKP", "K>IN_K") + links("LKP", "T", "V>X")
    reading = traced(lookup(Source_Type=kind, Lookup_table_name=name), second, wires, folder=[source("U", "LK V")])
    assert edges(reading) == {f"{read_from}.v -> t.x", f"{read_from}.lk ?> t.x", "s.k ?> t.x"}


def test_sources_are_joined_by_their_foreign_keys():
    child = tag("SOURCE", tag("SOURCEFIELD", NAME="J", REFERENCEDTABLE="S", REFERENCEDFIELD="K"), NAME="U")
    second = instance("U", "Source Definition") + links("U", "SQ", "J>C")
    assert edges(traced(COPY_A, second, folder=[child])) == {"s.a -> t.x", "s.k #> t", "u.j #> t"}


@pytest.mark.parametrize(
    ("kind", "own", "out", "expected"),
    [
        ("Sorter", settings({"Distinct": "YES"}), "A>X", {"s.a -> t.x", *(f"s.{c} #> t" for c in "abck")}),
        ("Data Masking", ports("out_A", "OUTPUT"), "out_A>X", {"s.a -> t.x"}),
        (
            "Transaction Control",
            settings({"Transaction Control Condition": "IIF(B, TC_ROLLBACK_AFTER)"}),
            "A>X",
            {"s.a -> t.x", "s.b #> t"},
        ),
    ],
    ids=["sorter", "masking", "transaction"],
)
def test_transformations_that_pass_rows_on(kind, own, out, expected):
    assert edges(traced(through(kind, ports("A B C K"), own, out=out))) == expected
