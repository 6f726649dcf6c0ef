"""SQLMesh's models and audits."""
