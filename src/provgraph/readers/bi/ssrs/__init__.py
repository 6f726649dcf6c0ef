"""Paginated reports of SQL Server Reporting Services."""
