"""Tests that need the public data in ../shared skip without it, except in CI, where they fail."""

import pytest

from tests import support


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_missing_data_fails_in_ci_and_skips_elsewhere(ci, outcome, monkeypatch):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as raised:
        support.shared("corpus/absent")
    assert raised.type is outcome
