"""Runs on disk: their files, what is kept of a search, and `Experience`."""
