"""An import replaces a run only if it is certainly that run."""

import pandas as pd
import pytest
from ray import tune
from ray.tune.search import Repeater

from ray_warmstart import Experience, Task, WarmStartSearch
from tests.support.driving import drive
from tests.support.histories import add, history

pytestmark = pytest.mark.filterwarnings("ignore:There is no experience")

LOSSES = [0.05, 0.025, 0.025]
SWEEP = pd.DataFrame({"C": [1, 10, 100], "seed": 0, "loss": LOSSES})


@pytest.fixture
def experience(tmp_path):
    return Experience(tmp_path)


@pytest.mark.parametrize(
    "other",
    [
        pd.DataFrame({"gamma": [1, 2, 3, 4], "seed": 0, "loss": [*LOSSES, 0.05]}),
        SWEEP.rename(columns={"C": "gamma"}),
        SWEEP.assign(gamma=[1, 2, 3]),
        pd.concat([SWEEP.assign(gamma=gamma) for gamma in (1, 2)]),
        SWEEP.assign(seed=1),
        SWEEP.assign(loss=[0.05, 0.1, 0.2], state=["COMPLETE", "PRUNED", "PRUNED"]),
    ],
    ids=["longer", "as long", "one more parameter", "a grid", "another seed", "pruned"],
)
def test_another_sweep_with_tied_scores_is_another_run(tmp_path, other):
    for order, tables in enumerate([(SWEEP, other), (other, SWEEP)]):
        experience = Experience(tmp_path / str(order))
        assert len({add(experience, table) for table in tables}) == 2
        assert sorted(map(len, experience.runs())) == sorted(map(len, tables))


@pytest.mark.parametrize("columns", [{"k": 3}, {"data": ["/a", "/b", "/c"]}])
def test_what_is_not_stored_as_itself_still_tells_runs_apart(experience, columns):
    add(experience, SWEEP.assign(**columns), space={"C": tune.randint(1, 101), **columns})
    other = {k: [f"{x}2" for x in v] if isinstance(v, list) else v + 1 for k, v in columns.items()}
    add(experience, SWEEP.assign(**other), space={"C": tune.randint(1, 101), **other})
    assert len(experience.runs()) == 2


def test_an_import_leaves_a_recorded_run_alone(experience):
    space = {"C": tune.choice([1, 10, 100]), "seed": 0}
    searcher = WarmStartSearch(space, "loss", "min", task=Task("net"), experience=experience)
    drive(searcher, lambda config: LOSSES[config["C"] > 1], 3)
    [recorded] = experience.runs()
    assert add(experience, SWEEP.rename(columns={"C": "gamma"})) != recorded.id
    assert add(experience, SWEEP) == recorded.id
    assert len(experience.runs()) == 2


@pytest.mark.parametrize("metric", ["loss", "cost"])
def test_a_grown_table_keeps_the_objectives_that_it_had(experience, metric):
    table = history(trials=6).assign(cost=[3.5, 1.5, 4.5, 1.25, 5.5, 9.5])
    first = add(experience, table[:4], metric=["loss", "cost"], mode=["min", "min"])
    assert add(experience, table, metric=metric) == first
    [run] = experience.runs()
    assert run.configs.keys() == {"lr", "dropout", "activation"}
    assert [*run.modes] == ["loss", "cost"]
    assert run.scores["cost"].tolist() == table["cost"].tolist()


def test_a_table_may_grow_into_a_new_branch_and_vary_what_was_constant(experience):
    table = pd.DataFrame({"x": [1, 2, 3], "k": [3, 3, 4], "y": [None, None, 5], "loss": LOSSES})
    assert add(experience, table[:2].dropna(axis=1)) == add(experience, table)
    assert [*map(len, experience.runs())] == [3]


