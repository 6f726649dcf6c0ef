"""Column-level lineage, impact and control flow, stored as W3C PROV.

The names in `__all__` are the public API. The modules below them are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from provgraph.model.errors import (
    AmbiguousNameError,
    ProvgraphError,
    QueryError,
    StoreError,
    UnknownNameError,
    UsageError,
)
from provgraph.model.version import VERSION

if TYPE_CHECKING:
    from provgraph.api.gate import diff
    from provgraph.api.jobs import Job
    from provgraph.api.rows import Rows
    from provgraph.api.space import Space, open
    from provgraph.api.steps import Step
    from provgraph.api.trace import Trace
    from provgraph.model.load_report import LoadReport
    from provgraph.model.results import Edge, Node

__version__ = VERSION
__all__ = [
    "AmbiguousNameError",
    "Edge",
    "Job",
    "LoadReport",
    "Node",
    "ProvgraphError",
    "QueryError",
    "Rows",
    "Space",
    "Step",
    "StoreError",
    "Trace",
    "UnknownNameError",
    "UsageError",
    "diff",
    "open",
]
_HOMES = {
    "Edge": "model.results",
    "Job": "api.jobs",
    "LoadReport": "model.load_report",
    "Node": "model.results",
    "Rows": "api.rows",
    "Space": "api.space",
    "Step": "api.steps",
    "Trace": "api.trace",
    "diff": "api.gate",
    "open": "api.space",
}

if not TYPE_CHECKING:  # or any name would pass for one of this module

    def __getattr__(name: str) -> object:
        """Names are imported when first used, so that a cold command pays only for its own."""
        if name not in _HOMES:
            raise AttributeError(f"module 'provgraph' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"provgraph.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load_ipython_extension(shell: object) -> None:
    """`%load_ext provgraph` calls this, to add the `%%sparql` magic."""
    from provgraph.api.notebook import register

    register(shell)
