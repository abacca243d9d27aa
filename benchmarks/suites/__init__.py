"""A module for each suite: its `SUITE`, the `tables` of its page, and its `headlines`."""
