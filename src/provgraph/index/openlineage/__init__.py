"""Indexes OpenLineage events. The result depends on the set of events, never on their order."""
