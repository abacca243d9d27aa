"""Every method: a searcher and a scheduler, with their defaults.

One of ours may be followed by changes, each after a colon:

    cold:GPSettings.restarts=0      a field of any of the package's settings dataclasses
    cold:surrogate=forest           an argument of the searcher
    pair:scheduler.grace_period=3   an argument of the scheduler
    ours:start=misleading           another of the problem's warm starts
"""

from __future__ import annotations

import ast
import gc
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.sample import Domain, Integer

import ray_warmstart
from benchmarks.peers import Evolution, NoScheduler, OneEpoch, Optuna, OptunaPruner, RandomSearch
from benchmarks.problems.problem import Job, Problem

PACKAGE = Path(ray_warmstart.__file__).parent
CHEAP = ("n_estimators", "num_leaves", "max_depth")
"""FLAML asks to be told which parameters make a fit cheap at their lowest."""
Plugins = tuple[Any, Any]
"""A searcher and a scheduler."""


@dataclass(frozen=True)
class Setup:
    """What a method is made for.

    Attributes:
        stack: Holds whatever must last as long as the search.
        searcher, scheduler: Further arguments of ours.
    """

    problem: Problem
    job: Job
    seed: int
    stack: ExitStack
    searcher: dict[str, Any] = field(default_factory=dict)
    scheduler: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Method:
    """The results of a peer do not depend on the package's version, as those of ours do."""

    label: str
    make: Callable[[Setup], Plugins]
    is_ours: bool = False


def _peer(sampler: str, stopping: str | None, setup: Setup) -> Plugins:
    problem, pruner = setup.problem, "Median" if stopping == "median" else "Nop"
    space = problem.peer_space or problem.space
    searcher = Optuna(space, setup.seed, sampler, pruner, problem.metrics, problem.bounds)
    if stopping == "asha":
        return searcher, ASHAScheduler(max_t=problem.steps)
    return searcher, OptunaPruner(searcher) if stopping else NoScheduler()


def _one_epoch(setup: Setup) -> Plugins:
    return RandomSearch(setup.problem.space, setup.seed), OneEpoch(setup.job.workers)


def _cma(setup: Setup) -> Plugins:
    return Evolution(setup.problem.space, setup.seed, setup.job.workers), NoScheduler()


def _defaults(setup: Setup) -> Plugins:
    constants = {k: v for k, v in setup.problem.space.items() if not isinstance(v, Domain)}
    return RandomSearch(constants, setup.seed), NoScheduler()


def _cfo(setup: Setup) -> Plugins:
    from flaml import CFO

    space = setup.problem.space
    cheap = {key: space[key].lower for key in CHEAP if isinstance(space.get(key), Integer)}
    return CFO("loss", "min", space, low_cost_partial_config=cheap, seed=setup.seed), NoScheduler()


def _goal(problem: Problem) -> dict[str, Any]:
    if len(problem.metrics) > 1:
        return {"metric": [*problem.metrics], "mode": ["min"] * len(problem.metrics)}
    bounds = [f"{metric} <= {most}" for metric, most in (problem.bounds or {}).items()]
    return {"metric": "loss", "mode": "min", "outcome_constraints": bounds or None}


def _searcher(name: str, setup: Setup, *first: Any, **options: Any) -> Any:
    options |= _goal(setup.problem) | {"seed": setup.seed} | setup.searcher
    return getattr(ray_warmstart, name)(*first, setup.problem.space, **options)


def _scheduler(setup: Setup) -> Any:
    options = _goal(setup.problem) | {"max_t": setup.problem.steps} | setup.scheduler
    return ray_warmstart.HyperUCBScheduler(setup.problem.unit, **options)


def _alone(name: str, setup: Setup) -> Plugins:
    return _searcher(name, setup), NoScheduler()


def _ours(setup: Setup) -> Plugins:
    """Warm where the problem allows, and otherwise cold."""
    starts, name = setup.problem.starts, setup.searcher.pop("start", "warm")
    options = setup.stack.enter_context(starts[name]()) if starts else {}
    kind = "WarmStartSearch" if "task" in options else "SMACSearch"
    return _searcher(kind, setup, **options), NoScheduler()


