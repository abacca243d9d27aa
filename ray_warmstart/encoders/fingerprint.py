"""A MinHash of the numbers in a table, which tells a table that has grown from a look-alike.

It is one-permutation hashing, with four bits kept of each minimum. The order of rows and columns
plays no part, nor does the target. Stored runs hold fingerprints, so the hash is fixed.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from ray_warmstart.encoders.containers import as_table

BINS = 64
EMPTY = "-"
MOST_CELLS = 50_000_000
CHUNK = 1 << 16
_NONE = np.uint32(2**32 - 1)


def fingerprint(X: Any) -> str | None:
    """A hexadecimal digit for each bin, or None if the table has no numbers or too many cells."""
    X = as_table(X)
    if (X.nnz if sparse.issparse(X) else X.shape[0] * X.shape[1]) > MOST_CELLS:
        return None
    least = np.full(BINS, _NONE)
    for values in _numbers(X):
        step = max(1, CHUNK * len(values) // max(values.size, 1))
        for start in range(0, len(values), step):
            hashes = _hashes(values[start : start + step])
            hashes = hashes[hashes < least.max()]
            np.minimum.at(least, hashes % BINS, hashes)
    digits = "".join(EMPTY if low == _NONE else f"{low // BINS % 16:x}" for low in least.tolist())
    return digits if digits.strip(EMPTY) else None


def shared_values(a: str, b: str) -> float:
    """An estimate of the share of two tables' distinct numbers that both have."""
    agreed = [x == y for x, y in zip(a, b, strict=True) if (x, y) != (EMPTY, EMPTY)]
    chance = 1 / 16
    return (sum(agreed) / max(len(agreed), 1) - chance) / (1 - chance)


def _numbers(X: Any) -> Iterator[NDArray[Any]]:
    """The table's numeric parts, one at a time, so that it is never copied."""
    if sparse.issparse(X):
        parts = iter([X.tocsr().data if X.format != "csc" else X.data])
    elif isinstance(X, np.ndarray):
        parts = iter([X]) if X.dtype != object else _numbers(pd.DataFrame(X).infer_objects())
    elif isinstance(X, pd.DataFrame):
        numeric = (column for _, column in X.items() if column.dtype.kind in "iuf")
        parts = (column.to_numpy(float, na_value=np.nan) for column in numeric)
    elif isinstance(X, pa.Table | pa.RecordBatch):
        kinds = (pa.types.is_integer, pa.types.is_floating)
        parts = (np.asarray(c) for c in X.columns if any(is_kind(c.type) for is_kind in kinds))
    else:
        parts = (column.to_numpy() for column in X.get_columns() if column.dtype.is_numeric())
    return (part for part in parts if part.dtype.kind in "iuf")


def _hashes(values: NDArray[Any]) -> NDArray[np.uint32]:
    """In single precision, which survives a CSV file. A sparse table does not list its zeros."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    hashes = single[np.isfinite(single) & (single != 0)].view(np.uint32)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):  # MurmurHash3's finaliser
        hashes = (hashes ^ (hashes >> np.uint32(shift))) * np.uint32(factor)
    return hashes
