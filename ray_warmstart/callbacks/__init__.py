"""Tune callbacks."""
