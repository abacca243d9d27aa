"""A module for each suite, with its `SUITE` and the `blocks` that it writes into the docs."""
