"""The records of a running pipeline. `ontologies/documents.ttl` explains the terms."""
