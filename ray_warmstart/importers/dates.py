"""When an experiment ran."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from typing import Any

import pandas as pd

from ray_warmstart.checks import is_number
from ray_warmstart.store.results import stamp

TUNES_FORMAT = "%Y-%m-%d_%H-%M-%S"
DATE = re.compile(r"\d[-/.]\w+[-/.]\d|\b\d{4}\b|^\d{8}T")
"""Three parts, or a year. pandas would put a bare time of day on today's date."""
EPOCH_SECONDS = (1e9, 1e10)
"""A number is a Unix time only if it is in this range, in seconds or a smaller unit."""
SPREADSHEET_DAYS, SPREADSHEET_EPOCH = (40_000, 55_000), datetime(1899, 12, 30, tzinfo=timezone.utc)
"""A spreadsheet may save a date as a count of days, which is in this range from 2009 to 2050."""


def latest(cells: Iterable[Any]) -> str | None:
    """The last of some times, and at most the present. Those with no zone are local times."""
    cells = [cell for cell in cells if isinstance(cell, str | date) or is_number(cell)]
    readings = {cell: _readings(cell) for cell in cells if not pd.isna(cell)}
    possible = [moments for moments in readings.values() if moments]
    if not possible:
        for text in [cell for cell in readings if isinstance(cell, str)][:1]:
            warnings.warn(
                f"A date such as {text!r:.60} cannot be read, so the run counts as today's. "
                "Convert the column with `pandas.to_datetime(format=...)`.",
                stacklevel=2,
            )
        return None
    day_first, month_first = (max(moments[order] for moments in possible) for order in (0, -1))
    if day_first != month_first:
        example = next(cell for cell, moments in readings.items() if len({*moments}) > 1)
        warnings.warn(
            f"A date such as {example!r:.60} may begin with the day or the month, so the run is "
            "given the earlier date. Convert the column with `pandas.to_datetime(format=...)`.",
            stacklevel=2,
        )
    return stamp(min(day_first, month_first, datetime.now(timezone.utc)))


def _readings(cell: Any) -> list[datetime]:
    """None, one, or two if the order of day and month is open."""
    if is_number(cell) and SPREADSHEET_DAYS[0] <= cell < SPREADSHEET_DAYS[1]:
        return [SPREADSHEET_EPOCH + timedelta(days=float(cell))]
    if is_number(cell) and re.fullmatch(r"20\d{6}(\.0)?", str(cell)):  # as in 20210315
        return _readings(f"{int(cell)}T00")
    if is_number(cell):
        seconds = (cell / 1000**power for power in range(4))
        low, high = EPOCH_SECONDS
        return [datetime.fromtimestamp(s, timezone.utc) for s in seconds if low <= s < high]
    with suppress(ValueError, OverflowError):
        if isinstance(cell, date):
            return [pd.Timestamp(cell).to_pydatetime(warn=False).astimezone(timezone.utc)]
        with suppress(ValueError):
            return [datetime.strptime(cell, TUNES_FORMAT).astimezone(timezone.utc)]
        orders = [False] if cell.strip()[:4].isdigit() else [True, False]
        if DATE.search(cell):
            parsed = (pd.to_datetime(cell, dayfirst=order, format="mixed") for order in orders)
            return [moment for time in parsed for moment in _readings(time)]
    return []
