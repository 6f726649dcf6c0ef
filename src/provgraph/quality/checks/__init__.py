"""Quality checks. Each module gives findings from one survey of the current graph."""
