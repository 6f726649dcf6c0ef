"""The types that all layers share: names, events and results. Nothing here does I/O."""
