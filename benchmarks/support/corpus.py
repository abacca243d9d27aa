"""Which tables experience is built from, and which are kept for reporting."""

from __future__ import annotations

import hashlib
from pathlib import Path

import pandas as pd

HELD_OUT_PERCENT = 22
# `diamonds` is also among the large tables; the others are scikit-learn's example datasets.
ALWAYS_HELD_OUT = {"diamonds", "optdigits", "wdbc"}


def is_held_out(family: str) -> bool:
    lot = int(hashlib.sha256(family.encode()).hexdigest(), 16) % 100
    return lot < HELD_OUT_PERCENT or family in ALWAYS_HELD_OUT


def index(data: Path) -> pd.DataFrame:
    """The corpus by table name, with each table's `family`, `path` and `held_out` flag."""
    tables = pd.read_csv(data / "tables" / "index.csv", index_col="name")
    return tables.assign(
        held_out=tables["family"].map(is_held_out),
        path=[data / "tables" / f"{name}.parquet" for name in tables.index],
    )
