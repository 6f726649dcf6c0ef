"""The record log, the graph engine, locks and recovery."""
