"""The methods of a space that manage who may use its store."""

from provgraph.api.access import Access


class Users(Access):
    pass
