"""Reads the lineage of a dbt project, from its checkout or its manifest.

`checkout` and `manifest` each build a `Project`. `jobs` splits that into a job for each file, and `reader` reads a job.
"""
