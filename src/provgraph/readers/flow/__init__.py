"""The graph of values and conditions that the SQL, ETL and BI readers build, and its collapse into edges."""
