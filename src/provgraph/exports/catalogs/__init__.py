"""Lineage in the formats that other catalogs import."""
