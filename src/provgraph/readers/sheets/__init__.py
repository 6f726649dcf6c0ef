"""Source-to-target mapping sheets, whose rows become manual links."""

READERS = {"sheet": "provgraph.readers.sheets.reader"}
