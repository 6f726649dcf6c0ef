"""The methods of a space that set it up and run its tasks."""

from provgraph.api.access import Access


class Tasks(Access):
    pass
