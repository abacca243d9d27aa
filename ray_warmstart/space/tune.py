"""Reading a Tune search space."""

from __future__ import annotations

import math
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from functools import partial
from itertools import islice
from statistics import NormalDist
from types import SimpleNamespace
from typing import Any

import numpy as np
from ray.tune.search import sample

from ray_warmstart.checks import is_number
from ray_warmstart.space.core import Chosen, Rule, Space
from ray_warmstart.space.parameters import Choice, Numeric, Parameter, plain, same
from ray_warmstart.space.template import (
    MOST_CONSTANTS,
    Path,
    Slot,
    children,
    is_drawn,
    leaves,
    spell,
    unhide,
    with_children,
)

# Past these limits, a suggestion would take minutes, or overflow the stack.
MOST_PARAMETERS = 2_000
MOST_CHOICES = 10_000
MOST_DEPTH = 32

_GRID = object()
"""In place of a template: the node is a grid, or a dict of nothing else."""


def from_tune(space: Mapping[str, Any], objects: Mapping[Any, Any] | None = None) -> Space:
    """Convert a `param_space`. The domains inside a choice become conditional on it.

    Args:
        space: As the user wrote it, or as Tune passes it to a searcher.
        objects: What Tune's placeholders in it stand for.
    """
    check_shape(dict(space))
    walk = _Walk(objects or {})
    template = walk.visit(dict(space), (), None)
    parameters, axes = tuple(walk.parameters), walk.axes
    return Space(parameters, template, walk.conditions, objects=walk.objects, axes=axes)


def check_parameters(count: int) -> None:
    if count > MOST_PARAMETERS:
        raise ValueError(f"The space has over {MOST_PARAMETERS:,} parameters. Fix some of them.")


def check_choices(name: str, count: int) -> None:
    if count > MOST_CHOICES:
        raise ValueError(
            f"{name!r} has {count:,} choices, and the limit is {MOST_CHOICES:,}. "
            "For numbers, use a range."
        )


def check_shape(node: Any, path: Path = (), depth: int = 0) -> None:
    """Of a Tune space, in which each dict, list and choice is a level."""
    if depth > MOST_DEPTH:
        raise ValueError(
            f"The space is nested over {MOST_DEPTH} levels deep, under {spell(path[:3])!r}. "
            "Flatten it, and check that it does not contain itself."
        )
    if isinstance(node, sample.Categorical):
        check_choices(spell(path), len(node.categories))
        for option in node.categories:
            check_shape(option, path, depth + 1)
    for key, child in children(node).items():
        check_shape(child, (*path, key), depth + 1)


def check_plain(name: str, node: Any) -> None:
    """Refuse an object that holds domains, which Tune would hand to trials as they are."""
    if (opened := _opened(node)) and _holds_domain(opened[0]):
        raise ValueError(
            f"{name} is a {type(node).__name__} with Tune's domains inside, where they cannot be "
            f"sampled. Give a dict in its place: `{opened[1]}`."
        )


def _opened(node: Any) -> tuple[Any, str] | None:
    """The settings inside a configuration object, and the code that gives them as a dict."""
    if type(node).__module__.startswith("omegaconf."):
        from omegaconf import OmegaConf

        return OmegaConf.to_container(node), "OmegaConf.to_container(config, resolve=True)"
    if is_dataclass(node) and not isinstance(node, type | Numeric | Choice):
        return [getattr(node, f.name, None) for f in fields(node)], "dataclasses.asdict(config)"
    if isinstance(node, Namespace | SimpleNamespace) or hasattr(type(node), "model_dump"):
        return vars(node), "vars(config)"
    return (node.keywords, "config.keywords") if isinstance(node, partial) else None


def _holds_domain(node: Any, depth: int = 0) -> bool:
    if isinstance(node, sample.Domain) or _grid_values(node) is not None:
        return True
    inner = opened[:1] if (opened := _opened(node)) else children(node).values()
    return depth < MOST_DEPTH // 4 and any(
        _holds_domain(child, depth + 1) for child in islice(inner, MOST_CONSTANTS)
    )


def _grid_values(node: Any) -> Any:
    if isinstance(node, sample.Categorical) and node.is_grid():
        return node.categories
    return node.get("grid_search") if isinstance(node, dict) else None


class _Walk:
    def __init__(self, objects: Mapping[Any, Any]) -> None:
        self.objects = objects
        self.parameters: list[Parameter] = []
        self.conditions: dict[int, Rule] = {}
        self.axes: dict[Path, tuple[Any, ...]] = {}

    def visit(self, node: Any, path: Path, condition: Rule | None, *, in_dicts: bool = True) -> Any:
        """The template for `node`. Its domains are collected as parameters, and its grids as axes.

        It is `in_dicts` unless it lies in a list or a choice.
        """
        name = spell(path)
        if (values := _grid_values(node)) is not None:
            self._add_axis(tuple(map(plain, values)), path, in_dicts=in_dicts)
            return _GRID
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
            check_plain(repr(name), unhide(node, self.objects))
            return plain(node)
        in_dicts = in_dicts and isinstance(node, dict)
        visit = partial(self.visit, condition=condition, in_dicts=in_dicts)
        items = {key: visit(child, (*path, key)) for key, child in children(node).items()}
        items = {key: template for key, template in items.items() if template is not _GRID}
        return with_children(node, items) if items or not path else _GRID

    def _add_axis(self, values: tuple[Any, ...], path: Path, *, in_dicts: bool) -> None:
        problem = f"The grid_search of {spell(path)!r}"
        if not (in_dicts and path):
            raise ValueError(f"{problem} is in a list or a choice. Give it a key of its own.")
        if not values:
            raise ValueError(f"{problem} has no values. Give it at least one.")
        has_functions = any(is_drawn(leaf) for _, leaf in leaves(values))
        if has_functions or _holds_domain(unhide(values, self.objects)):
            raise ValueError(f"{problem} holds domains. To search among branches, use `choice`.")
        self.axes[path] = values

    def _add_choice(self, categories: list[Any], path: Path) -> None:
        values = _distinct([plain(value) for value in categories])
        visible = partial(unhide, objects=self.objects)  # Tune hides NumPy's integers too
        ordered = all(is_number(value) and math.isfinite(value) for value in map(visible, values))
        if ordered:
            values.sort(key=visible)
        column = len(self.parameters)
        self.parameters.append(Choice(spell(path), tuple(values)))  # holds the parent's place
        branches = (
            self.visit(value, path, Chosen(column, code), in_dicts=False)
            for code, value in enumerate(values)
        )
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
