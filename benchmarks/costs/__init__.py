"""The time and memory of importing, describing a table and recording to a store."""
