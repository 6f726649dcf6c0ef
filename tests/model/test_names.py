"""A name says what kind of dataset it is, and keeps the form that stored records and IRIs depend on."""

import pytest

from provgraph.model.names import Name, entity_name, fact_name, file_name, result_name, routine_name


@pytest.mark.parametrize(
    ("name", "kind", "path", "stored"),
    [
        (Name.of("n", "table", "file", "x"), "table", ("file", "x"), ("file", "x")),
        (result_name("n", "a.sql", "#2"), "result", ("a.sql", "#2"), ("", "result", "a.sql", "#2")),
        (routine_name("n", ("s", "f")), "routine", ("", "s", "f"), ("", "routine", "", "s", "f")),
        (file_name("n", "/in.csv"), "file", ("/in.csv",), ("", "file", "/in.csv")),
        (entity_name("n", "urn:e"), "entity", ("urn:e",), ("", "entity", "urn:e")),
        (fact_name("n", "columns", "t"), "fact", ("columns", "t"), ("", "fact", "columns", "t")),
        (Name.of("n", "report", "a.rdl", "sales"), "report", ("a.rdl", "sales"), ("", "report", "a.rdl", "sales")),
    ],
)
def test_kind_and_path_come_from_the_stored_form(name, kind, path, stored):
    assert name == ("n", stored, None)
    for named in (name, name.child("id")):
        assert (named.kind, named.path, named.is_table) == (kind, path, kind == "table")


def test_only_routines_and_facts_have_their_details():
    def details(name):
        return name.routine, name.routine_suffix, name.fact_kind, name.fact_key

    assert details(routine_name("n", ("s", "f"), "signature")) == (("s", "f"), "signature", None, ())
    assert details(fact_name("n", "columns", "s", "t")) == ((), None, "columns", ("s", "t"))
    assert details(Name("n", ("server", "routine", "signature", "t"))) == ((), None, None, ())
