"""Figures of the parameters: importance, slices and parallel coordinates."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ray_warmstart.analysis.importance import importance_table
from ray_warmstart.records import Objective
from ray_warmstart.report import style
from ray_warmstart.report.source import shown_key
from ray_warmstart.report.style import Figure, Scale, label, shortened
from ray_warmstart.report.trials import Dimension, Trials, as_text
from ray_warmstart.space.parameters import Array

MOST_RANKED = 100
"""The importance of more parameters than this takes minutes."""
MOST_DRAWN = 12
MOST_TICKS = 12
MOST_NUMBERS = 5
TICK_LETTERS = 18


def importance(trials: Trials, objective: Objective) -> pd.Series:
    """The shares of the parameters that varied, or none if they cannot be estimated."""
    shares = pd.Series(dtype=float)
    with warnings.catch_warnings(), suppress(ValueError):  # there are too few results
        warnings.simplefilter("ignore", UserWarning)  # of parameters that never varied
        if len(trials.space) <= MOST_RANKED:
            shares = importance_table(trials.space, trials.log.view(objective)).dropna()
    return shares.rename(shown_key) if shares.any() else shares[:0]


def most_important(trials: Trials, shares: pd.Series) -> list[Dimension]:
    """Of the parameters that varied. A key inside a choice's options has the choice's share."""

    def share(dimension: Dimension) -> float:
        name = dimension.name
        while name and name not in shares:
            name = name.rpartition("/")[0]
        return shares.get(name, 0)

    varied = [dimension for dimension in trials.dimensions.values() if len(dimension.options) > 1]
    return sorted(varied, key=share, reverse=True)[:MOST_DRAWN]


def slices(trials: Trials, objective: Objective, drawn: Sequence[Dimension]) -> list[Figure]:
    """The objective against each parameter. Options go down the side, where their names fit."""
    scale, figures = Scale.of(trials, objective), []
    for dimension in drawn:
        places, texts = _ticks(dimension)
        ticks: dict[str, Any] = {"tickvals": places, "ticktext": [*map(label, texts)]}
        if dimension.is_numeric:
            figure = Figure(dimension.name, objective.metric, 220, layout={"xaxis": ticks})
            figure.add_trials(trials, dimension.positions, scale.shown, scale.is_beyond)
            if dimension.is_log:
                ticks |= {"type": "log", "tickvals": [10**place for place in places]}
        else:
            ticks["range"] = [len(dimension.options) - 0.5, -0.5]
            figure = Figure(objective.metric, dimension.name, 220, layout={"yaxis": ticks})
            figure.add_trials(trials, scale.shown, dimension.positions, scale.is_beyond)
        figure.layout["showlegend"] = False
        figures.append(figure)
    return figures


def parallel_coordinates(trials: Trials, drawn: Sequence[Dimension]) -> Figure:
    """A line for each trial that has a result, coloured by the first objective."""
    objectives = trials.goal.objectives
    losses = np.column_stack([trials.losses(objective) for objective in objectives])
    kept = trials.sample(style.MOST_POINTS) & np.isfinite(losses).all(axis=1)
    axes = [_axis(dimension, np.flatnonzero(kept).tolist()) for dimension in drawn]
    for objective in objectives:
        name, values = label(objective.metric, TICK_LETTERS), Scale.of(trials, objective).shown
        axes.append({"label": name, "values": values[kept], "tickformat": ".4~g"})
    means = np.nan_to_num(trials.ranking.means[kept, 0], nan=np.inf)
    ranks = pd.Series(means).rank(method="min", ascending=False, pct=True)
    colours = [[0, style.GREY], [0.85, style.BLUE], [1, style.ORANGE]]
    trace = {
        "type": "parcoords",
        "dimensions": axes,
        "line": {"color": ranks.tolist(), "colorscale": colours, "cmin": 0, "cmax": 1},
        "labelangle": -15 if len(axes) > 7 else 0,
        "rangefont": {"color": "rgba(0,0,0,0)"},  # the ends of a log axis would show as exponents
    }
    left = 20 + 7 * max(8, *map(len, axes[0]["ticktext"]))
    margin = {"l": left, "r": 50, "t": 70, "b": 20}
    return Figure("", "", 440, [trace], {"margin": margin}, least_width=left + 100 * len(axes))


def _axis(dimension: Dimension, kept: list[int]) -> dict[str, Any]:
    """Plotly has no log axis or gap here, so "not set" becomes a tick below the others."""
    positions = np.log10(dimension.positions) if dimension.is_log else dimension.positions
    low, high, (places, texts) = np.nanmin(positions), np.nanmax(positions), _ticks(dimension)
    if np.isnan(positions[kept]).any():
        low -= (high - low) / 6
        positions = np.nan_to_num(positions, nan=low)
        places, texts = [low, *places], ["not set", *texts]
    # The axis, and what can be selected on it, reaches only as far as its ticks.
    ticks = {low: "", high: ""} | dict(zip(places, texts, strict=True))
    return {
        "label": label(dimension.name, TICK_LETTERS),
        "values": positions[kept],
        "range": [low, high],
        "tickvals": sorted(ticks),
        "ticktext": [ticks[place] for place in sorted(ticks)],  # drawn as plain text
    }


def _ticks(dimension: Dimension) -> tuple[list[float], list[str]]:
    """Places on a parameter's axis, as exponents if it is logarithmic, and their texts."""
    if not dimension.is_numeric:
        places = range(0, len(dimension.options), 1 + (len(dimension.options) - 1) // MOST_TICKS)
        options = [as_text(dimension.options[place]) for place in places]
        return [*places], [shortened(option, TICK_LETTERS) for option in options]
    numbers = np.unique(dimension.positions[np.isfinite(dimension.positions)])
    place = np.log10 if dimension.is_log else np.asarray
    gaps = np.diff(place(numbers))
    if len(numbers) > MOST_NUMBERS or (gaps < gaps.sum() / 8).any():  # the texts would overlap
        numbers = _round_numbers(numbers[0], numbers[-1], dimension.is_log, any(numbers % 1))
    return place(numbers).tolist(), _distinct(numbers.tolist())


def _round_numbers(low: float, high: float, is_log: bool, has_fractions: bool) -> Array:
    """A few between the two, at most `MOST_NUMBERS`."""
    if is_log and high / 10 >= low:
        powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.floor(np.log10(high)) + 1)
        for digits in ([1, 2, 5], [1, 3], [1]):
            numbers = np.outer(powers, digits).ravel()
            numbers = numbers[(numbers >= 0.999 * low) & (0.999 * numbers <= high)]
            if len(numbers) <= MOST_NUMBERS:
                break
        return numbers[:: math.ceil(len(numbers) / MOST_NUMBERS)]
    least = max(high / MOST_NUMBERS - low / MOST_NUMBERS, 0 if has_fractions else 0.99)
    steps = 10.0 ** np.floor(np.log10(least)) * np.array([2, 5, 10])
    step = steps[steps > least][0]
    return step * np.arange(np.ceil(low / step), np.floor(high / step) + 1) + 0.0  # not -0


def _distinct(numbers: list[float]) -> list[str]:
    """With the fewest digits that tell them apart."""
    for digits in range(2, 18):
        texts = [as_text(number, digits) for number in numbers]
        if len({*texts}) == len(texts):
            break
    return texts
