"""The examples in docstrings give what they show."""

import doctest
from importlib import import_module

import pytest

from tests.support import ROOT

SOURCE = ROOT / "src"
MODULES = [
    ".".join(path.relative_to(SOURCE).with_suffix("").parts)
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", MODULES)
def test_examples_in_docstrings(module):
    failed, attempted = doctest.testmod(import_module(module))
    assert (failed, bool(attempted)) == (0, True)
