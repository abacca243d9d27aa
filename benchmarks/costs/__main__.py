"""Measures them, and writes the figures into docs/benchmarks.md."""

import tempfile
from pathlib import Path

from benchmarks.costs import overhead, store
from benchmarks.support import pages

with tempfile.TemporaryDirectory() as work:
    for block, rows in {"overhead": overhead.measure(), "store": store.measure(Path(work))}.items():
        pages.replace_block(Path("docs/benchmarks.md"), block, pages.markdown(rows))
