"""The methods of a space that compare and check its lineage."""

from provgraph.api.access import Access


class Checking(Access):
    pass
