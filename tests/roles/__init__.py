"""The reader of names."""
