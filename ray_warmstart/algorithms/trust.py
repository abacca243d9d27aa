"""How much a prior counts, given the results so far."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ray_warmstart.models.prior import Prior
from ray_warmstart.models.surrogate import quantiles
from ray_warmstart.records import History, TrialLog

UNINFORMED = ("design", "model")
"""The sources of the trials that a prior did not choose."""


@dataclass(frozen=True)
class TrustSettings:
    """When a prior leads, and when it is ignored.

    Attributes:
        portfolio_trials: Until there are so many results, the prior alone chooses.
        guided_trials: From so many results on, it is ignored.
        control_trial: After so many trials, one ignores the prior. Without such a contrast, the
            results could not show whether the prior ranks well.
        validated_trials: A validated prior is not judged before so many results.
        min_agreement: A prior is ignored unless it expected this much more log regret of the worse
            trials than of the better ones. A validated one is, if it expected this much less.
        alike_trials: It is ignored while at least so many trials have all had one result,
        tolerance: to this relative precision.
    """

    portfolio_trials: int = 15
    guided_trials: int = 200
    control_trial: int = 5
    validated_trials: int = 8
    min_agreement: float = 0.15
    alike_trials: int = 4
    tolerance: float = 1e-5


TRUST = TrustSettings()


def trust(prior: Prior, history: History, log: TrialLog, *, may_test: bool) -> float:
    """The power of the prior's expected improvement, from 1 down to 0 if it is to be ignored.

    It decays as in πBO (Hvarfner et al. 2022), so misleading experience can delay a search but
    cannot confine it.
    """
    results, evidence = len(history.rows), history.evidence
    if evidence >= TRUST.guided_trials:
        return 0
    if evidence >= TRUST.alike_trials and not is_informative(history):
        return 0
    if evidence < (TRUST.validated_trials if prior.validated else TRUST.control_trial + 1):
        is_due = may_test and results and len(log) >= TRUST.control_trial >= results
        return 0 if is_due and all(trial.source not in UNINFORMED for trial in log) else 1
    expected = prior.mean(np.vstack([history.rows, history.pending]))
    agreement = expected[:results] @ (quantiles(history.losses) - 0.5)
    is_presumed = prior.validated or expected.argmax() >= results  # the control is running
    if agreement < (-1 if is_presumed else 1) * TRUST.min_agreement:
        return 0
    return min(TRUST.portfolio_trials / evidence, 1)


def is_informative(history: History) -> bool:
    """Whether at least two trials have a loss, and not all the same one."""
    finite = history.losses[np.isfinite(history.losses)] / 2  # so no difference can overflow
    return len(finite) > 1 and not np.allclose(finite, finite[0], rtol=TRUST.tolerance, atol=0)
