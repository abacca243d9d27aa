"""From a trial's logged results to its reports."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ray_warmstart.records import STEPS, Report, as_float
from ray_warmstart.records.trial import thinned
from ray_warmstart.store.results import is_tunes_own

PRINTED_SCALAR = re.compile(
    r"(?:[\w.]*(?:tensor|array|float\d*|int\d*)\(|<tf\.Tensor:[^>]*numpy=(?:array\()?|(?=\[))"
    r"\[*\s*(?P<number>[-+.\w]+)\s*\]*(?:,\s*[a-z_]+=.*)?\)?>?",
    re.IGNORECASE | re.DOTALL,
)
"""One number as PyTorch, TensorFlow, JAX or NumPy print it, which is how Tune's files hold it."""


def curve(results: Iterable[Mapping[str, Any]], unit: str = STEPS) -> list[Report]:
    """Thinned, but with every metric's extremes. The last report has each one's last value."""
    reports: list[Report] = []
    last: dict[str, Any] = {}
    for result in results:
        report = Report.of({key: unwrapped(value) for key, value in result.items()}, unit)
        while reports and reports[-1].budget >= report.budget:  # it went back to a checkpoint
            reports.pop()
        reports.append(report)
        last |= report.metrics
    reports[-1:] = [Report.of(last, unit)]
    kept = {*map(id, thinned(reports))}
    for metric in last if len(kept) < len(reports) else ():
        if not is_tunes_own(metric):
            values = np.array([as_float(report.metrics.get(metric)) for report in reports])
            order = np.argsort(np.where(np.isfinite(values), values, np.nan), kind="stable")
            finite = order[: np.isfinite(values).sum()]
            kept |= {id(reports[i]) for i in (*finite[:1], *finite[-1:])}
    return [report for report in reports if id(report) in kept]


def unwrapped(value: Any) -> Any:
    """The number in a printed tensor, or else the value."""
    if isinstance(value, str) and (printed := PRINTED_SCALAR.fullmatch(value)):
        with suppress(ValueError):
            return float(printed["number"])
    return value
