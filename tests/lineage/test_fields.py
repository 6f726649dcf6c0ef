"""Traces from one field of a struct or JSON column."""

import pytest

import provgraph
from tests.lineage.readings import stating, store


def reached(trace):
    return {f"{node.name}.{path}" if path else node.name for node in trace.nodes for path in node.fields or [""]}


@pytest.fixture
def nested(space):
    store(
        space, "pack.sql", stating("s.town -> m.home.city copy", "s.code -> m.home.zip", "s.phone -> m.home.work copy")
    )
    store(space, "copy.sql", stating("m.home -> n.person.address copy"))
    store(space, "pick.sql", stating("n.person.address.city -> t.city copy", "n.person.address.zip -> t.zip copy"))
    store(space, "dump.sql", stating("n.person -> j.text", "n.person.address.zip -> j row-control"))
    return space


def test_lineage_follows_one_field_through_copies_and_renames(nested):
    assert reached(nested.lineage("n.person.address.city")) == {"n.person.address.city", "m.home.city", "s.town"}
    assert reached(nested.lineage("t.zip")) == {"t.zip", "n.person.address.zip", "m.home.zip", "s.code"}


def test_impact_follows_one_field_and_whatever_is_computed_from_its_column(nested):
    assert reached(nested.impact("s.town")) == {"s.town", "m.home.city", "n.person.address.city", "t.city", "j.text"}
    assert {edge.source_field for edge in nested.impact("m.home.city", "complete").edges} == {None, "address.city"}
    assert "j" in reached(nested.impact("m.home.zip", "complete"))


def test_field_path_includes_its_nested_fields(nested):
    assert {"s.town", "s.code", "s.phone"} < reached(nested.lineage("n.person.address"))
    assert reached(nested.lineage("m.home.work.mobile")) == {"m.home.work.mobile", "s.phone.mobile"}
    assert reached(nested.lineage("m.home.zip.first")) == {"m.home.zip.first", "s.code"}  # which is no copy
    assert {"s.town", "s.code"} < reached(nested.lineage("j.text.anything"))


def test_fields_match_in_any_case_and_may_hold_a_dot(nested):
    assert "s.town" in reached(nested.lineage("M.HOME.City"))
    store(nested, "dots.sql", stating('s.v -> d.doc."a.b" copy', "s.w -> d.doc.a.b copy"))
    assert reached(nested.lineage('d.doc."a.b"')) == {'d.doc."a.b"', "s.v"}
    assert reached(nested.lineage(nested.iri("d.doc") + ".a.b")) == {"d.doc.a.b", "s.w"}


def test_two_fields_between_the_same_columns_stay_apart(space):
    store(space, "swap.sql", stating("s.c.x -> t.c.y copy", "s.c.y -> t.c.x copy"))
    assert [(edge.source_field, edge.target_field) for edge in space.lineage("t.c.x").edges] == [("y", "x")]
    assert len(space.lineage("t.c").edges) == 2


def test_a_cycle_that_nests_a_field_in_itself_ends(space):
    store(space, "nest.sql", stating("t.c -> t.c.a copy", "t.c -> t.c.b copy", "t.c -> t.c.d copy", "t.c.a.x -> u.v"))
    assert "u.v" in reached(space.impact("t.c.x"))


def test_unknown_column_is_an_error_and_unknown_field_gets_a_note(nested):
    for name in ("m.nothing", "m.nothing.city", "home.city.x"):
        with pytest.raises(provgraph.UnknownNameError):
            nested.lineage(name)
    assert "Check its spelling" in str(nested.lineage("m.home.cty"))


def test_path_and_explain_take_fields(nested):
    assert len(nested.path("s.town", "n.person.address.city").edges) == 2
    assert not nested.path("s.town", "n.person.address.zip").edges
    assert [process.fields for process in nested.explain("m.home.zip").processes] == [["s.code -> m.home.zip"]]
    assert nested.explain("m.home.other").processes == []


def test_every_form_of_a_trace_shows_fields(nested):
    trace = nested.lineage("t.city")
    assert str(trace).split("\n\n")[0].splitlines() == [
        "t.city",
        "└── n.person.address.city  (pick.sql:1)",
        "    └── [.address] m.home.city  (copy.sql:1)",
        "        └── [.city] s.town  (pack.sql:1)",
    ]
    assert nested.lineage("m.home.city").origin == "m.home.city"
    for format in ("summary", "json", "csv", "dot", "mermaid", "svg", "html"):
        assert "address.city" in trace.render(format)


def test_a_field_does_not_take_the_meaning_of_its_column_and_a_tag_stays_in_its_field(nested):
    nested.add_term("Person", columns="n.person")
    assert nested.describe("t.city").meanings == []
    assert {tagged.name for tagged in nested.tag("PII", "s.code")} == {
        "s.code",
        "m.home",
        "n.person",
        "t.zip",
        "j.text",
    }
    assert nested.describe("t.city").tags == []
