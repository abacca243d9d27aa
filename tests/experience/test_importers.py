import io
import json
import pickle
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from ray import cloudpickle, tune

from ray_warmstart import Experience, SMACSearch, Task, WarmStartSearch
from tests.support.driving import drive
from tests.support.histories import add, history, net_loss, net_space

TASK = Task("net", "weekly")
SPACE = {"model": {"depth": tune.randint(1, 7), "layers": tune.choice([(8,), (8, 8)])}}


@pytest.fixture
def experience(tmp_path):
    return Experience(tmp_path / "runs")


@pytest.fixture(scope="module")
def grid(cluster, tmp_path_factory):
    def train(config):
        depth = config["model"]["depth"]
        tune.report({"val": {"loss": 9.0}})
        tune.report({"val": {"loss": np.float32("nan" if depth == 5 else depth / 4)}})
        assert depth != 6

    model = {"depth": tune.grid_search([1, 2, 3, 5, 6]), "layers": tune.choice([(8,), (8, 8)])}
    return tune.Tuner(
        train,
        param_space={"model": model, "data": "/private/path"},
        tune_config=tune.TuneConfig("min", "val/loss", reuse_actors=True),
        run_config=tune.RunConfig("job", str(tmp_path_factory.mktemp("tune")), verbose=0),
    ).fit()


def scores_by_depth(experience):
    [run] = experience.runs()
    return dict(zip(run.configs["model/depth"], run.scores["val/loss"], strict=True))


def test_a_result_grid_knows_its_metric_and_its_failures(grid, experience):
    experience.add(grid, task=TASK)
    expected = {1: 0.25, 2: 0.5, 3: 0.75, 5: np.nan, 6: np.nan}
    np.testing.assert_equal(scores_by_depth(experience), expected)
    assert "data" not in experience.runs()[0].configs


def test_a_folder_is_read_without_unpickling(grid, experience, tmp_path, monkeypatch):
    folder = shutil.copytree(grid.experiment_path, tmp_path / "moved [1]")
    for log in folder.glob("*/result.json"):
        log.write_text(log.read_text() + '{"val": {"lo')
    for module in (pickle, cloudpickle):
        monkeypatch.delattr(module, "load")
        monkeypatch.delattr(module, "loads")
    experience.add(folder, task=TASK, metric="val/loss", mode="min")
    monkeypatch.undo()
    expected = {1: 0.25, 2: 0.5, 3: 0.75, 5: np.nan, 6: np.nan}
    np.testing.assert_equal(scores_by_depth(experience), expected)


def test_one_experiment_in_any_form_is_stored_once(grid, experience):
    frame = grid.get_dataframe()
    forms = [
        grid,
        grid,
        Path(grid.experiment_path),
        frame,
        pd.read_csv(io.StringIO(frame.to_csv())),
    ]
    ids = {experience.add(form, task=TASK, metric="val/loss", mode="min") for form in forms}
    assert len(ids) == len(experience.runs()) == 1
    assert experience.to_dataframe()["failed"].item() == 2  # the frame does not show the crash


@pytest.mark.parametrize("form", [lambda grid: grid, lambda grid: grid.experiment_path])
def test_continuing_pays_only_for_what_is_unknown(grid, form):
    searcher = SMACSearch(SPACE, "val/loss", "min", continue_from=form(grid))
    rest = [searcher.suggest(str(trial)) for trial in range(8)]
    assert rest.pop() == searcher.FINISHED
    known = [result.config["model"] for result in grid]
    assert not [config for config in rest if config["model"] in known]


def test_continuing_learns_from_the_known_results(experience):
    add(experience, earlier := history(trials=60), "weekly")
    options = {"task": Task("net", "weekly"), "experience": experience, "seed": 0}
    searcher = WarmStartSearch(net_space(), "loss", "min", continue_from=earlier, **options)
    configs = drive(searcher, net_loss, 6)
    assert not {config["lr"] for config in configs} & set(earlier["lr"])
    assert np.median([*map(net_loss, configs)]) < earlier["loss"].quantile(0.2)
    assert experience.to_dataframe()["trials"].tolist() == [60, 66]


