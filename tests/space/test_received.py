"""The recommended configuration can be trained again, although Tune hides parts of it."""

import pickle
from pathlib import Path

from ray import tune
from ray.tune.utils import flatten_dict

from ray_warmstart import SMACSearch, tune_internals
from tests.support.driving import as_tune_passes


def test_the_best_configuration_is_the_one_that_the_trial_received(monkeypatch):
    path, drawn = Path("train.csv"), tune.sample_from(len)
    space = {"x": tune.uniform(0, 1), "path": path, "net": {"sizes": [8, drawn], "head": drawn}}
    space = as_tune_passes(space)
    monkeypatch.setattr(tune_internals, "hidden_objects", lambda: {space["path"]: path})
    (searcher := SMACSearch()).set_search_properties("loss", "min", space)
    config = searcher.suggest("0") | {"path": path, "net": {"sizes": [8, 4], "head": {"units": 2}}}
    searcher.on_trial_complete("0", flatten_dict({"loss": 1, "config": config}))

    assert searcher.best().config == config
    assert "head" not in pickle.loads(pickle.dumps(searcher)).best().config["net"]


def test_a_function_inside_a_branch_is_treated_like_any_other():
    drawn = {"units": tune.sample_from(len), "api_key": tune.sample_from(len)}
    space = as_tune_passes({"x": tune.uniform(0, 1), "net": tune.choice([drawn])})
    (searcher := SMACSearch()).set_search_properties("loss", "min", space)
    config = searcher.suggest("0") | {"net": {"units": 4, "api_key": "hunter2"}}
    searcher.on_trial_complete("0", flatten_dict({"loss": 1, "config": config}))

    assert searcher.best().config == config
    assert b"hunter2" not in pickle.dumps(searcher)
