"""Pentaho Kettle and Apache Hop, which forked from it and kept its steps."""
