"""Other systems' PROV."""
