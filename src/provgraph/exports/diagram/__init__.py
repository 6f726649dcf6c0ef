"""The lineage diagram of the command line, notebooks and the web page: traces are sketched, folded, laid out, drawn."""
