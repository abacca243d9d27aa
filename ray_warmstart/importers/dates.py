"""When trials ran."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timezone
from typing import Any

import numpy as np
import pandas as pd

from ray_warmstart.checks import is_number
from ray_warmstart.space.parameters import Array
from ray_warmstart.store.results import stamp

TUNES_FORMAT = "%Y-%m-%d_%H-%M-%S"
DATE = re.compile(r"\d[-/.]\w+[-/.]\d|\b\d{4}\b|^\d{8}T")
"""Three parts, or a year. pandas would put a bare time of day on today's date."""
SPREADSHEET_DAYS, DAYS_TO_1970 = (40_000, 55_000), 25_569
"""A spreadsheet may save a date as a count of days, which is in this range from 2009 to 2050."""
ADVICE = "Convert the column with `pandas.to_datetime(format=...)`."


def unix_times(cells: Iterable[Any]) -> Array:
    """In seconds, or NaN. Times with no zone are local."""
    cells = [cell if isinstance(cell, str | date) or is_number(cell) else None for cell in cells]
    known = {cell: _readings(cell) for cell in dict.fromkeys(cells) if not pd.isna(cell)}
    times = np.array([known.get(cell, (math.nan, math.nan)) for cell in cells]).reshape(-1, 2)
    if np.isnan(times).all():
        for text in [cell for cell in known if isinstance(cell, str)][:1]:
            message = f"A date such as {text!r:.60} cannot be read, so the run counts as today's."
            warnings.warn(f"{message} {ADVICE}", stacklevel=2)
        return times[:, 0]
    first, last = np.nanmin(times, axis=0), np.nanmax(times, axis=0)
    # Swapping day and month scatters an experiment's dates over the year.
    times = times[:, np.lexsort([last, last - first])[0]]
    if last[0] != last[1]:
        example = next(cell for cell, (a, b) in known.items() if abs(a - b) > 0)
        message = f"A date such as {example!r:.60} may begin with the day or the month."
        warnings.warn(f"{message} The run is dated {latest(times):.10}. {ADVICE}", stacklevel=2)
    return times


def latest(times: Iterable[float]) -> str | None:
    """The last of some `unix_times` as a `stamp`, and at most the present."""
    last = max(filter(math.isfinite, times), default=None)
    now = datetime.now(timezone.utc).timestamp()
    return None if last is None else stamp(datetime.fromtimestamp(min(last, now), timezone.utc))


def _readings(cell: Any) -> tuple[float, float]:
    """With the day first, and with the month first."""
    if not isinstance(cell, str):
        return (time := _unix_time(cell)), time
    for parse in (datetime.fromisoformat, lambda text: datetime.strptime(text, TUNES_FORMAT)):
        with suppress(ValueError):
            return _readings(parse(cell))
    with suppress(ValueError, OverflowError):
        if DATE.search(cell):
            orders = (not cell.strip()[:4].isdigit(), False)
            a, b = (pd.to_datetime(cell, dayfirst=order, format="mixed") for order in orders)
            return _unix_time(a), _unix_time(b)
    return math.nan, math.nan


def _unix_time(cell: Any) -> float:
    if isinstance(cell, date):
        with suppress(ValueError, OverflowError, OSError):
            return pd.Timestamp(cell).to_pydatetime(warn=False).timestamp()
        return math.nan
    if SPREADSHEET_DAYS[0] <= cell < SPREADSHEET_DAYS[1]:
        return (cell - DAYS_TO_1970) * 86_400
    if 2e7 <= cell < 2.1e7:  # as in 20210315
        return _readings(f"{int(cell)}T00")[0]
    return next((s for power in range(4) if 1e9 <= (s := cell / 1000**power) < 1e10), math.nan)
