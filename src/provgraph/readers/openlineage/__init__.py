"""OpenLineage events. They are no revisions of a file, so they do not pass through the registry."""
