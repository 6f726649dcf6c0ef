"""MarkLogic Data Hub's records and job documents, as sound PROV."""
