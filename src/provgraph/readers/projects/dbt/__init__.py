"""Lineage from a dbt project, as it is checked out or as its manifest describes it.

`checkout` and `manifest` each give a `Project`. `jobs` cuts that into one job for each file, and `reader` reads a job.
"""