def test_continuing_says_how_many_trials_the_space_lacks():
    frame = pd.DataFrame({"x": [1, 2, 9, 3], "y": [0, 0, 0, 1], "loss": 1.0})
    searcher = SMACSearch({"x": tune.randint(1, 4), "y": 0}, "loss", "min", continue_from=frame)
    with pytest.warns(UserWarning, match="2 of the 4"):
        assert drive(searcher, len, 5) == [{"x": 3, "y": 0}]


def objective(trial):
    x = trial.suggest_float("x", 0, 1)
    if trial.number == 1:
        trial.report(100, step=1)
        raise optuna.TrialPruned
    return float("nan") if trial.number == 2 else x


def test_a_study_keeps_its_direction_and_replaces_its_old_self_as_it_grows(experience):
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, 5)
    first = experience.add(study, task=TASK)
    study.optimize(objective, 3)
    study.ask()
    assert experience.add(study, task=TASK, metric="score") == first
    assert experience.add(study.trials_dataframe(), task=TASK, mode="max") == first
    [listed] = experience.to_dataframe().to_dict("records")
    assert (listed["mode"], listed["trials"], listed["failed"]) == ("max", 8, 1)
    assert listed["best"] == study.best_value  # not the pruned trial's 100
    with pytest.raises(ValueError, match="had mode='max'"):
        experience.add(study, task=TASK, mode="min")


def test_one_objective_of_several_is_chosen_by_name(experience):
    study = optuna.create_study(directions=["minimize", "maximize"])
    study.optimize(lambda trial: (trial.suggest_float("x", 0, 1), trial.number), 3)
    experience.add(study, task=TASK, metric="values_1")
    assert experience.to_dataframe()["best"].tolist() == [2]


def test_importing_again_with_the_right_mode_corrects_the_run(experience):
    assert add(experience, history(), mode="max") == add(experience, history(), mode="min")
    assert experience.to_dataframe()["mode"].tolist() == ["min"]


def test_the_same_scores_for_other_configurations_are_another_run(experience):
    add(experience, history().assign(loss=range(40)))
    add(experience, history(1).assign(loss=range(40)))
    assert len(experience.runs()) == 2


def test_a_space_picks_the_parameters_of_a_plain_table(experience):
    add(experience, history().assign(seconds=range(40)), space=net_space())
    assert experience.runs()[0].configs.keys() == net_space().keys()


def test_pruned_and_failed_trials_are_never_lost_to_a_repeat(experience):
    study = history().assign(state=["COMPLETE"] + ["PRUNED"] * 30 + ["FAIL"] * 9)
    assert add(experience, study[:2]) == add(experience, study) == add(experience, study[:9])
    add(experience, pd.concat([history()[:1], history(1)[:3]]))  # the same winner, and new trials
    assert experience.to_dataframe()["trials"].tolist() == [40, 4]


def test_repeats_are_told_by_text_and_despite_rounding(experience):
    frame = history().assign(loss=lambda f: f["loss"].astype("float32"))
    add(experience, frame)
    add(experience, pd.read_csv(io.StringIO(frame.to_csv())))
    assert len(experience.runs()) == 1
    add(experience, frame.assign(activation=frame["activation"].str.upper()))
    assert len(experience.runs()) == 2


def test_a_table_can_be_attached_later(experience):
    add(experience, history())
    task = Task.from_data(np.eye(4), [0, 1, 0, 1], model="net")
    experience.add(history(), task=task, metric="loss", mode="min")
    assert [run.descriptions for run in experience.runs()] == [task.descriptions]


def test_a_folder_used_again_gives_its_latest_experiment(experience, tmp_path):
    for week in (1, 2):
        (folder := tmp_path / f"trial{week}").mkdir()
        (folder / "result.json").write_text(json.dumps({"config": {"x": week}, "loss": week}))
        entry = json.dumps({"relative_logdir": folder.name, "status": "TERMINATED"})
        snapshot = json.dumps({"trial_data": [[entry, "{}"]]})
        (tmp_path / f"experiment_state-{week}.json").write_text(snapshot)
    add(experience, tmp_path)
    assert experience.runs()[0].scores["loss"].tolist() == [2]


