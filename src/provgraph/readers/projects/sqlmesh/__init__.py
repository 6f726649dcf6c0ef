"""Reads SQLMesh's models and audits."""
