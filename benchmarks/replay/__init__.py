"""Schedulers, replayed on a simulated clock."""
