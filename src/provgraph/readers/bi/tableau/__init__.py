"""Tableau workbooks and data sources."""
