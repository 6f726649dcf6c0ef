"""SQL Server Integration Services: packages from 2005 on, with their projects' connections and parameters."""
