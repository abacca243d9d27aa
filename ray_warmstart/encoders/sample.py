"""A small numeric sample of a dataset, the same whatever its container, names and column order."""

from __future__ import annotations

import heapq
import warnings
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ray_warmstart.checks import check_one_of
from ray_warmstart.encoders import containers
from ray_warmstart.encoders.kinds import FEW_LABELS, Certainty, Kind, guess_kind
from ray_warmstart.records import LARGEST
from ray_warmstart.space.parameters import Array
from ray_warmstart.space.spelling import check_spelling

ROWS = 2000
COLUMNS = 48
ROWS_PER_CLASS = 10
WRONG_Y = "Check which column it is."
BLANKS = ("", "nan", "none", "<na>", "nat")
"""How a gap reads once a table has been turned into text, as by `astype(str)`."""


@dataclass(frozen=True)
class Feature:
    """One feature, with NaN for gaps.

    Attributes:
        values: Ranks of numbers, or codes of categories in order of appearance.
        numbers: The numbers themselves, or those codes again.
    """

    values: Array
    numbers: Array
    categorical: bool


@dataclass(frozen=True)
class Sample:
    """At most `COLUMNS` columns of some random rows, and the size of the whole dataset.

    For classification, `y` numbers the classes from the commonest and `class_sizes` counts them
    over all rows. For regression, `class_sizes` is empty. `certainty` is that of the kind.
    """

    columns: tuple[Feature, ...]
    y: Array
    class_sizes: NDArray[np.intp]
    total_rows: int
    total_columns: int
    certainty: Certainty = "certain"

    @property
    def kind(self) -> Kind:
        return "classification" if len(self.class_sizes) else "regression"


def draw_sample(X: Any, y: Any, kind: Kind | None = None, size: int = ROWS) -> Sample:
    """Sample a dataset, leaving out unlabelled rows and constant or identifier columns."""
    X, target = containers.as_table(X), containers.as_series(y)
    if X.shape[0] != len(target):
        raise ValueError(
            f"X has {X.shape[0]} rows but y has {len(target)}: their lengths differ. "
            "Give one target for each row."
        )
    if not len(target):
        raise ValueError("The dataset has no rows. With no table, use `Task(model=...)`.")
    if not X.shape[1]:
        raise ValueError("X has no columns. If it is from a CSV file, check the separator.")
    values, class_sizes, certainty = _read_target(target, kind)
    labelled = np.flatnonzero(np.isfinite(values))
    rows = labelled[_choose_rows(values[labelled], class_sizes, size)]
    unread = 0
    if sparse.issparse(X):
        dense, unread = containers.densest_columns(X, rows, 4 * COLUMNS)
        series = containers.columns(dense, np.arange(len(rows)))
    else:
        series = containers.columns(X, rows)
    columns, useful = _most_varied(map(_read_column, series))
    if not useful and not sparse.issparse(X) and any(map(_varies, containers.columns(X, rows))):
        warnings.warn(
            "X has only identifiers or free text, which say nothing about the table, so similar "
            "tasks are found by its size and target alone. Give the features that the model "
            "sees, or use `Task(model=..., name=...)`.",
            stacklevel=3,
        )
    return Sample(columns, values[rows], class_sizes, len(labelled), useful + unread, certainty)


def _read_target(target: pd.Series, kind: Kind | None) -> tuple[Array, NDArray[np.intp], Certainty]:
    if kind is not None:
        check_one_of("kind", kind, get_args(Kind))
    codes, labels = _factorize(target, blanks=("",))  # "none" may well be a class
    numbers = as_numbers(labels)
    if numbers is None:
        check_spelling(labels, "y")
    else:
        codes = np.where(np.isfinite(np.append(numbers, np.nan))[codes], codes, -1)
    sizes = np.bincount(codes[codes >= 0], minlength=len(labels))
    if not sizes.any():
        raise ValueError(f"The dataset has no rows with a label: all of y is missing. {WRONG_Y}")
    if np.count_nonzero(sizes) == 1:
        raise ValueError(f"y has only one class or value, so there is nothing to learn. {WRONG_Y}")
    certainty: Certainty = "certain"
    if kind is None and numbers is not None:
        declared = target.dtype == "category" or pd.api.types.infer_dtype(labels) == "string"
        kind, certainty = guess_kind(numbers[sizes > 0], sizes[sizes > 0], declared=declared)
    if kind != "regression":
        order = np.argsort(-sizes, kind="stable")
        ranks = np.append(np.argsort(order), np.nan)[codes]
        return ranks, sizes[order[sizes[order] > 0]], certainty
    if numbers is None:
        raise ValueError(
            "A regression needs numbers in y, but y holds other values. "
            "Convert them, or pass kind='classification'."
        )
    return np.append(numbers.clip(-LARGEST, LARGEST), np.nan)[codes], sizes[:0], certainty