def test_a_repeaters_job_is_stored_as_one_result_for_each_configuration(experience):
    table = pd.DataFrame({"config/x": [0.8] * 3 + [0.2] * 3 + [0.5]})
    table["config/__trial_index__"] = [0, 1, 2, 0, 1, 2, 0]
    add(experience, table.assign(loss=[0.7, 0.1, 0.7, 0.30, 0.31, 0.29, 0.2]))
    [run] = experience.runs()
    assert [trial.config for trial in run.trials()] == [{"x": 0.8}, {"x": 0.2}, {"x": 0.5}]
    assert run.scores["loss"].tolist() == pytest.approx([0.5, 0.3, 0.2])
    assert run.statuses == ("finished", "finished", "interrupted")
    assert experience.suggest(Task("net"), {"x": tune.uniform(0, 1)}, 1)[0]["x"] != 0.8


def test_a_parameter_that_a_run_never_set_is_at_the_librarys_default(experience):
    task = Task("xgboost", "weekly")
    table = pd.DataFrame({"eta": [0.05, 0.2, 0.4], "loss": LOSSES[::-1]})
    experience.add(table, task=task, metric="loss", mode="min")
    space = {
        "eta": tune.loguniform(0.01, 1),
        "max_depth": tune.randint(2, 30),
        "subsample": tune.uniform(0.2, 1),
    }
    assert experience.suggest(task, space, 1) == [{"eta": 0.05, "max_depth": 6, "subsample": 1}]


@pytest.mark.parametrize("kind", ["repeater", "grid"])
def test_a_job_with_repeats_and_its_import_are_one_run(tuner, tmp_path, kind):
    def train(config):
        repeat = config.get("__trial_index__", config.get("data") == "b")
        tune.report({"loss": [0.7, 0.1][repeat] if config["x"] > 0.5 else 0.3 + repeat / 100})

    space, experience = {"x": tune.choice([0.2, 0.8])}, Experience(tmp_path / "runs")
    searcher = WarmStartSearch(task=Task("net"), experience=experience)
    if kind == "grid":
        space["data"] = tune.grid_search(["a", "b"])
    results = tuner(train, searcher if kind == "grid" else Repeater(searcher, 2), space, 4).fit()
    [recorded] = experience.runs()
    assert add(experience, results, space=space) == recorded.id
    add(imported := Experience(tmp_path / "other"), results.experiment_path, space=space)
    for store in (experience, imported):
        [listed] = store.to_dataframe().to_dict("records")
        assert (listed["trials"], listed["best_config"]) == (2, {"x": 0.2})
        assert listed["best"] == pytest.approx(0.305)


@pytest.mark.parametrize("has_metric", [True, False])
def test_a_grown_import_keeps_the_constraints_of_the_recorded_run(experience, has_metric):
    table = pd.DataFrame({"x": [0.2, 0.6, 0.8, 0.1], "loss": [0.2, 0.6, 0.8, 0.1]})
    table["heft"] = 1 - table["x"]
    searcher = WarmStartSearch(
        {"x": tune.uniform(0, 1)},
        "loss",
        "min",
        task=Task("net"),
        experience=experience,
        outcome_constraints=["heft <= 0.5"],
        points_to_evaluate=table[["x"]].to_dict("records"),
    )
    for name, result in table[:3].to_dict("index").items():
        searcher.suggest(str(name))
        searcher.on_trial_complete(str(name), result)
    add(experience, table if has_metric else table.drop(columns="heft"))
    assert [*map(len, experience.runs())] == ([4] if has_metric else [3, 4])
    assert experience.runs()[0].constraints == ("heft <= 0.5",)
    assert experience.to_dataframe()["best_config"][0] == {"x": 0.6}


def test_an_early_export_does_not_replace_what_it_grew_into(experience):
    def export(losses, epochs):
        columns = {"config/x": [1, 2], "loss": losses, "training_iteration": epochs}
        return pd.DataFrame(columns).assign(state="pruned")

    exports = [export([0.9, 0.8], [1, 1]), export([0.9, 0.5], [1, 3]), export([0.4, 0.5], [3, 3])]
    assert len({add(experience, table) for table in [*exports, exports[0]]}) == 1
    assert experience.runs()[0].scores["loss"].tolist() == [0.4, 0.5]
