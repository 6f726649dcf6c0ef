"""The methods of a space that add what people know: links, terms and tags."""

from provgraph.api.access import Access


class Curating(Access):
    pass
