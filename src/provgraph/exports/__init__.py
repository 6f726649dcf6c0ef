"""Writes query results and stored records as text, diagrams and files for other tools."""
