"""Ids are digests of JSON, so the quick way to write long values must give the same bytes as the usual one."""

import random

import pytest

from provgraph.model.names import Name
from provgraph.records.terms import Iri, digest, long_digest

TEXTS = [*map(chr, range(0x82)), "é", "\u2028", "😀", "\ud800", '", "', "[1,2]", '{"a":1}', "\\u0041", ""]


@pytest.mark.parametrize("value", [(), [[]], None, True, 2**70, -1, Iri("urn:a"), Name("n", ("a", "b")), {"a": [1]}])
def test_long_digest_is_the_digest_of_each_kind_of_value(value):
    assert long_digest("job", value) == digest("job", value)


def test_long_digest_is_the_digest_of_any_text():
    generator = random.Random(1)
    mixed = ["".join(generator.choices(TEXTS, k=5)) for _ in range(500)]
    for text in (*TEXTS, *mixed):
        assert long_digest(text, (text, 1, ())) == digest(text, (text, 1, ()))