def _with_scheduler(make: Callable[[Setup], Plugins], setup: Setup) -> Plugins:
    return make(setup)[0], _scheduler(setup)


def _hyperucb(setup: Setup) -> Plugins:
    return _searcher("HyperUCBSearch", setup, scheduler := _scheduler(setup)), scheduler


_cold, _random = partial(_alone, "SMACSearch"), partial(_peer, "Random", None)
METHODS = {
    "random": Method("Random", _random),
    "asha": Method("Random, ASHA", partial(_peer, "Random", "asha")),
    "median": Method("Random, median pruner", partial(_peer, "Random", "median")),
    "tpe": Method("TPE", partial(_peer, "TPE", None)),
    "tpe-asha": Method("TPE, ASHA", partial(_peer, "TPE", "asha")),
    "tpe-median": Method("TPE, median pruner", partial(_peer, "TPE", "median")),
    "one-epoch": Method("One epoch", _one_epoch),
    "defaults": Method("The library's defaults", _defaults),
    "cfo": Method("FLAML's CFO", _cfo),
    "gp": Method("Optuna's GP", partial(_peer, "GP", None)),
    "nsga": Method("NSGA-II", partial(_peer, "NSGAII", None)),
    "cma": Method("CMA-ES", _cma),
    "ours": Method("Our searcher", _ours, True),
    "cold": Method("`SMACSearch`", _cold, True),
    "lamcts": Method("`LAMCTSSearch`", partial(_alone, "LAMCTSSearch"), True),
    "pair": Method("Our pair", partial(_with_scheduler, _ours), True),
    "cold-pair": Method("Our pair, cold", partial(_with_scheduler, _cold), True),
    "scheduler": Method("Random, our scheduler", partial(_with_scheduler, _random), True),
    "hyperucb": Method("`HyperUCBSearch`", _hyperucb, True),
}


@contextmanager
def plugins(method: str, problem: Problem, job: Job, seed: int) -> Iterator[Plugins]:
    """A method's searcher and scheduler. Any settings that it changes hold within the block."""
    name, *changes = method.split(":")
    by_owner: dict[str, dict[str, Any]] = defaultdict(dict)
    for change in changes:
        owner, key, value = re.fullmatch(r"(?:(\w+)\.)?(\w+)=(.*)", change).groups("searcher")
        by_owner[owner][key] = _value(value)
    arguments = by_owner.pop("searcher", {}), by_owner.pop("scheduler", {})
    with ExitStack() as stack:
        for owner, values in by_owner.items():
            stack.enter_context(_overridden(_dataclass(owner), values))
        yield METHODS[name].make(Setup(problem, job, seed, stack, *arguments))


def _value(text: str) -> Any:
    if text.isidentifier() and text not in ("True", "False", "None"):
        return float(text) if text == "inf" else text
    return ast.literal_eval(text)


@cache
def _dataclass(name: str) -> type:
    for path in PACKAGE.rglob("*.py"):
        if re.search(rf"^class {name}\b", path.read_text("utf-8"), re.MULTILINE):
            parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
            return getattr(import_module(".".join(parts).removesuffix(".__init__")), name)
    raise ValueError(f"The package has no class {name}.")


@contextmanager
def _overridden(kind: type, values: dict[str, Any]) -> Iterator[None]:
    """Change every instance of a frozen dataclass: the package's constants, and any made later."""
    if unknown := values.keys() - {one.name for one in fields(kind)}:
        raise ValueError(f"{kind.__name__} has no field {', '.join(sorted(unknown))}.")
    initialise = kind.__init__
    originals: list[tuple[Any, dict[str, Any]]] = []

    def override(instance: Any) -> None:
        originals.append((instance, {key: getattr(instance, key) for key in values}))
        vars(instance).update(values)

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        initialise(self, *args, **kwargs)
        override(self)

    for instance in [one for one in gc.get_referrers(kind) if type(one) is kind]:
        override(instance)
    try:
        with patch.object(kind, "__init__", __init__):
            yield
    finally:
        for instance, original in originals:
            vars(instance).update(original)