def _choose_rows(y: Array, class_sizes: NDArray[np.intp], size: int) -> NDArray[np.intp]:
    """Random rows in random order, topped up so that rare classes are there to be probed."""
    order = np.random.default_rng(0).permutation(len(y))
    chosen = np.arange(len(y)) < size
    shuffled = y[order]
    for label in range(min(len(class_sizes), FEW_LABELS)):
        chosen[np.flatnonzero(shuffled == label)[:ROWS_PER_CLASS]] = True
    return order[chosen]


def _read_column(series: pd.Series) -> Feature | None:
    codes, distinct = _factorize(series, BLANKS)
    numbers = as_numbers(distinct)
    present = np.count_nonzero(codes >= 0)
    if len(distinct) + (present < len(codes)) < 2:
        return None
    if numbers is None:
        check_spelling(distinct, "A column of X")
    if numbers is not None and len(distinct) > 2:
        numbers = np.append(numbers, np.nan)[codes]
        return Feature(pd.Series(numbers).rank(pct=True).to_numpy(), numbers, categorical=False)
    if len(distinct) > max(FEW_LABELS, 0.9 * present):
        return None  # identifiers or free text
    # A model treats two values alike, whether they are booleans, numbers or words.
    values = np.where(codes < 0, np.nan, codes)
    return Feature(values, values, categorical=len(distinct) > 2)


def _varies(series: pd.Series) -> bool:
    return len(_factorize(series, BLANKS)[1]) > 1


def _most_varied(columns: Iterable[Feature | None]) -> tuple[tuple[Feature, ...], int]:
    """The columns that least often repeat one value, ordered by content; and the number seen."""

    def variety(column: Feature) -> tuple[int, int]:
        commonest = np.unique(column.values, return_counts=True)[1].max()
        return -commonest, zlib.crc32(np.nan_to_num(column.values, nan=-1).tobytes())

    seen = count()
    useful = (column for column, _ in zip(filter(None, columns), seen, strict=False))
    return tuple(heapq.nlargest(COLUMNS, useful, key=variety)), next(seen)


def _factorize(series: pd.Series, blanks: tuple[str, ...]) -> tuple[NDArray[np.intp], pd.Series]:
    """Codes in order of appearance, with -1 for gaps, and the values that they stand for."""
    if series.dtype == object or series.dtype.kind == "O":
        series = series.astype(object)
        if pd.api.types.infer_dtype(series) in ("mixed", "mixed-integer"):
            series = series.map(lambda cell: cell if pd.api.types.is_hashable(cell) else str(cell))
    elif series.dtype.kind == "f":
        series = pd.Series(series.to_numpy(dtype=float, na_value=np.nan))
    codes, values = pd.factorize(series)
    distinct = pd.Series(np.asarray(values)).infer_objects()
    if distinct.dtype.kind == "O":
        kept = ~distinct.map(str).str.strip().str.lower().isin(blanks).to_numpy()
        codes = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)[codes]
        distinct = distinct[kept]
    return codes, distinct


def as_numbers(values: pd.Series) -> Array | None:
    """Numbers, dates and durations as floats; None for anything else."""
    inferred = pd.api.types.infer_dtype(values)
    if inferred == "period":
        return np.asarray(pd.PeriodIndex(values).asi8, dtype=float)
    # In nanoseconds, pandas' usual unit, 9999-12-31 would overflow.
    if inferred in ("date", "datetime"):
        seconds = values.map(lambda moment: pd.Timestamp(moment).timestamp(), na_action="ignore")
        return seconds.to_numpy(float, na_value=np.nan)
    if inferred == "datetime64":
        epoch = pd.Timestamp("1970-01-01", tz="UTC").as_unit("us")
        values, inferred = pd.to_datetime(values, utc=True).dt.as_unit("us") - epoch, "timedelta64"
    if inferred in ("timedelta", "timedelta64"):
        return pd.to_timedelta(values).dt.total_seconds().to_numpy(float)
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        return None
