import pytest

from provgraph.model.property_paths import overlap, segments


@pytest.mark.parametrize(
    "same",
    [
        ("name", "/name", "$.name", "$['name']", "/name/text()", "./name"),
        ("a.b[0].c", "/a/b[1]/c", '$["a"].b[0].c'),
        ("a.b.c", "$.a.b[*].c", "/a/b/c"),
        ("$['a.b']", "/a.b"),
        ("$['a/b']", "['a/b']"),
    ],
)
def test_spellings_of_one_path_have_the_same_segments(same):
    assert len(set(map(segments, same))) == 1


@pytest.mark.parametrize(
    ("one", "other", "overlaps"),
    [
        ("address", "/address/city", True),
        ("lines.sku", "$.lines[2].sku", True),
        ("$.*.sku", "lines.sku", True),
        ("$.lines[1]", "$.lines[2].sku", False),
        ("address.zip", "/address/city", False),
        ("name", "/customer/name", False),
    ],
)
def test_a_path_overlaps_those_inside_it(one, other, overlaps):
    assert overlap(one, other) == overlap(other, one) == overlaps
