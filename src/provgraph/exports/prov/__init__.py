"""Exports as PROV-XML, PROV-JSON and PROV-N."""
