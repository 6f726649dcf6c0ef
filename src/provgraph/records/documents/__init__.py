"""The events of a running pipeline as PROV statements, and back. `ontologies/documents.ttl` explains the terms."""
