"""How a task and a space were understood, for the start-up log."""

from __future__ import annotations

from ray_warmstart.families import CHOICES, FAMILIES
from ray_warmstart.roles.metrics import recorded_metric
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.transfer.classifier import classifier_projections
from ray_warmstart.transfer.networks import network_family, network_reading
from ray_warmstart.transfer.prior import TransferPrior


def reading(prior: TransferPrior, metric: str | None) -> list[str]:
    """A line for each thing that was inferred."""
    task, parts, lines = prior.task, {part.source: part for part in prior.mixture.parts}, []
    if task.certainty != "certain":
        lines.append(f"The target's whole numbers are taken to mean {task.kind}.")
    if "built-in" in parts and (network := network_family(task, prior.space)):
        lines.append(network_reading(network, prior.space))
    elif "built-in" in parts:
        score = "RMSE" if task.kind == "regression" else recorded_metric(metric) or "loss"
        lines.append(f"For {metric!r}, the built-in runs are judged by their {score}.")
        rounds = None if task.model in CHOICES else FAMILIES[task.model].rounds
        lines += [f"{model}: {found.reading(rounds)}" for model, found in _projections(prior)]
    if "own" in parts:
        renamed = [change for change in parts["own"].adjustments() if change.action == "renamed"]
        lines += [f"In your runs, {change.parameter!r}: {change.detail}." for change in renamed]
    return lines


def _projections(prior: TransferPrior) -> list[tuple[str, Matcher]]:
    model, space, table = prior.task.model, prior.space, prior.task.shape
    if model in CHOICES and (found := classifier_projections(space, table)):
        return [*found[1].values()]
    return [(model, Matcher(space, FAMILIES[model].vocabulary.on(table)))]
