"""Turns events into PROV statements, writes those as PROV-XML and PROV-O, and reads them back."""
