"""Power Query M, run on lineage in place of data."""
