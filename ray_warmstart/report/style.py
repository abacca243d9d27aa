"""What the report's figures share. They are Plotly's JSON, and page.js gives them their theme."""

from __future__ import annotations

import html
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ray_warmstart.analysis.scale import shown_range
from ray_warmstart.records import Objective, sign
from ray_warmstart.report.trials import Trials, as_text
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array

BLUE, ORANGE, GREY = "#3f86d4", "#e8790c", "#8d98a7"
RED, PURPLE, GREEN, OCHRE = "#e04848", "#a070d0", "#2f9e77", "#b89500"
MARKERS: dict[str, dict[str, Any]] = {
    "stopped": {"color": GREY, "symbol": "circle", "size": 6},
    "interrupted": {"color": GREY, "symbol": "circle-open", "size": 7},
    "paused": {"color": GREEN, "symbol": "square-open", "size": 7},
    "running": {"color": GREEN, "symbol": "circle-open", "size": 7},
    "infeasible": {"color": PURPLE, "symbol": "diamond-open", "size": 7},
    "error": {"color": RED, "symbol": "x", "size": 8},
    "failed": {"color": RED, "symbol": "x", "size": 8},
    "NaN": {"color": RED, "symbol": "circle-x-open", "size": 9},
    "diverged": {"color": OCHRE, "symbol": "hourglass", "size": 9},
    "finished": {"color": BLUE, "symbol": "circle", "size": 7},
    "recommended": {"color": ORANGE, "symbol": "star", "size": 14},
}
"""By the kind of trial. Later ones are drawn on top."""
LOG_AXIS = {"type": "log", "dtick": "D2", "tickformat": "~g"}
"""Without a format, Plotly labels both 20 and 200 with a small 2."""
MOST_POINTS = 1000
MOST_LETTERS = 60


@dataclass
class Figure:
    """The titles of its axes are HTML, which wraps on a narrow screen where Plotly's are cut."""

    x: str
    y: str
    height: int = 320
    data: list[dict[str, Any]] = field(default_factory=list)
    layout: dict[str, Any] = field(default_factory=dict)
    least_width: int = 0

    def add_trials(self, trials: Trials, x: Array, y: Array, is_beyond: Mask) -> None:
        """A marker for each trial. One that `is_beyond` the scale is an open square."""
        drawn = trials.sample(MOST_POINTS) & np.isfinite(x) & np.isfinite(y)
        for kind, at in by_kind(trials, drawn):
            at = at[np.argsort(is_beyond[at], kind="stable")]  # the legend shows the first symbol
            symbols = np.where(is_beyond[at], "square-open", MARKERS[kind]["symbol"])
            self.add_points(kind, at, x[at], y[at], MARKERS[kind] | {"symbol": symbols})

    def add_points(
        self, name: str, at: Any, x: Any, y: Any, marker: dict[str, Any], **trace: Any
    ) -> None:
        """`at` has the position of each point's trial, which a click opens."""
        points = {"name": name, "x": x, "y": y, "customdata": at, "marker": marker}
        self.data.append({"mode": "markers", **points, **trace})

    def add_steps(self, name: str, x: Array, y: Array) -> None:
        line = {"mode": "lines", "line": {"color": ORANGE, "shape": "hv"}, "hoverinfo": "skip"}
        self.data.append({"name": name, "x": x, "y": y, "showlegend": bool(name), **line})


@dataclass(frozen=True)
class Scale:
    """An objective's values, limited so that a few very poor ones do not flatten the rest.

    Attributes:
        shown: The values. Failed and diverged trials are at `edge`, as are those that `is_beyond`.
    """

    shown: Array
    is_beyond: Mask
    best: float
    edge: float

    @classmethod
    def of(cls, trials: Trials, objective: Objective, wanted: Mask | None = None) -> Scale:
        losses, direction = trials.losses(objective), sign(objective.mode)
        best, edge = shown_range(losses, wanted)
        edge = edge if trials.winner is None else np.fmax(edge, losses[trials.winner])
        is_moved = (losses > edge) | (trials.statuses == "failed")
        is_beyond = (losses > edge) & (trials.kinds != "diverged")
        if is_moved.any():
            edge += (edge - best) / 12 or abs(best) / 12 or 1
        shown = direction * np.where(is_moved, edge, losses)
        return cls(shown, is_beyond, direction * best, direction * edge)


def by_kind(trials: Trials, drawn: Mask) -> Iterator[tuple[str, Any]]:
    """The keys of `MARKERS` that apply to any of these trials, and the positions of those."""
    kinds = np.where(np.arange(len(trials)) == trials.winner, "recommended", trials.kinds)
    for kind in MARKERS:
        if len(at := np.flatnonzero(drawn & (kinds == kind))):
            yield kind, at


def label(value: Any, most: int = MOST_LETTERS) -> str:
    """Plotly reads labels as a subset of HTML, links included."""
    return html.escape(shortened(as_text(value), most), quote=False)


def shortened(text: str, most: int) -> str:
    """Both ends of a long text, since names often share their start."""
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def time_unit(seconds: float) -> tuple[str, int]:
    units = ("hours", 3600), ("minutes", 60)
    return next((unit for unit in units if seconds >= 3 * unit[1]), ("seconds", 1))
