"""Everything that the package knows of Ray Tune beyond its documented interface.

`tests/test_private_names.py` fails when one of these names changes.
"""

from __future__ import annotations

import inspect
import json
import logging
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from ray.tune import ExperimentAnalysis, ResultGrid
    from ray.tune.experiment import Trial

T = TypeVar("T")

logger = logging.getLogger("ray.tune.warmstart")  # Ray sends its own loggers to the job log

# Tune hides objects and `sample_from` functions behind tuples that begin with these.
FUNCTION_TOKEN = "__fn_ph"
PLACEHOLDER_TOKENS = ("__ref_ph", FUNCTION_TOKEN)

PARTS = 10_000
"""Ray counts each resource in whole parts, so many to a unit."""

NOTE = "hyperucb"
"""The attribute of a trial's metadata that holds our scheduler's decisions about it."""


def caller(kind: type[T]) -> T | None:
    """The object of one of Tune's classes that is making the present call, if any.

    Tune passes neither its controller nor a searcher's wrappers to searchers and callbacks.
    """
    frame = inspect.currentframe()
    while frame is not None:
        is_its_code = frame.f_globals.get("__name__") == kind.__module__
        if is_its_code and isinstance(found := frame.f_locals.get("self"), kind):
            return found
        frame = frame.f_back
    return None


def controller() -> Any:
    """The `TuneController` that is making the present call, or None."""
    from ray.tune.execution.tune_controller import TuneController

    return caller(TuneController)


def storage_filesystem() -> Any:
    """The file system of the experiment that is making the present call, or None."""
    return (tune := controller()) and tune._storage.storage_filesystem


def hidden_objects() -> dict[tuple[str, str], Any]:
    """The objects of the `param_space` that `tune.run` is now passing on, by their placeholders."""
    frame = inspect.currentframe()
    while frame is not None:
        is_its_code = frame.f_globals.get("__name__") == "ray.tune.tune"
        if is_its_code and (by_path := frame.f_locals.get("placeholder_resolvers")):
            resolvers = [
                r for found in by_path.values() for r in found if r.TOKEN != FUNCTION_TOKEN
            ]
            return {resolver.get_placeholder(): resolver.resolve() for resolver in resolvers}
        frame = frame.f_back
    return {}


def trainer_mode() -> str | None:
    """The mode of the Hugging Face `hyperparameter_search` that is making the present call, if any.

    It reports the metric "objective", and keeps its `direction` from Tune.
    """
    frame = inspect.currentframe()
    while frame is not None:
        is_its_code = frame.f_globals.get("__name__", "").startswith("transformers.")
        if is_its_code and frame.f_code.co_name == "run_hp_search_ray":
            return {"minimize": "min", "maximize": "max"}.get(frame.f_locals.get("direction", ""))
        frame = frame.f_back
    return None


def searchers(tune_controller: Any) -> Iterator[Any]:
    """An experiment's searcher and its wrappers, from the outside in."""
    searcher = getattr(tune_controller, "search_alg", None)
    while (searcher := getattr(searcher, "searcher", None)) is not None:
        yield searcher


def job_spec(tune_controller: Any) -> dict[str, Any]:
    """The `spec` that Tune gives to `set_search_properties`, if it calls that at all."""
    return tune_controller.search_alg._experiment.public_spec


def capacity(tune_controller: Any) -> float:
    """How many trials like the latest one the cluster has room for at present."""
    import ray

    trials, have = tune_controller.get_trials(), ray.cluster_resources()
    need = trials[-1].placement_group_factory.required_resources if trials else {}
    parts = [(int(have.get(name, 0) * PARTS), int(x * PARTS)) for name, x in need.items()]
    return min((total // each for total, each in parts if each), default=math.inf)


def first_repeat(repeater: Any, trial_id: str) -> str:
    """The id by which the searcher inside a `Repeater` knows one of its repeats."""
    group = repeater._trial_id_to_group.get(trial_id)
    return trial_id if group is None else group.primary_trial_id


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


def write_note(trial: Trial, note: Mapping[str, Any]) -> None:
    """Tune never saves a scheduler, but it saves each trial's metadata along with its status."""
    setattr(trial.run_metadata, NOTE, note)


def read_note(trial: Trial) -> dict[str, Any] | None:
    return getattr(trial.run_metadata, NOTE, None)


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
