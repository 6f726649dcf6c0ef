"""Answers and records, written for people and other programs."""
