"""Everything that the package knows of Ray Tune beyond its documented interface.

If one of these names changes, `tests/test_private_names.py` fails, or else any test with a Tuner.
"""

from __future__ import annotations

import inspect
import json
import logging
import math
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ray.tune import ExperimentAnalysis, ResultGrid
    from ray.tune.experiment import Trial

logger = logging.getLogger("ray.tune.warmstart")  # Ray sends its own loggers to the job log

# Tune hides objects and `sample_from` functions behind tuples that begin with these.
FUNCTION_TOKEN = "__fn_ph"
PLACEHOLDER_TOKENS = ("__ref_ph", FUNCTION_TOKEN)

_RUN = "ray.tune.tune"
_CONTROLLER = "ray.tune.execution.tune_controller"
_REPEATER = "ray.tune.search.repeater"
_LIMITER = "ray.tune.search.concurrency_limiter"
_TRAINER, _TRAINERS_SEARCH = "transformers.trainer", "transformers.hyperparameter_search"

NOTE = "hyperucb"
"""The attribute of a trial's metadata that holds our scheduler's decisions about it."""
CONSTRAINTS = "outcome_constraints"
"""The one that holds the searcher's, so that an import of the job can keep to them."""


def _calling(module: str, name: str, *, within: str | None = None, loss: str = "") -> Any:
    """The local variable `name` of the nearest function of `module` on the call stack, or None.

    Tune passes neither its controller, a searcher's wrappers nor the objects of `param_space` to a
    searcher, and the Trainer keeps its arguments from Tune. This is the one way to reach them.

    If the call does come from `within` a module, and the variable is not there, the library has
    changed. A warning then names the `loss` to the user.
    """
    frame, is_expected = inspect.currentframe(), False
    while frame is not None:
        its_module = frame.f_globals.get("__name__", "")
        if its_module == module and name in frame.f_locals:
            return frame.f_locals[name]
        is_expected = is_expected or its_module == within
        frame = frame.f_back
    if is_expected:
        library = module.partition(".")[0]
        warnings.warn(
            f"ray_warmstart cannot find `{name}` in {module} of {library} {version(library)}, so "
            f"{loss}. Upgrade ray_warmstart, or use an earlier {library}.",
            RuntimeWarning,
            stacklevel=1,
        )
    return None


def controller() -> Any:
    """The `TuneController` that is making the present call, or None."""
    loss = (
        "the search cannot count workers or plan for `time_budget_s`, and does not record the "
        "trials that the end of the job cuts short"
    )
    return _calling(_CONTROLLER, "self", within=_RUN, loss=loss)


def starting_trials() -> set[Trial]:
    """The pending trials of the present experiment that have a worker, and wait for its actor.

    With `reuse_actors`, Tune kills such an actor if it gives the trial one that has become free.
    While trials end more often than an actor can start, the workers would then never fill.
    """
    if (tune := controller()) is None:
        return set()
    actors, is_placed = tune._trial_to_actor, tune._actor_manager.is_actor_started
    return {trial for trial in tune._pending_trials if is_placed(actors.get(trial))}


def storage_filesystem() -> Any:
    """The file system of the experiment whose controller is making the present call, or None."""
    return (tune := _calling(_CONTROLLER, "self")) and tune._storage.storage_filesystem


def hidden_objects() -> dict[tuple[str, str], Any]:
    """The objects of the `param_space` that `tune.run` is now passing on, by their placeholders."""
    loss = "the objects in `param_space` are unknown to experience and `parameter_constraints`"
    by_path = _calling(_RUN, "placeholder_resolvers", within=_RUN, loss=loss) or {}
    resolvers = [r for found in by_path.values() for r in found if r.TOKEN != FUNCTION_TOKEN]
    return {resolver.get_placeholder(): resolver.resolve() for resolver in resolvers}


def repeater() -> Any:
    """The `Repeater` that is making the present call, or None."""
    loss = "repeats have no time, and no value for `outcome_constraints`"
    return _calling(_REPEATER, "self", within=_REPEATER, loss=loss)


def last_repeat() -> dict[str, Any] | None:
    """The result that completes the group whose mean a `Repeater` is now passing on."""
    loss = "repeats have no time"
    return _calling(_REPEATER, "result", within=_REPEATER, loss=loss)


