"""Searches with no experience, against the other optimisers that a Tune user could pick."""
