"""DAX: measures, calculated columns and tables, and the filters of roles."""
