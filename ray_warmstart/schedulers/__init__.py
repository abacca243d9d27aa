"""Tune schedulers: thin adapters over `algorithms`."""
