"""Turning a table into a few numbers that describe it."""
