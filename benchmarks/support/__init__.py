"""The data and the reporting that several benchmarks share."""
