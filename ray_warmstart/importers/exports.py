"""Trials in a CSV file: a download from W&B or MLflow, a saved DataFrame, or the user's own."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Collection
from typing import Any

import pandas as pd

from ray_warmstart.checks import is_number, listed
from ray_warmstart.importers import dialects
from ray_warmstart.importers.csv_files import CsvFormat, read_csv
from ray_warmstart.importers.frames import from_frame
from ray_warmstart.space.columns import is_absent
from ray_warmstart.store.progress import tracked
from ray_warmstart.store.results import Results

AMBIGUOUS = re.compile(
    r"[-\u2212$\u20ac\u00a3]*[1-9]\d{0,2}([,.'\s])\d{3}(\1\d{3})*([,.]\d+)?"
    r"|\(\d+([,.]\d+)?\)|\d[\d,.]*-"
)
"""1,250 may be a fraction, a whole number or a list, and (5) or 5- may be negative."""
OTHER_MARK = re.compile(r"-?0[,.]\d+")
"""A fraction stays text if its decimal mark is not that of the rest of the file."""
SUMMARY = re.compile(r"((grand |sub)?totals?|sum|average|avg|mean)\s*:?", re.IGNORECASE)


def from_csv(data: bytes, given: CsvFormat, searched: Collection[str] = ()) -> Results:
    """Each cell is read by itself, so that None and 1.0 stay apart from a gap and from 1."""
    cells, found = read_csv(data, given, header=None, dtype=object, na_filter=False)
    header, *lines = cells.fillna("").to_numpy().tolist()
    lines = [line for line in lines if line != header]  # a second file may have been appended
    names = [name.strip() or f"Unnamed: {i}" for i, name in enumerate(header)]
    rows = [
        [
            cell.strip() or math.nan if name in dialects.IDS else found.value(cell)
            for name, cell in zip(names, line, strict=True)
        ]
        for line in tracked(lines, "Reading rows")
    ]
    rows = _trials([row for row in rows if not all(map(is_absent, row))])
    about = dialects.bookkeeping(names) - {*searched}
    for name, column in zip(names, zip(*rows, strict=True), strict=False):
        if name not in about and found.thousands is None and len({*column}) > 1:
            _check_numbers(name, [cell for cell in column if isinstance(cell, str)])
    return from_frame(pd.DataFrame(rows, columns=names, dtype=object), searched)


def _trials(rows: list[list[Any]]) -> list[list[Any]]:
    """Without the rows that people add to a table: units, notes, and totals at its end."""
    columns = zip(*rows, strict=True)
    numeric = sum(2 * sum(map(_is_number, column)) > len(rows) for column in columns)
    kept: list[list[Any]] = []
    others: list[list[Any]] = []
    for row in rows:
        (others if numeric > 1 and not any(map(_is_number, row)) else kept).append(row)
    while len(kept) > 1 and _is_summary(kept[-1], kept[:-1]):
        others.append(kept.pop())
    if others:
        starts = (next(cell for cell in row if not is_absent(cell)) for row in others)
        warnings.warn(
            f"Rows that hold no trial are left out. They begin with {listed(starts)}.", stacklevel=2
        )
    return kept


def _is_summary(row: list[Any], above: list[list[Any]]) -> bool:
    """Its only text is a label such as "Total", and not an option such as "mean" beside "max"."""
    texts = [(i, cell) for i, cell in enumerate(row) if isinstance(cell, str)]
    if len(texts) != 1 or not SUMMARY.fullmatch(label := texts[0][1]):
        return False
    options = [str(other[texts[0][0]]) for other in above]
    is_alike = label.islower() and all(o.isalpha() and o.islower() for o in options)
    return not (label in options or is_alike)


def _is_number(cell: Any) -> bool:
    return is_number(cell) and not is_absent(cell)


def _check_numbers(name: str, texts: list[str]) -> None:
    if not all(map(AMBIGUOUS.fullmatch, texts)):
        texts = [*filter(OTHER_MARK.fullmatch, texts)]
    if texts:
        raise ValueError(
            f"The column {name!r} has {texts[0]!r}, which can be read in more than one way. Write "
            "plain numbers, or read the file with the right `thousands=` or `decimal=`. An empty "
            "`thousands=` keeps such cells as text."
        )
