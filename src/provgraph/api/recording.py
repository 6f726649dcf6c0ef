"""The methods of a space that record what pipelines do."""

import os
from contextlib import AbstractContextManager

from provgraph.api.access import Access
from provgraph.api.jobs import Job, running
from provgraph.model.names import DEFAULT_NAMESPACE

_Path = str | os.PathLike[str]


class Recording(Access):
    def job(
        self,
        name: str | None = None,
        granularity: str | None = None,
        *,
        namespace: str = DEFAULT_NAMESPACE,
        user: str | None = None,
        flow_file: _Path | None = None,
    ) -> AbstractContextManager[Job]:
        """Record one execution of a flow, in a `with` block, at the granularity `coarse`, `fine` or `off`.

        A flow file may supply the name, and the types and granularities of the steps.
        """
        return running(self._recorder, name, granularity, namespace, user, flow_file)
