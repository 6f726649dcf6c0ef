"""The methods of a space that say which names are one object."""

from provgraph.api.access import Access


class Namespaces(Access):
    pass
