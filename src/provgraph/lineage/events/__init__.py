"""What OpenLineage events add up to. All of it depends on the set of events alone, and never on their order."""
