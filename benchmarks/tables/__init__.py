"""Warm starts from the built-in experience, on held-out tables that are really trained on."""
