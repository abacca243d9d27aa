"""Which rows of a table are trials, and which of them belong to one trial."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ray_warmstart.checks import is_number, listed
from ray_warmstart.importers.headings import SAMPLED, role
from ray_warmstart.records import STEPS, as_float
from ray_warmstart.roles import REPEATS
from ray_warmstart.space.columns import Column, Columns, codes_of, is_absent, present

RESOURCES = "n_resources"
"""The budget of a row from one of scikit-learn's halving searches."""
SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|count|average|avg|mean|median|min(imum)?|max(imum)?|best|worst"
    r"|sd|(std?|standard)[ ._]*(dev(iation)?|err(or)?)|std|var(iance)?)\b",
    re.IGNORECASE,
)
IN_RANGE = re.compile(r"(?i)average|avg|mean|median|min(imum)?|max(imum)?|best|worst")
"""These statistics lie within their column's range. A row that does not has an option so named."""
MOST_SUMMARIES = 10


def without_remarks(columns: Columns, *, is_typed: bool) -> Columns:
    """Without empty rows, and those that people add: units, notes, and statistics at the end.

    `is_typed` says that all numbers were converted, so that a row with none is no trial.
    """
    filled = np.atleast_1d(np.any([*map(present, columns.values())], axis=0))
    numeric = [
        present(cells) & (cells.dtype != object or [*map(is_number, cells)])
        for cells in (columns.values() if is_typed else ())
    ]
    has_numbers = sum(2 * mask.sum() > filled.sum() for mask in numeric) > 1
    kept = np.any(numeric, axis=0) if has_numbers else filled.copy()
    positions = np.flatnonzero(kept)[-SAMPLED:]
    above = [[cells.item(i) for cells in columns.values()] for i in positions]
    above, ends = above[: (start := max(len(above) - MOST_SUMMARIES, 2))], above[start:]
    for position, row in zip(positions[start:], ends, strict=True):
        kept[position] = not _is_summary(row, above)
        above += [row] * int(kept[position])
    if others := np.flatnonzero(filled & ~kept).tolist():
        starts = (next(c.item(i) for c in columns.values() if not is_absent(c[i])) for i in others)
        warnings.warn(
            f"Rows that hold no trial are left out. They begin with {listed(starts)}.", stacklevel=2
        )
    return columns if kept.all() else {name: cells[kept] for name, cells in columns.items()}


def _is_summary(row: list[Any], above: list[list[Any]]) -> bool:
    """Whether a row holds statistics of those above. It has at most one word, which they lack."""
    pairs = [*zip(row, zip(*above, strict=True), strict=True)]
    words = [(cell.strip(), cells) for cell, cells in pairs if _is_word(cell)]
    numbers = [(as_float(cell), cells) for cell, cells in pairs if math.isfinite(as_float(cell))]
    word, column = words[0] if words else ("", ())
    if len(words) > 1 or not numbers or word in column:
        return False
    options = [*filter(_is_word, column)]
    ranges = [(x, pd.Series(map(as_float, cells))) for x, cells in numbers]
    if options and IN_RANGE.fullmatch(word) and any(x < c.min() or x > c.max() for x, c in ranges):
        return False
    # "mean" may be an option beside "max", and "auto" one beside numbers.
    is_named, is_stray = bool(SUMMARY.match(word)), bool(word) and not options
    is_foreign = is_stray or not (word.islower() and all(map(str.islower, options)))
    has_gap = any(is_absent(cell) and not any(map(is_absent, cells)) for cell, cells in pairs)
    is_odd = (is_stray and len(numbers) > 1) or (has_gap and not options)
    is_computed = any(
        all(math.isclose(x, c.agg(f), rel_tol=0.002) for x, c in ranges)
        for f in (("mean", "std") if is_named else ("mean",) if is_odd else ())
    ) and any(len({*map(repr, cells)}) > 1 for _, cells in numbers)
    is_label = is_stray and word == row[0] and word.istitle()
    is_titled = is_foreign and bool(SUMMARY.fullmatch(word.rstrip(":. ")))
    return is_computed or is_titled or (has_gap and (is_named or is_label))


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and math.isnan(as_float(cell))


def by_trial(
    columns: Columns, unit: str, ids: list[str], parameters: list[str], *, is_marked: bool
) -> list[list[int]] | None:
    """Each trial's rows in the order of `unit`, or None unless trials do have several.

    They are the rows with one id. With no id, they count from the start in equal steps, and either
    have one configuration or follow each other. A grid of lengths such as 5, 10 and 50 does not.

    Args:
        columns: The table.
        unit: A column whose name suggests that it counts epochs or steps.
        ids: The columns that may identify a trial.
        parameters: The columns that may be parameters.
        is_marked: Whether they certainly are.
    """
    steps = np.nan_to_num([*map(as_float, columns[unit])], nan=-1)  # a crash may leave none
    codes = {n: codes_of(columns[n]) for n in parameters if columns[n].tolist() != steps.tolist()}
    # Unmarked, a column with a new value in most rows is a metric.
    settings = [c for c in codes.values() if is_marked or 2 * (c.max(initial=0) + 1) <= len(c)]
    tied = [c for name, c in codes.items() if is_marked or role(name) in REPEATS]
    ways = [([codes_of(columns[name]), *tied], False) for name in ids]
    if settings and (not is_marked or unit == RESOURCES or (not ids and unit != STEPS)):
        restarts = np.asarray(np.cumsum(np.diff(steps, prepend=np.inf) <= 0), dtype=np.intp)
        ways += [(settings, unit != RESOURCES), ([restarts], True)]
    for keys, needs_equal_steps in ways:
        trial = np.unique(keys, axis=1, return_inverse=True)[1].ravel()
        order = np.lexsort([steps, trial])
        is_same = np.diff(trial[order]) == 0
        strides = np.diff(steps[order])[is_same]
        if not len(strides) or (strides > 0).mean() < 0.75:  # a restored job repeats a few
            continue
        stride, firsts = np.median(strides), steps[order][np.r_[True, ~is_same]]
        is_log = (
            (strides == stride).mean() > 0.5
            and (firsts == firsts[0]).all()
            and (firsts[0] in (0, 1) or (firsts[0] == stride and steps.max() >= 3 * stride))
            and any(c.any() and not np.diff(c[order])[is_same].any() for c in settings)
        )
        if is_log or not needs_equal_steps:
            groups = np.split(order, np.flatnonzero(~is_same) + 1)
            return sorted((group.tolist() for group in groups), key=min)
    return None


def is_fixed(cells: Column, trials: Sequence[Sequence[int]]) -> bool:
    """Whether a column stays the same within each trial, as a parameter does."""
    return all(len({*map(repr, cells[[*rows]])}) == 1 for rows in trials if len(rows) > 1)
