"""Column-level lineage, impact and control flow, stored as W3C PROV.

The names in `__all__` are the public API. The modules below them are not.
"""

from provgraph.api.jobs import Job
from provgraph.api.rows import Rows
from provgraph.api.space import Space, open
from provgraph.api.steps import Step
from provgraph.api.trace import Trace
from provgraph.model.answers import Edge, Node
from provgraph.model.errors import (
    AmbiguousNameError,
    ProvgraphError,
    QueryError,
    StoreError,
    UnknownNameError,
    UsageError,
)
from provgraph.model.reports import LoadReport
from provgraph.model.version import VERSION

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
    "open",
]


def load_ipython_extension(shell: object) -> None:
    """`%load_ext provgraph` calls this, to add the `%%sparql` magic."""
    from provgraph.api.magic import register

    register(shell)