def test_an_index_decimals_and_a_misleading_prefix_are_read_as_meant(experience):
    frame = pd.DataFrame({"lr": [Decimal("0.5"), Decimal(2)], "param_count": [3, 4], "loss": 1})
    add(experience, frame.set_index("lr"))
    configs = {key: values.tolist() for key, values in experience.runs()[0].configs.items()}
    assert configs == {"lr": [0.5, 2], "param_count": [3, 4]}


def test_a_user_attribute_can_be_the_metric(experience):
    study = optuna.create_study()
    study.optimize(lambda t: t.set_user_attr("accuracy", 7) or t.suggest_float("x", 0, 1), 2)
    experience.add(study, task=TASK, metric="accuracy", mode="max")
    assert experience.to_dataframe()["best"].item() == 7


def test_continuing_does_not_trust_results_under_another_constant():
    frame = pd.DataFrame({"x": [1, 2], "epochs": 1, "loss": 1.0})
    space = {"x": tune.randint(1, 3), "epochs": 100}
    with pytest.warns(UserWarning, match="2 of the 2.*epochs"):
        assert len(drive(SMACSearch(space, "loss", "min", continue_from=frame), len, 5)) == 2


def test_a_crash_does_not_hide_halving_and_a_quick_model_is_not_taken_for_it(experience):
    steps, losses = [1, 1, 1, 3, 3, 9, 4], [0.1, 0.9, 0.9, 0.8, 0.8, 0.5, np.nan]
    add(experience, history(trials=7).assign(loss=losses, training_iteration=steps))
    quick = {"kind": ["svm", "net"] * 3, "training_iteration": [1, 9] * 3}
    add(
        experience,
        pd.DataFrame(quick).assign(lr=history(trials=6)["lr"], loss=[0.1, 0.5, 0.7, 0.6, 0.8, 0.9]),
    )
    assert sorted(experience.to_dataframe()["best"]) == [0.1, 0.5]


@pytest.mark.parametrize(
    ("steps", "best"),
    [([1, 1, 1, 3, 3, 9, 9], 0.5), ([4, 5, 6, 6, 7, 9, 9], 0.1), ([9] * 7, 0.1)],
    ids=["halving", "stopping themselves", "whole"],
)
def test_a_trial_that_a_scheduler_stopped_cannot_be_the_best(experience, steps, best):
    losses = [0.1, 0.9, 0.9, 0.8, 0.8, 0.5, 0.6]
    add(experience, history(trials=7).assign(loss=losses, training_iteration=steps))
    assert experience.to_dataframe()["best"].tolist() == [best]


@pytest.mark.parametrize(
    ("results", "options", "message"),
    [
        (history(), {"metric": None}, "Give `metric`.*'loss'"),
        (history(), {"metric": "los"}, "No trial reported 'los'"),
        (history(), {"mode": None}, "Give `mode`"),
        (history(), {"mode": "minimize"}, "'min' or 'max'"),
        (history(), {"space": {"depth": tune.randint(1, 3)}}, "none of the space's.*'depth'"),
        (history()[:0], {}, "no finished trials"),
        (history().assign(state="RUNNING", loss=None), {}, "no finished trials"),
        (history().assign(loss="0,5"), {}, "'loss' is text, such as '0,5'"),
        (history().assign(loss="failed"), {}, "with a number for 'loss'"),
        (history()[["loss"]], {}, "no parameters"),
        (history()[["lr", "lr", "loss"]], {}, "more than one column named 'lr'"),
        (Path(__file__).parent, {}, "holds no Tune trials"),
        (__file__, {}, "not a table"),
        ([{"lr": 1, "loss": 2}], {}, "not a list"),
    ],
)
def test_bad_results_are_named_and_store_nothing(experience, results, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        add(experience, results, **options)
    assert experience.runs() == []
