"""Reading the results of experiments that were run without `Experience`."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from ray.tune import ExperimentAnalysis, ResultGrid

from ray_warmstart.importers.locations import Experiment, chosen, experiments_at
from ray_warmstart.importers.optuna import from_study
from ray_warmstart.importers.tables import from_frame
from ray_warmstart.importers.tune import from_analysis
from ray_warmstart.records import STEPS, Run
from ray_warmstart.store.results import Results
from ray_warmstart.tune_internals import analysis_of


def read_results(
    results: Any, searched: Collection[str] = (), experiment: str | None = None
) -> Results:
    """`searched` holds the names of the parameters, if they are known."""
    if isinstance(results, str | os.PathLike):
        results = chosen(experiments_at(results), experiment)
    elif experiment is not None:
        raise ValueError("`experiment` chooses among those at a path or URL. Leave it out.")
    if isinstance(results, Experiment):
        return results.read(searched)
    if isinstance(results, Run):
        unit, date = results.budget_unit or STEPS, results.created
        read = Results(results.trials(), results.modes, constraints=results.constraints)
        return replace(read, budget_unit=unit, date=date, scope="last")
    if isinstance(results, ResultGrid):
        return from_analysis(analysis_of(results))
    if isinstance(results, ExperimentAnalysis):
        return from_analysis(results)
    if isinstance(results, pd.DataFrame):
        return from_frame(results, searched)
    columns = getattr(results, "cv_results_", results)
    if isinstance(columns, Mapping) and "params" in columns:
        return from_frame(pd.DataFrame(columns))
    if "optuna" in sys.modules and isinstance(results, sys.modules["optuna"].Study):
        return from_study(results)
    raise TypeError(
        "Results must be a ResultGrid, a path or URL, an Optuna study, a fitted "
        f"scikit-learn search or a pandas DataFrame, not a {type(results).__name__}."
    )
