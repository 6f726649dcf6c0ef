"""Tests that need the public data in ../shared skip without it, except in CI, where they fail."""

import re

import pytest

from tests import support


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_missing_data_fails_in_ci_and_skips_elsewhere(ci, outcome, monkeypatch):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as raised:
        support.shared("corpus/absent")
    assert raised.type is outcome


def test_no_test_reaches_the_data_around_that_rule():
    direct = re.compile(r"""\bSHARED\b(?= */|\.exists|,|$)|/ ["']shared["'/]""", re.MULTILINE)
    tests = support.ROOT / "tests"
    users = {path.name for path in tests.rglob("*.py") if direct.search(path.read_text(encoding="utf-8"))}
    assert users == {"support.py"}
