"""The private names of Ray in `tune_internals`, so that a change points here."""

import inspect
from types import FunctionType

import pytest
from ray import tune
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial
from ray.tune.schedulers import HyperBandScheduler, ResourceChangingScheduler
from ray.tune.search import Repeater, Searcher

from ray_warmstart import tune_internals as internals
from tests.support.driving import as_tune_passes


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (lambda: TuneController._set_trial_status, ["self", "trial", "status"]),
        (lambda: Trial.from_json_state, ["json_state", "stub"]),
        (lambda: Trial.restore_run_metadata, ["self", "run_metadata"]),
    ],
)
def test_functions_keep_their_parameters(function, parameters):
    assert [*inspect.signature(function()).parameters] == parameters


def test_objects_keep_their_attributes():
    scheduler = HyperBandScheduler("epoch", "loss", "min")
    assert internals.scheduler_options(ResourceChangingScheduler(scheduler)) == (
        "epoch",
        "loss",
        "min",
    )
    trial = Trial("train", config={"x": 1}, stub=True)
    assert internals.suggested_config(trial) == {"x": 1}
    assert internals.last_result(trial) == {}
    internals.write_note(trial, {"passed": 1})
    trial.restore_run_metadata(trial.run_metadata.get_json_state())
    assert internals.read_note(trial) == {"passed": 1}


def test_a_repeater_can_be_found_and_keeps_its_groups():
    class Inner(Searcher):
        def suggest(self, trial_id):
            return {"caller": id(internals.repeater())}

    repeater = Repeater(Inner(), 2)
    assert [repeater.suggest(name)["caller"] for name in "abc"] == [id(repeater)] * 3
    assert [internals.first_repeat(repeater, name) for name in "abc"] == ["a", "a", "c"]
    assert internals.repeater() is None


@pytest.mark.parametrize(
    ("find", "loss"),
    [(internals.controller, "cannot count workers"), (internals.hidden_objects, "are unknown")],
)
def test_a_variable_that_tune_no_longer_has_is_named_with_what_is_lost(find, loss):
    changed_run = FunctionType((lambda find: find()).__code__, {"__name__": tune.run.__module__})
    with pytest.warns(RuntimeWarning, match=f"cannot find .* of ray .* {loss}"):
        assert not changed_run(find)


def test_placeholders_keep_their_tokens():
    space = as_tune_passes({"object": object(), "derived": tune.sample_from(len)})
    assert (space["object"][0], space["derived"][0]) == internals.PLACEHOLDER_TOKENS
