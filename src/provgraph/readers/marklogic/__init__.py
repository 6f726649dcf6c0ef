"""Reads MarkLogic Data Hub's records and job documents, and repairs them into valid PROV."""
