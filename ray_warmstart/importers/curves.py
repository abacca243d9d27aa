"""From a trial's logged results to its reports, and what their number says of its end."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ray_warmstart.records import STEPS, Report, Trial, as_float
from ray_warmstart.records.early_stops import is_searched
from ray_warmstart.records.trial import thinned
from ray_warmstart.roles import counts_repeats
from ray_warmstart.space.columns import by_key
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


def mark_dropped(trials: Sequence[Trial], ignored: Collection[str] = ()) -> None:
    """Mark as stopped the trials that ended too soon to have stopped themselves.

    Those lack a fold, or ended at the first report, before they could have seen a lack of progress.
    If most short trials did, a scheduler stopped all of them. `ignored` keys are no parameters.
    """
    ended = [trial for trial in trials if trial.status == "ended" and trial.budget > 0]
    lengths = np.array([trial.budget for trial in ended])
    if not (short := lengths < lengths.max(initial=0)).any():
        return
    first = min((trial.reports[0].budget for trial in ended if trial.reports[1:]), default=1)
    is_single = short & (lengths <= max(first, lengths.max() / 10 * (short.mean() < 0.5)))
    order = np.argsort(lengths, kind="stable")
    counts = [
        np.array([as_float(ended[i].reports[-1].metrics.get(key)) for i in order])
        for key in filter(counts_repeats, ended[0].reports[-1].metrics)
    ]
    is_by_fold = any((np.diff(count) >= 0).all() and count[0] < count[-1] for count in counts)
    dropped = short if is_by_fold or 2 * is_single.sum() >= max(short.sum(), 3) else is_single
    configs = [{k: v for k, v in t.config.items() if k not in ignored} for t in ended]
    explained = (is_searched(x, by_key(configs), lengths > 0) for x in (lengths, 1.0 * is_single))
    if dropped.any() and not any(explained):
        for i in np.flatnonzero(dropped):
            ended[i].status = "stopped"
