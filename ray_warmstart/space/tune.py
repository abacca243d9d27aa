"""Reading a Tune search space."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np
from ray.tune.search import sample

from ray_warmstart.checks import is_number
from ray_warmstart.space.core import Chosen, Rule, Space
from ray_warmstart.space.limits import check_parameters, check_shape
from ray_warmstart.space.parameters import Choice, Numeric, Parameter, plain, same
from ray_warmstart.space.template import Path, Slot, children, leaves, spell, unhide, with_children


def from_tune(space: Mapping[str, Any], objects: Mapping[Any, Any] | None = None) -> Space:
    """Convert a `param_space`. The domains inside a choice become conditional on it.

    Args:
        space: As the user wrote it, or as Tune passes it to a searcher.
        objects: What Tune's placeholders in it stand for.
    """
    check_shape(dict(space))
    walk = _Walk(objects or {})
    template = walk.visit(dict(space), (), None)
    return Space(tuple(walk.parameters), template, walk.conditions, objects=walk.objects)


class _Walk:
    def __init__(self, objects: Mapping[Any, Any]) -> None:
        self.objects = objects
        self.parameters: list[Parameter] = []
        self.conditions: dict[int, Rule] = {}

    def visit(self, node: Any, path: Path, condition: Rule | None) -> Any:
        """The template for `node`. Its domains are collected as parameters."""
        name = spell(path)
        if (isinstance(node, dict) and "grid_search" in node) or (
            isinstance(node, sample.Domain) and node.is_grid()
        ):
            raise ValueError(f"{name!r} is a grid_search, which a searcher cannot run: use choice.")
        if isinstance(node, sample.Function):
            raise ValueError(
                f"{name!r} is a sample_from function, which cannot be searched. "
                "Use `tune.choice`, or put it in the Tuner's `param_space`, for Tune to call."
            )
        if type(node).__module__ == "optuna.distributions":
            raise ValueError(
                f"{name!r} is an Optuna distribution. Use Tune's `uniform`, `loguniform`, "
                "`randint` or `choice`."
            )
        if isinstance(node, sample.Domain | Numeric | Choice):
            column = len(self.parameters)
            check_parameters(column + 1)
            if condition is not None:
                self.conditions[column] = condition
            if isinstance(node, sample.Categorical):
                self._add_choice(node.categories, path)
            elif isinstance(node, sample.Domain):
                self.parameters.append(_numeric(name, node))
            else:  # a distribution that Tune has no domain for, as read from SciPy
                self.parameters.append(replace(node, name=name))
            return Slot(column)
        if not children(node):
            return plain(node)
        items = children(node).items()
        return with_children(node, {k: self.visit(v, (*path, k), condition) for k, v in items})

    def _add_choice(self, categories: list[Any], path: Path) -> None:
        values = _distinct([plain(value) for value in categories])
        visible = partial(unhide, objects=self.objects)  # Tune hides NumPy's integers too
        ordered = all(is_number(value) and math.isfinite(value) for value in map(visible, values))
        if ordered:
            values.sort(key=visible)
        column = len(self.parameters)
        self.parameters.append(Choice(spell(path), tuple(values)))  # holds the parent's place
        branches = (self.visit(v, path, Chosen(column, code)) for code, v in enumerate(values))
        self.parameters[column] = Choice(spell(path), tuple(branches), ordered)


def _distinct(values: list[Any]) -> list[Any]:
    """Without repeats, which would be tried twice. 1, 1.0 and True are three values."""
    simple = (bool, int, float, str, type(None))
    groups: dict[Any, list[Any]] = {}
    kept = []
    for value in values:
        key = tuple((path, type(v), v if type(v) in simple else None) for path, v in leaves(value))
        if not any(same(value, other) for other in groups.setdefault(key, [])):
            groups[key].append(value)
            kept.append(value)
    return kept


def _numeric(name: str, domain: sample.Domain) -> Numeric:
    sampler, step = domain.get_sampler(), None
    if isinstance(sampler, sample.Quantized):
        sampler, step = sampler.get_sampler(), sampler.q
    if not isinstance(domain, sample.Float | sample.Integer) or not isinstance(
        sampler, sample.Uniform | sample.LogUniform | sample.Normal
    ):
        raise ValueError(f"{name!r} is a custom domain, which cannot be searched. Use a choice.")
    if isinstance(sampler, sample.Normal):
        normal = NormalDist(sampler.mean, sampler.sd)
        quantiles = tuple(map(normal.inv_cdf, np.linspace(0, 1, 257).clip(1e-4, 1 - 1e-4)))
        return Numeric(name, -math.inf, math.inf, step=step, quantiles=quantiles)
    low, high = plain(domain.lower), plain(domain.upper)
    if not math.isfinite(high - low):
        raise ValueError(f"{name!r} needs finite bounds, not {low} and {high}.")
    integer = isinstance(domain, sample.Integer)
    step = 1 if integer and step is None else step
    if integer and step:
        # Tune leaves the upper bound out, except when it quantises in steps above 1.
        low = math.ceil(low / step) * step if step != 1 else math.ceil(low)
        high = math.floor(high / step) * step if step != 1 else math.floor(high) - 1
    return Numeric(name, low, high, isinstance(sampler, sample.LogUniform), step, integer)
