"""What a booster's number of rounds means in a space: a count, a cap, or unknown."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ray_warmstart.roles import USUAL_PATIENCE
from ray_warmstart.space.parameters import Array

HIDDEN_COUNTS = {10: 0.04, 30: 0.04, 100: 0.15, 300: 0.15, 1000: 0.1}
HIDDEN_CAPS = {100: 0.04, 1000: 0.13, 5000: 0.1}
"""The odds of what a training function fixes for itself, without and with early stopping."""
DEFAULT_COUNT, XGBOOST_TRAIN = 0.25, 0.12
"""Added to the odds of the estimator's default, and to those of `xgboost.train`'s 10 rounds."""
LONG = 300
"""People who ask for at least so many rounds often stop early, without saying so in the space."""
FEWEST_REPORTS = 6
"""Fewer reports than this from a trial are more likely folds than rounds."""
UNLIKELY = 0.01


@dataclass(frozen=True)
class Rounds:
    """One reading of the rounds.

    Attributes:
        odds: Its weight before any trial.
        hidden: The number that the training function fixes, or None if the space has it.
        patience: With early stopping, the rounds past the best one. Without, 0.
    """

    odds: float
    hidden: int | None = None
    patience: float = 0

    def likelihood(self, reports: Array, given: Array) -> float:
        """How well it explains the number of reports of finished trials that were `given` rounds.

        Trials that all report in proportion to their rounds did not stop early. They may report
        only every few rounds, so no reading is ever ruled out by the proportion alone.
        """
        if not (reports >= FEWEST_REPORTS).any():
            return 1
        shares = np.log(reports / (self.hidden or given))
        is_even = np.ptp(shares) < np.log1p(1 / reports.min())
        reaches_limit = np.exp(-((shares.max() / 0.5) ** 2))
        if not self.patience:
            return max(reaches_limit, 3 * UNLIKELY) if is_even else UNLIKELY**2
        if shares.max() > 0.5:
            return UNLIKELY**2
        return max(reaches_limit, 1 / len(reports) ** 4) * 0.3 if is_even else 1


def readings(given: Array | None, patience: float | None, default: int, model: str) -> list[Rounds]:
    """The plausible readings, from the rounds of some rows of the space, if it has any.

    `patience` is what the space declares: 0 for no early stopping, and None if it is silent.
    """
    if given is not None:
        if patience is not None or given.min() < LONG:
            return [Rounds(1, None, patience or 0)]
        stops = 0.6 if given.min() >= 1000 else 0.3
        return [Rounds(1 - stops), Rounds(stops, None, USUAL_PATIENCE)]
    counts = HIDDEN_COUNTS | {default: HIDDEN_COUNTS[default] + DEFAULT_COUNT}
    counts[10] += XGBOOST_TRAIN * (model == "xgboost")
    exact = [Rounds(odds, count) for count, odds in counts.items()]
    capped = [Rounds(odds, cap, patience or USUAL_PATIENCE) for cap, odds in HIDDEN_CAPS.items()]
    return capped if patience else exact if patience == 0 else exact + capped


def described(options: list[Rounds]) -> list[str]:
    """What is assumed, in sentences for the user."""
    if options[0].hidden:
        return ["The space has no number of rounds, so that is inferred from the results."]
    if len(options) > 1:
        return ["Whether training stops early is inferred from the results."]
    return ["Training stops early, so the number of rounds is a cap."] * bool(options[0].patience)
