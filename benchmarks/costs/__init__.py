"""The time and memory of importing, describing a table and reading a large store."""
