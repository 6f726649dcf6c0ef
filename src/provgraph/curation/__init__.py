"""What people add to the graph: links, terms, tags, namespaces and amendments."""
