"""Searches to report on. Their results are made up, so that no model is fitted or trained."""

import math

import numpy as np
from ray import tune

from ray_warmstart import SMACSearch
from ray_warmstart.records import Report

MARKUP = "</script><img src=x onerror=document.title=1><a href=x>a</a><b>&amp;{{7*7}}%{x}$x$"
SPACE = {
    "rate": tune.loguniform(1e-4, 1),
    "width": tune.randint(2, 200),
    "kind": tune.choice(["plain", "wide", None]),
}


def searched(space, results, metric="loss", mode="min", trials=20, **options):
    """Random trials. `results(config, number)` gives a trial's status and its reports' metrics."""
    searcher = SMACSearch(space, metric, mode, seed=0, **options)
    study = searcher.study
    for number, row in enumerate(study.space.sample(trials, np.random.default_rng(0)), start=1):
        status, reports = results(study.space.config(row), number)
        reports = [Report.of(metrics) for metrics in reports]
        study.add(f"t{number}", row, status, "random", reports).raised = not reports
    return searcher


def loss_of(config):
    return (math.log10(config["rate"]) + 2) ** 2 + 2 / config["width"]


def curves(config, number):
    """Trial 1 raises, 2 diverges, 3 is stopped at a lucky value, 4 runs, and 5 ends in NaN."""
    if number == 1:
        return "failed", []
    status = {3: "stopped", 4: "running", 5: "failed"}.get(number, "finished")
    loss = {2: 1e12, 3: -1.0, 5: math.nan}.get(number, loss_of(config))
    return status, [
        {
            "loss": loss + 1 / step,
            "score": -loss,
            "size": config["width"],
            "training_iteration": step,
            "time_total_s": step * config["width"],
        }
        for step in range(1, 5 if status == "finished" else 3)
    ]
