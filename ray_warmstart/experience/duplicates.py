"""Recognising an experiment that is already stored, whichever way it came in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ray_warmstart.records import Run
from ray_warmstart.space.columns import identity, is_absent, varies

DIGITS = 10
"""A CSV file may change the last digits of a number."""


def contains(whole: Run, part: Run) -> bool:
    """Whether every result of `part` is one of `whole`, by its score and numeric parameters.

    Objects are spelt differently in memory and on disk, so other parameters count only in runs
    that have no numeric ones.
    """
    ours, theirs = (run.scores[run.metric] for run in (whole, part))
    if not np.isclose(ours, np.nanmin(theirs[_done(part)], initial=np.inf), atol=0).any():
        return False
    varied = [key for key, values in part.configs.items() if varies(values)] or [*part.configs]
    shared = [key for key in varied if key in whole.configs]
    keys = [key for key in shared if part.configs[key].dtype != object] or shared
    return bool(keys) and Counter(_results(part, keys, _done(part))) <= Counter(
        _results(whole, keys, np.isfinite(ours))
    )


def _done(run: Run) -> Any:
    """A trial that was cut short may since have gone on, so those count only if all were."""
    scored = np.isfinite(run.scores[run.metric])
    whole = scored & ~np.isin(np.arange(len(run)), run.stopped)
    return whole if whole.any() else scored


def _results(run: Run, keys: list[str], which: Any) -> Iterable[tuple[Hashable, ...]]:
    columns = [run.scores[run.metric], *(run.configs[key] for key in keys)]
    return zip(*(map(_rough, values[which]) for values in columns), strict=True)


def _rough(value: Any) -> Hashable:
    value = identity(value)
    if is_absent(value):
        return None
    return f"{value:.{DIGITS}g}" if isinstance(value, float | int) else value
