"""Run one of the benchmarks of a driver, keep its table, and write that into the docs."""

from __future__ import annotations

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.clusters.driver import CASES
from benchmarks.clusters.faults import faults
from benchmarks.clusters.slots import SLOTS, decisions, slots
from benchmarks.support.pages import markdown, replace_block

ROOT = Path(__file__).parents[2]
BENCHMARKS = {
    "slots": lambda: slots(arguments.slots),
    "decisions": decisions,
    "faults": lambda: faults(arguments.cases),
}

parser = argparse.ArgumentParser("python -m benchmarks.clusters", description=__doc__)
parser.add_argument("name", choices=BENCHMARKS)
parser.add_argument("--slots", type=int, default=SLOTS)
parser.add_argument("--cases", nargs="+", choices=CASES, default=[*CASES], help="of faults")
parser.add_argument("--saved", action="store_true", help="only write the table that was kept")
arguments = parser.parse_args()
path, rows = ROOT / "benchmarks" / "results" / f"clusters-{arguments.name}.csv", []
for row in () if arguments.saved else BENCHMARKS[arguments.name]():
    print(row, flush=True)
    rows.append(row)
    pd.DataFrame(rows).to_csv(path, index=False)
table = pd.read_csv(path, dtype=str, keep_default_na=False).to_dict("records")
replace_block(ROOT / "docs" / "benchmarks" / "clusters.md", arguments.name, markdown(table))
