"""One outside format in; lineage and a report out."""
