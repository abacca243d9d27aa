"""Measuring the searchers against their peers. Run `python -m benchmarks --help`."""
