"""What files say beside edges: tags, owners, references to datasets, tests and pooled facts."""

from dataclasses import replace

import pytest

import provgraph
from provgraph.model.lineage import Definition, Process, Reference
from provgraph.model.names import Column, Dataset, fact_name
from provgraph.records.revisions import fingerprint
from tests.exports.estate import exported
from tests.lineage.readings import stating, store
from tests.shapes import check, union
from tests.support import quads_of

MARKED = {"tags": (("email", "pii"), ("", "nightly")), "owners": (("", "Ann"),)}


@pytest.fixture
def marked(space):
    store(space, "a.sql", stating("s.email -> t.email", "s.id -> t.id", s=MARKED))
    store(space, "b.sql", stating("t.email -> u.email assumed", "t -> u opaque", "u.other -> v.other"))
    return space


def test_a_file_s_tags_spread_like_any_and_say_how_sure_they_are(marked):
    found = {(one.name, one.inherited_from, one.assumed) for one in marked.tags("PII") if not one.dataset_level}
    assert found == {("s.email", None, False), ("t.email", "s.email", False), ("u.email", "s.email", True)}
    assert {one.name for one in marked.tags("nightly") if one.dataset_level} == {"u", "u.other", "v.other"}
    assert [(one.tag, one.assumed) for one in marked.describe("u.email").tags] == [("nightly", True), ("pii", True)]


def test_users_add_to_a_file_s_tag_and_stop_it_but_cannot_remove_it(marked):
    assert {one.tag for one in marked.tag("PII", "s.id")} == {"pii"}
    assert "t.email" not in {one.name for one in marked.tag("pii", "s.email", stop=True)}
    with pytest.raises(provgraph.UsageError, match="A loaded file gives s the tag"):
        marked.untag("nightly", "s")


def test_tags_and_owners_are_shown_and_go_with_their_revision(marked):
    assert (marked.explain("s.email").tags, marked.explain("s.email").owners) == (["pii"], ["Ann"])
    assert [(one.tags, one.owners) for one in marked.search("s.email")] == [(("pii",), ("Ann",))]
    assert marked.describe("s").owners == ["Ann"]
    check(union(marked))
    before = quads_of(marked)
    marked.rebuild()
    assert quads_of(marked) == before
    store(marked, "a.sql", stating("s.email -> t.email", "s.id -> t.id"))
    assert (marked.tags(), marked.describe("s").owners) == ([], [])


def test_tags_follow_a_mapping(marked):
    marked.set_namespace("default", database="shop", schema="sales")
    assert len(marked.tags("pii")) == 6


def test_readings_that_differ_in_a_description_a_tag_or_an_owner_have_different_fingerprints():
    remarks = [{}, *({kind: (("", text),)} for kind in ("descriptions", "tags", "owners") for text in "ab")]
    assert len({fingerprint(stating("s.a -> t.a", s=one), ()) for one in remarks}) == len(remarks)


def test_impact_lists_dependencies_on_a_dataset_and_the_tests_of_what_it_reaches(space):
    reading = stating("s.a -> t.a", "s -> t", "t.a -> u.a", "t -> u")
    table = reading.processes[0].targets[0]
    hint = Process("CREATE", 3, reading.processes[0].targets[1:], references=(Reference(table, 3),))
    test = Process("TEST", 7, references=(Reference(table.child("a"), 7),), routine="not_null")
    store(space, "model.sql", replace(reading, processes=(*reading.processes, hint, test)))

    def listed(name):
        return [(one.dataset, one.column, one.line, one.process) for one in space.impact(name).references]

    assert listed("s") == [("t", None, 3, None), ("t", "a", 7, "TEST not_null")]
    assert listed("s.a") == [("t", "a", 7, "TEST not_null")]
    assert "\n  t  (model.sql:3)\n" in str(space.impact("s"))
    assert "\n  t.a  TEST not_null  (model.sql:7)\n" in str(space.impact("s"))
    assert "1 test or check would break" in space.impact("s").render("summary")
    check(union(space))


@pytest.mark.parametrize("listed", [False, True])
def test_pooled_fact_is_not_listed_as_an_object(space, listed):
    name, reading = fact_name("default", "holds", "pooled"), stating("s.a -> t.a")
    fact = Definition(name, "add", (Column("a", "a"),))
    datasets = reading.datasets + (Dataset(name, ("pooled",)),) * listed
    store(space, "a.sql", replace(reading, datasets=datasets, definitions=(fact,)))
    before = quads_of(space)
    space.rebuild()
    assert (quads_of(space), space.verify().faults) == (before, [])
    assert {one.dataset for one in space.search("")} == {"s", "t"}
    assert len(space.query("SELECT DISTINCT ?d { ?d a pg:Dataset }")) == 2
    assert "pooled" not in repr(space.check())
    for format in ("turtle", "prov-xml", "dcat", "openlineage", "datahub", "atlas"):
        assert "pooled" not in exported(space, format, scope="current")
    check(union(space))


def test_describe_has_a_line_for_each_tag_of_a_dataset(disk, run):
    store(disk, "a.sql", stating("s.email -> t.email", "s.id -> t.id", s=MARKED))
    assert run("describe", "s").out.splitlines()[2:] == ["  tag nightly", "  tag pii on email", "  owner Ann"]
    assert run("describe", "t").out.splitlines()[2] == "  tag nightly on email, id, from s"
