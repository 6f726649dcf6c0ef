"""Reads OpenLineage events. An event is not a revision of a file, so this reader is not in the registry."""
