"""Informatica PowerCenter: XML exports of mappings and workflows, and parameter files."""
