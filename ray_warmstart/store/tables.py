"""DataFrames that hold users' names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd


def text_table(rows: Iterable[Iterable[Any]], columns: Sequence[str]) -> pd.DataFrame:
    """With lone surrogates escaped. A name taken from a file's may have one, and pandas fails."""
    return pd.DataFrame([[*map(_escaped, row)] for row in rows], columns=columns)


def _escaped(cell: Any) -> Any:
    return cell.encode(errors="backslashreplace").decode() if isinstance(cell, str) else cell