def limits_in_batches() -> bool:
    """Whether a `ConcurrencyLimiter` with `batch=True` is making the present call."""
    limiter = _calling(_LIMITER, "self", within=_LIMITER, loss="`batch=True` has no effect")
    return limiter is not None and limiter.batch


def trainer() -> tuple[Any, str | None]:
    """The arguments and the mode of the Hugging Face Trainer whose search is now beginning.

    It reports the metric "objective".
    """
    loss = "the searcher needs its own `metric` and `mode`"
    direction = _calling(_TRAINER, "direction", within=_TRAINERS_SEARCH, loss=loss)
    mode = {"minimize": "min", "maximize": "max"}.get(direction)
    return mode and _calling(_TRAINER, "self").args, mode


def searchers(tune_controller: Any) -> Iterator[Any]:
    """An experiment's searcher and its wrappers, from the outside in."""
    searcher = getattr(tune_controller, "search_alg", None)
    while (searcher := getattr(searcher, "searcher", None)) is not None:
        yield searcher


def job_spec(tune_controller: Any) -> dict[str, Any]:
    """The `spec` that Tune gives to `set_search_properties`, if it calls that at all."""
    return tune_controller.search_alg._experiment.public_spec


def clear_grids(tune_controller: Any) -> None:
    """Tune merges suggestions into `param_space`, where a dict would join its `grid_search`."""

    def cleared(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        return None if "grid_search" in node else {k: cleared(v) for k, v in node.items()}

    spec = tune_controller.search_alg._experiment.spec
    spec["config"] = cleared(spec["config"])


def first_repeat(repeater: Any, trial_id: str) -> str:
    """The id by which the searcher inside a `Repeater` knows one of its repeats."""
    group = repeater._trial_id_to_group.get(trial_id)
    return trial_id if group is None else group.primary_trial_id


def scored_repeats(repeater: Any, trial_id: str) -> set[str]:
    """The ids of the repeats of this trial's group that count towards its mean."""
    scores = repeater._trial_id_to_group[trial_id]._trials
    return {name for name, score in scores.items() if not math.isnan(score)}


def base_scheduler(scheduler: Any) -> Any:
    """The scheduler itself, or the one inside a `ResourceChangingScheduler`."""
    return getattr(scheduler, "_base_scheduler", scheduler)


def scheduler_options(scheduler: Any) -> tuple[str | None, str | None, str | None]:
    """The `time_attr`, `metric` and `mode` of any of Tune's schedulers, where it has them."""
    own = vars(base_scheduler(scheduler))
    return own.get("_time_attr"), own.get("_metric"), own.get("_mode")


def hold(tune_controller: Any, trial: Trial) -> None:
    """Pause a pending trial. The public `pause_trial` ignores one that has no actor."""
    tune_controller._set_trial_status(trial, "PAUSED")


def last_result(trial: Trial) -> dict[str, Any]:
    """Unlike `Trial.last_result`, this never waits for the trial's actor."""
    return trial.run_metadata.last_result


def write_note(trial: Trial, note: Any, name: str = NOTE) -> None:
    """Tune never saves a scheduler, but it saves each trial's metadata along with its status."""
    setattr(trial.run_metadata, name, note)


def read_note(trial: Trial, name: str = NOTE) -> Any:
    return getattr(trial.run_metadata, name, None)


def suggested_config(trial: Trial) -> dict[str, Any]:
    """As the searcher gave it, with Tune's placeholders for objects."""
    return vars(trial)["_Trial__unresolved_config"]


def analysis_of(results: ResultGrid) -> ExperimentAnalysis:
    """A `ResultGrid` shows neither its metric nor its trials' status."""
    return results._experiment_analysis


def saved_trials(folder: str) -> dict[str, Trial] | None:
    """The trials of the latest snapshot by id, or None if the folder has no whole snapshot."""
    from ray.tune.experiment import Trial

    try:
        snapshot = json.loads(max(Path(folder).glob("experiment_state-*.json")).read_bytes())
    except ValueError:
        return None
    saved = {}
    for state, metadata in snapshot["trial_data"]:
        trial = Trial.from_json_state(state, stub=True)
        trial.restore_run_metadata(metadata)
        saved[trial.trial_id] = trial
    return saved
