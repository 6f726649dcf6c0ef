"""Another system's PROV document as a record."""
