"""Tables to train on: reading them, cutting them down to a cost, and splitting them."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ray_warmstart.checks import check_within
from ray_warmstart.encoders.kinds import Kind, guess_kind
from ray_warmstart.encoders.sample import as_numbers
from ray_warmstart.experience.task import Task
from ray_warmstart.importers.csv_files import read_training_table
from ray_warmstart.space.spelling import check_spelling

Split = tuple[NDArray[np.intp], NDArray[np.intp]]
"""Positions of the training rows and of the rows to score."""

SUFFIXES = (".parquet", ".csv", ".tsv")
FOLDS = 3
FEWEST_ROWS = 30
RELIABLE_ROWS = 1200


@dataclass(frozen=True)
class Limits:
    """How large a table may be before it is subsampled.

    Boosting grows one tree per class and round, so for more than two classes `rows` and
    `columns` are divided by the number of classes.
    """

    rows: int = 10_000
    columns: int = 120
    classes: int = 10

    def __post_init__(self) -> None:
        check_within("rows", self.rows, FEWEST_ROWS, math.inf)
        check_within("columns", self.columns, 1, math.inf)
        check_within("classes", self.classes, 2, math.inf)


@dataclass(frozen=True)
class Table:
    """Features that are numbers or categoricals, and a target.

    `classes` is 0 for regression. Otherwise `y` holds the codes 0 to `classes - 1`.
    """

    name: str
    X: pd.DataFrame
    y: NDArray[np.float64]
    classes: int

    @property
    def outputs(self) -> int:
        """How many numbers a model predicts for each row."""
        return self.classes if self.classes > 2 else 1

    @property
    def categorical(self) -> NDArray[np.bool_]:
        return np.array([dtype == "category" for dtype in self.X.dtypes])

    def codes(self) -> NDArray[np.float64]:
        """The features as numbers, with categories numbered and NaN for gaps and infinities."""
        columns = [
            column.cat.codes.where(column.notna()) if column.dtype == "category" else column
            for _, column in self.X.items()
        ]
        X = np.column_stack([column.to_numpy(dtype=float, na_value=np.nan) for column in columns])
        return np.where(np.isfinite(X), X, np.nan)

    def describe(self, model: str) -> Task:
        kind: Kind = "classification" if self.classes else "regression"
        return Task.from_data(self.X, self.y, model=model, name=self.name, kind=kind)

    def take(self, rows: NDArray[np.intp]) -> Table:
        return replace(self, X=self.X.iloc[rows], y=self.y[rows])

    def parts(self, count: int) -> NDArray[np.intp]:
        """Deal the rows into `count` parts with like targets, and return each row's part."""
        order = np.lexsort((np.random.default_rng(0).random(len(self.y)), self.y))
        parts = np.empty(len(order), dtype=np.intp)
        parts[order] = np.arange(len(order)) % count
        return parts

    def splits(self) -> list[Split]:
        """Cross-validation folds: all three for a small table, one for a large table."""
        parts = self.parts(FOLDS)
        used = min(FOLDS, math.ceil(RELIABLE_ROWS / (len(self.y) * self.outputs)))
        return [(np.flatnonzero(parts != k), np.flatnonzero(parts == k)) for k in range(used)]

    def within(self, limits: Limits) -> Table:
        """The commonest classes, then a stratified sample of rows and a sample of columns."""
        rng = np.random.default_rng(0)
        table = self
        if self.classes > limits.classes:
            kept = np.argsort(-np.bincount(self.y.astype(int)), kind="stable")[
                : int(limits.classes)
            ]
            table = self.take(np.flatnonzero(np.isin(self.y, kept)))
            codes = np.unique(table.y, return_inverse=True)[1]
            table = replace(table, y=codes.astype(float), classes=len(kept))
        rows, columns = limits.rows // table.outputs, limits.columns // table.outputs
        if len(table.y) > rows:
            order = np.lexsort((rng.random(len(table.y)), table.y))
            evenly = np.linspace(0, len(order) - 1, int(rows)).round().astype(int)
            table = table.take(np.sort(order[evenly]))
        if table.X.shape[1] > columns:
            chosen = rng.choice(table.X.shape[1], max(int(columns), 1), replace=False)
            table = replace(table, X=table.X.iloc[:, np.sort(chosen)])
        return table


def read_table(path: Path, target: str = "target") -> Table:
    """Read a Parquet or CSV file, without the rows that have no target."""
    if path.suffix.lower() not in SUFFIXES:
        raise _unusable(path, "is not a Parquet or CSV file")
    try:
        X = read_training_table(path, target)
    except ValueError as error:
        raise ValueError(f"{path} cannot be read. {str(error).strip()}") from error
    X = X[X[target].notna() & ~X[target].isin(["", np.inf, -np.inf])]
    y = _column(X.pop(target))
    if len(y) < FEWEST_ROWS:
        raise _unusable(path, f"has too few rows with a target: {len(y)}, under {FEWEST_ROWS}")
    if X.columns.empty:
        raise _unusable(path, "has no feature columns")
    sizes = y.value_counts()
    if np.count_nonzero(sizes) == 1:
        raise _unusable(path, f"has only one value in {target!r}")
    X = pd.DataFrame({name: _column(column) for name, column in X.items()})
    for name, column in X.select_dtypes("category").items():
        if as_numbers(pd.Series(np.asarray(column.cat.categories))) is None:
            check_spelling(column.cat.categories, f"{name!r} in {path}")
    if y.dtype != "category" and len(sizes) > 2:
        if y.dtype.kind == "f" or _kind(sizes, f"{target!r} in {path}") == "regression":
            return Table(path.stem, X, y.to_numpy(dtype=float), classes=0)
    elif sizes.iloc[1] < FOLDS:
        raise ValueError(
            f"{path} has classes in {target!r}, but too few of them recur. "
            "If they are quantities, write them as plain numbers."
        )
    codes, labels = pd.factorize(y, sort=True)
    if as_numbers(pd.Series(np.asarray(labels))) is None:
        check_spelling(labels, f"{target!r} in {path}")
    return Table(path.stem, X, codes.astype(float), classes=len(labels))


def _kind(sizes: pd.Series, subject: str) -> Kind:
    kind, certainty = guess_kind(sizes.index.to_numpy(float), sizes.to_numpy())
    if certainty == "doubtful":
        warnings.warn(
            f"{subject} has whole numbers that may be classes or quantities, and is taken for "
            f"{kind}. To settle it, write classes as words and quantities as floats.",
            stacklevel=3,
        )
    return kind


def _unusable(path: Path, reason: str) -> ValueError:
    return ValueError(f"{path} {reason}. Correct the file, or leave it out.")


def _column(column: pd.Series) -> pd.Series:
    """Numbers, decimals and dates as numbers, and anything else as a categorical."""
    if column.dtype == "category" or column.dtype.kind in "iuf":
        return column
    if pd.api.types.infer_dtype(column) not in ("string", "boolean"):
        numbers = as_numbers(column)
        if numbers is not None:
            return pd.Series(numbers, column.index)
    return column.map(str, na_action="ignore").astype("category")
