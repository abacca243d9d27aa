"""Tune searchers: thin adapters over `algorithms`."""
