"""The methods of a space that take OpenLineage events."""

from provgraph.api.access import Access


class Events(Access):
    pass
