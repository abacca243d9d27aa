"""How long each trial is meant to train, which a parameter such as `epochs` may decide."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ray_warmstart.records import Trial, as_float
from ray_warmstart.roles import LENGTHS, Roles
from ray_warmstart.space.core import Mask
from ray_warmstart.space.parameters import Array

TOLERANCE = 1.05
"""A trial may miss its planned length by this factor, and by one report."""
HORIZON = 16
"""While nothing shows where trainings end, they are taken to be this many times the furthest."""
MARGIN = 2
"""A reading is dropped once it has this many more trials against it than the best has."""
MOST_READINGS = 3
BATCHES = ("batch_size", "global_batch_size", "micro_batch_size")


@dataclass(frozen=True)
class LengthReading:
    """One account of the lengths: `scale` times a product of parameters, and at most `most`.

    Attributes:
        powers: 1 for a key that the length grows with, and -1 for one that divides it.
        usual: The product for a trial that lacks one of the keys.
        is_known: Whether a finished trial or a limit gave the scale. If not, it is a guess.
    """

    powers: Mapping[str, int]
    usual: float = 1
    scale: float = 1
    most: float = math.inf
    is_known: bool = True

    def length(self, config: Mapping[str, Any]) -> float:
        product = 1.0
        for key, power in self.powers.items():
            product *= value**power if (value := as_float(config.get(key))) > 0 else math.nan
        return min(self.scale * (product if 0 < product < math.inf else self.usual), self.most)


def length_readings(
    trials: Sequence[Trial], finished: Mask, numbers: Mapping[str, Array], roles: Roles, most: float
) -> list[LengthReading]:
    """The readings that the trials have not ruled out, the likeliest first.

    A trial counts against a reading if it finished earlier than that allows, given how long the
    others have trained. A name is only a hint: equal lengths stay a reading until they are refuted.

    Args:
        trials: Those with a positive budget.
        finished: Those that had all their training.
        numbers: The parameters that may set the length.
        roles: Of those parameters.
        most: The budget at which all trials are ended.
    """
    budgets = np.array([trial.budget for trial in trials])
    steps = np.array([np.fmax(trial.reports[0].budget, 0) for trial in trials])
    steps = np.minimum(steps, np.median(steps))  # an import may hold only its last report
    if (budgets[finished] == budgets.max()).sum() > 1:  # a stopping criterion may be at work
        most = min(most, budgets.max())
    found = []
    for doubt, powers in _candidates(numbers, roles, finished.sum()):
        products = math.prod(
            (numbers[k] ** p for k, p in powers.items()), start=np.ones(len(steps))
        )
        products[np.isnan(products)] = usual = np.fmax.reduce(products, initial=1e-300)
        least = ((budgets - steps) / products).max()
        short = finished & (TOLERANCE * (budgets + steps) < np.minimum(least * products, most))
        reading, ratios = LengthReading(powers, usual, most=most), budgets / products
        if (exact := finished & ~short & (budgets < most)).any():
            reading = replace(reading, scale=max(float(np.median(ratios[exact])), least))
        elif most < math.inf:
            reading = replace(reading, scale=max(most / usual, ratios.max()))
        else:
            guess = 2.0 ** math.ceil(math.log2(HORIZON * ratios.max()))
            is_own_unit = [*powers.values()] == [1] and ratios.max() <= 1 < guess
            reading = replace(reading, scale=1 if is_own_unit else guess, is_known=False)
        found.append((doubt + short.sum(), reading))
    found.sort(key=lambda pair: pair[0])
    return [reading for doubt, reading in found if doubt < found[0][0] + MARGIN][:MOST_READINGS]


def whole_seconds(trial: Trial, length: float) -> float:
    """The time of a whole training, or NaN. Its first report may include a long set-up."""
    if not (trial.reports and (done := trial.budget - trial.reports[0].budget) > 0):
        return math.nan
    pace = (trial.seconds - trial.reports[0].seconds) / done
    return trial.seconds + pace * max(length - trial.budget, 0)


def _candidates(
    numbers: Mapping[str, Array], roles: Roles, finished: int
) -> Iterator[tuple[int, dict[str, int]]]:
    """Each product that may set the length, after the trials that count against it at the start."""
    keys = [key for key, values in numbers.items() if not (np.isinf(values) | (values <= 0)).any()]
    named = [key for key in keys if roles.get(key) in LENGTHS]
    yield from ((0, {key: 1}) for key in named[: MOST_READINGS - 1])
    yield 0, {}
    if finished:
        for batch in (key for key in keys if roles.get(key) in BATCHES):
            yield from ((MARGIN, {key: 1, batch: -1}) for key in named)
            yield MARGIN, {batch: -1}
        yield from ((MARGIN + 1, {key: 1}) for key in keys if key not in named[: MOST_READINGS - 1])
