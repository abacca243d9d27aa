"""A crashed, pruned, infeasible or partly trained trial never wins, whatever its source."""

import io
import json
import math
import os
import pickle
from datetime import datetime

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.trial import TrialState
from ray import tune
from sklearn.base import BaseEstimator
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingGridSearchCV

from ray_warmstart import Experience, SMACSearch, Task
from tests.support.histories import add

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SPACE = {"x": tune.uniform(0, 1)}
TASK = Task("net", "weekly")
XS = [0.1, 0.3, 0.5, 0.7]
TRIALS = pd.DataFrame({"x": XS, "loss": XS})


@pytest.fixture
def experience(tmp_path):
    return Experience(tmp_path / "runs")


@pytest.fixture
def check_winner(experience):
    def check(results, x, metric="loss", mode="min", space=SPACE):
        """In the list of runs, in suggestions, and when continued, also by way of the store."""
        experience.add(results, task=TASK, metric=metric, mode=mode)
        [listed] = experience.to_dataframe().to_dict("records")
        assert listed["best_config"]["x"] == x
        assert experience.suggest(TASK, space, 1, metric=metric)[0]["x"] == x
        for earlier in (results, experience.runs()[0]):
            searcher = SMACSearch(space, metric, mode, continue_from=earlier)
            assert searcher.progress()[f"best {metric}"].iloc[-1] == listed["best"]
        return experience.runs()[0]

    return check


def saved(frame):
    return pd.read_csv(io.StringIO(frame.to_csv()))


@pytest.mark.parametrize(
    ("column", "bad", "good", "status"),
    [
        ("State", "crashed", "finished", "failed"),
        ("State", "Killed", "Finished", "failed"),
        ("State", "running", "finished", "running"),
        ("status", "FAILED", "FINISHED", "failed"),
        ("status", "fail", "ok", "failed"),
        (" STATUS", "Early stopped", "Completed", "stopped"),
        ("trial_status", "ABANDONED", "COMPLETED", "failed"),
        ("state", " PRUNED", "COMPLETE ", "stopped"),
        ("state", "TrialState.PRUNED", "TrialState.COMPLETE", "stopped"),
        ("state", "<TrialState.FAIL: 3>", "<TrialState.COMPLETE: 1>", "failed"),
        ("state", TrialState.PRUNED, TrialState.COMPLETE, "stopped"),
        ("state", "infeasible", None, "infeasible"),
    ],
)
def test_states_are_read_in_each_tools_words(check_winner, column, bad, good, status):
    run = check_winner(TRIALS.assign(**{column: [bad, good, good, good]}), 0.3)
    assert run.statuses == (status, "finished", "finished", "finished")
    assert run.configs.keys() == {"x"}


@pytest.mark.parametrize("cells", [["kaputt", "ok", "ok", "ok"], [0, 1, 0, 0], [True] * 4])
def test_an_unknown_state_is_named(experience, cells):
    with pytest.raises(ValueError, match=f"'state' has {cells[0]!r}.*'failed'"):
        add(experience, TRIALS.assign(state=cells))
    with pytest.raises(ValueError, match="not a known state"):
        SMACSearch(continue_from=TRIALS.assign(state=cells))
    add(experience, TRIALS.assign(state=cells), space={"state": tune.choice([*{*cells}])})
    assert experience.runs()[0].configs.keys() == {"state"}


def test_an_empty_state_beside_finished_ones_is_named(check_winner):
    with pytest.warns(UserWarning, match="'State' is empty for 1"):
        check_winner(TRIALS.assign(State=[None, "finished", "finished", "finished"]), 0.3)


def test_a_run_with_no_whole_trial_has_no_best(experience):
    add(experience, TRIALS.assign(state="PRUNED"))
    assert experience.to_dataframe()["best_config"].tolist() == [None]
    with pytest.raises(ValueError, match="No trial is feasible"):
        add(experience, TRIALS.assign(state="infeasible"), "other")


def test_importing_again_does_not_finish_a_pruned_trial(experience):
    add(experience, TRIALS[:3].assign(state=["PRUNED", "infeasible", "COMPLETE"]))
    add(experience, TRIALS)
    assert experience.to_dataframe()[["trials", "best"]].to_numpy().tolist() == [[4, 0.5]]


MLFLOW = pd.DataFrame(
    {
        "run_id": [*"abcd", "parent"],
        "experiment_id": "1",
        "status": ["KILLED", *["FINISHED"] * 4],
        "artifact_uri": [f"s3://bucket/{name}" for name in "abcde"],
        "start_time": pd.date_range("2021-03-01 12:00", periods=5, tz="UTC"),
        "metrics.loss": [*XS, 0.0],
        "metrics.x": range(5),
        "params.x": [*map(str, XS), None],
        "params.depth": ["None", "3", "4", None, None],
        "tags.mlflow.user": [*"vwxyz"],
        "tags.mlflow.parentRunId": ["parent"] * 4 + [None],
    }
)


@pytest.mark.parametrize("metric", ["loss", "metrics.loss"])
@pytest.mark.parametrize("form", [pd.DataFrame, saved])
def test_mlflows_table_needs_no_space(check_winner, metric, form):
    run = check_winner(form(MLFLOW), 0.3, metric)
    assert run.configs.keys() == {"x", "depth"}
    assert run.configs["x"].tolist() == XS
    assert run.created.startswith("2021-03-04")


WANDB = {"Name": [*"abcd"], "State": ["crashed"] + ["finished"] * 3, "Runtime": range(4)}


@pytest.mark.parametrize("form", [pd.DataFrame, saved])
@pytest.mark.parametrize(
    "frame",
    [
        TRIALS.assign(**WANDB, User=[*"wxyz"], _step=range(4), Created="2021-03-04T10:00:00.000Z"),
        pd.DataFrame(WANDB).assign(
            config=[{"x": x} for x in XS],
            summary=[{"loss": x, "acc": 1 - x} for x in XS],
            created_at="2021-03-04T10:00:00Z",
        ),
    ],
    ids=["download", "api"],
)
def test_wandbs_tables_need_no_space(check_winner, frame, form):
    run = check_winner(form(frame), 0.3)
    assert run.configs.keys() == {"x"}
    assert run.created.startswith("2021-03-04")


def study_of(attributes=lambda x: {}, **options):
    study, when = optuna.create_study(**options), datetime(2021, 3, 4, 12)
    for x in XS:
        trial = optuna.trial.create_trial(
            params={"x": x},
            distributions={"x": optuna.distributions.FloatDistribution(0, 1)},
            values=[x] * len(study.directions),
            system_attrs=attributes(x),
        )
        trial.datetime_start = trial.datetime_complete = when
        study.add_trial(trial)
    return study


FORMS = {
    "study": lambda study: study,
    "table": lambda study: study.trials_dataframe(),
    "two headers": lambda study: study.trials_dataframe(multi_index=True),
    "file": lambda study: saved(study.trials_dataframe()),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "attributes",
    [lambda x: {"constraints": (-1.0, 0.4 - x)}, lambda x: {"constraints:size": 0.5 - x}],
    ids=["of a sampler", "named"],
)
def test_an_infeasible_trial_does_not_win(check_winner, attributes, form):
    run = check_winner(FORMS[form](study_of(attributes)), 0.5)
    assert run.statuses == ("infeasible", "infeasible", "finished", "finished")
    assert run.scores["loss"].tolist() == XS


def test_every_objective_of_a_study_is_kept(experience):
    add(experience, study_of(directions=["minimize", "maximize"]), metric="values_1", mode=None)
    [run] = experience.runs()
    assert [*run.modes.items()] == [("values_1", "max"), ("values_0", "min")]
    assert run.scores["values_0"].tolist() == XS


@pytest.mark.parametrize("form", FORMS)
def test_an_old_study_does_not_displace_todays_winner(experience, form):
    add(experience, TRIALS.assign(loss=XS[::-1]), "weekly")
    add(experience, FORMS[form](study_of()), "weekly")
    assert experience.to_dataframe()["created"][0].year == 2021
    assert experience.suggest(TASK, SPACE, 1) == [{"x": 0.7}]


@pytest.mark.parametrize(
    "cell",
    [
        1615809600,
        1615809600000,
        44270.5,
        20210315,
        "2021-03-15_12-00-00",
        "15/03/2021 12:00",
        "March 15, 2021 12:00",
    ],
)
def test_a_tables_date_is_read_in_any_form(experience, cell):
    add(experience, TRIALS.assign(Date=[cell, None, "12:30", "soon"]))
    [run] = experience.runs()
    assert run.created[:9] == "2021-03-1"
    assert run.configs.keys() == {"x"}


def test_a_date_with_two_meanings_is_named(experience):
    with pytest.warns(UserWarning, match="'02/11/2021 12:00' may begin with the day"):
        add(experience, TRIALS.assign(date="02/11/2021 12:00"))
    assert experience.runs()[0].created.startswith("2021-02")
    with pytest.warns(UserWarning, match="'last spring' cannot be read"):
        add(experience, TRIALS.assign(date="last spring"), "other")


def test_headings_in_capitals_and_wide_letters_are_read(experience):
    frame = TRIALS.assign(state=["\N{FULLWIDTH LATIN SMALL LETTER F}ailed", "ok", "ok", "ok"])
    add(experience, frame.rename(columns=str.upper), "weekly")
    assert experience.runs()[0].configs.keys() == {"X"}
    assert experience.suggest(TASK, SPACE, 1) == [{"x": 0.3}]


class Overfitter(BaseEstimator):
    """Its scores fall as it gets more of a resource."""

    def __init__(self, x=0.0, rounds=1):
        self.x, self.rounds = x, rounds

    def fit(self, X, y):
        self.used_ = len(X) * self.rounds
        return self

    def score(self, X, y):
        return self.x - math.log(self.used_)


@pytest.mark.parametrize("form", [lambda s: s, lambda s: saved(pd.DataFrame(s.cv_results_))])
@pytest.mark.parametrize("options", [{}, {"resource": "rounds", "max_resources": 8}])
def test_only_a_halving_searchs_last_rung_can_win(check_winner, options, form):
    search = HalvingGridSearchCV(Overfitter(), {"x": XS}, factor=2, cv=2, **options)
    search.fit(np.zeros((64, 1)), np.arange(64.0))
    run = check_winner(form(search), 0.7, "mean_test_score", "max")
    assert run.statuses == ("stopped", "stopped", "stopped", "finished")
    assert run.scores["mean_test_score"][3] == pytest.approx(search.best_score_)


def test_a_table_with_a_row_for_each_epoch_has_a_trial_for_each_id(check_winner):
    curves = {0.1: [0.0, None, 0.9, None], 0.3: [None, 0.6, None, 0.4], 0.5: [0.2, 0.1, 0.0, None]}
    rows = [(x, f"t{x}", i + 1, y) for x, curve in curves.items() for i, y in enumerate(curve)]
    frame = pd.DataFrame(rows, columns=["config/x", "trial_id", "training_iteration", "loss"])
    np.testing.assert_equal(check_winner(frame, 0.3).scores["loss"], [0.9, 0.4, np.nan])


def test_a_short_trial_that_may_have_crashed_does_not_win(check_winner):
    with pytest.warns(UserWarning, match="whether it crashed"):
        check_winner(TRIALS.assign(training_iteration=[2, 9, 9, 9]), 0.3)


@pytest.mark.parametrize("more", [{"status": "TERMINATED", "epochs": 9}, {"epochs": [2, 9, 9, 9]}])
def test_a_short_trial_that_is_known_to_be_whole_wins(check_winner, more):
    space = SPACE | {"epochs": tune.choice([2, 9])}
    check_winner(TRIALS.assign(training_iteration=[2, 9, 9, 9], **more), 0.1, space=space)


def test_a_bare_column_is_a_parameter_if_the_space_names_it(experience):
    frame = TRIALS.rename(columns={"x": "config/optim/x"}).assign(x=0, batch=[8, 16] * 2, acc=XS)
    space = SPACE | {"batch": tune.choice([16, 8])}
    add(experience, frame, "weekly", space=space)
    assert experience.runs()[0].configs.keys() == {"optim/x", "batch"}
    assert experience.suggest(TASK, space, 1) == [{"x": 0.1, "batch": 8}]
    assert len(SMACSearch(space, "loss", "min", continue_from=frame).progress()) == 4


def folder_of(path, curves, snapshot=None, **constants):
    """A Tune experiment's files. `curves` holds each value of x's losses."""
    for x, losses in curves.items():
        (trial := path / f"trial_{x}").mkdir(parents=True)
        about = {"config": {"x": x, **constants}, "timestamp": 1615809600}
        results = [{"loss": y, "training_iteration": i + 1} | about for i, y in enumerate(losses)]
        (trial / "result.json").write_text("\n".join(map(json.dumps, results)))
    if snapshot is not None:
        (path / "experiment_state-2021.json").write_text(json.dumps(snapshot))
    return path


@pytest.mark.parametrize(
    "printed",
    [
        "tensor({})",
        "tensor([{}], device='cuda:0', grad_fn=<MeanBackward0>)",
        "tf.Tensor({}, shape=(), dtype=float32)",
        "<tf.Tensor: shape=(), dtype=float32, numpy={}>",
        "Array({}, dtype=float32)",
        "np.float64({})",
        "[{}]",
    ],
)
def test_a_printed_tensor_is_its_number(check_winner, tmp_path, printed):
    curves = {x: [printed.format(y)] for x, y in {0.1: "nan", 0.3: "1.0000e-05", 0.5: "2."}.items()}
    run = check_winner(folder_of(tmp_path / "job", curves), 0.3)
    np.testing.assert_equal(run.scores["loss"], [np.nan, 1e-5, 2])


def test_results_that_are_no_numbers_are_named(tmp_path):
    folder = folder_of(tmp_path, {0.1: ["tensor([0.5, 0.6])"]})
    with pytest.raises(ValueError, match=r"values such as 'tensor\(\[0.5, 0.6\]\)'"):
        SMACSearch(SPACE, "loss", "min", continue_from=folder)
    with pytest.warns(UserWarning, match="None of the 4 earlier trials has a number for 'loss'"):
        SMACSearch(SPACE, "loss", "min", continue_from=TRIALS.assign(loss=None)).suggest("first")


@pytest.mark.parametrize(
    "entry",
    [
        lambda x, status: json.dumps({"relative_logdir": f"trial_{x}", "status": status}),
        lambda x, status: {"logdir": f"/elsewhere/job/trial_{x}", "status": status},
    ],
    ids=["2.6", "1.0"],
)
def test_an_older_rays_folder_is_read(check_winner, tmp_path, entry):
    entries = map(entry, XS, ["ERROR", "RUNNING", "TERMINATED", "TERMINATED"])
    folder = folder_of(tmp_path / "job", {x: [x] for x in XS}, {"checkpoints": [*entries]})
    (folder / os.fsdecode(b"caf\xe9")).mkdir()
    assert check_winner(folder, 0.5).created.startswith("2021-03-15")


def test_the_best_report_counts_if_the_space_stops_early(experience, tmp_path):
    curves = {0.1: [0.9] * 40 + [0.2] + [0.8] * 3, 0.3: [0.5] * 44}
    folder, space = folder_of(tmp_path / "job", curves, patience=3), SPACE | {"patience": 3}
    add(experience, folder, "early", space=space)
    add(experience, folder, "plain", space=SPACE)
    runs = {run.name: (*run.scores["loss"], *run.budgets) for run in experience.runs()}
    assert runs == {"early": (0.2, 0.5, 41, 44), "plain": (0.8, 0.5, 44, 44)}


@pytest.mark.usefixtures("cluster")
@pytest.mark.filterwarnings("default::UserWarning")
def test_a_metric_on_some_epochs_only_counts_with_its_last_value(check_winner, tmp_path):
    def train(config):
        for epoch in range(1, 6):
            loss = math.nan if (config["x"], epoch) == (0.1, 4) else config["x"] / epoch
            tune.report({"loss": loss} if epoch % 2 == 0 else {"epoch": epoch})

    grid = tune.Tuner(
        train,
        param_space={"x": tune.grid_search(XS[:3])},
        tune_config=tune.TuneConfig(reuse_actors=True, max_concurrent_trials=1),
        run_config=tune.RunConfig("job", str(tmp_path), verbose=0),
    ).fit()
    for results in (grid, grid.experiment_path):
        run = check_winner(results, 0.3)
        np.testing.assert_equal(run.scores["loss"], [np.nan, 0.3 / 4, 0.5 / 4])


def test_several_experiments_are_continued_and_share_no_trial_twice(tmp_path):
    folder = folder_of(tmp_path, {0.1: [0.1], 0.9: [0.9]})
    searcher = SMACSearch(continue_from=[folder, study_of(), TRIALS.assign(loss=2 * TRIALS["x"])])
    searcher = pickle.loads(pickle.dumps(searcher))
    searcher.set_search_properties("loss", "min", SPACE)
    assert searcher.progress()["loss"].tolist() == [0.1, 0.9, 0.3, 0.5, 0.7, 0.2, 0.6, 1.0, 1.4]
    with pytest.raises(ValueError, match="No trial reported 'loss'"):
        SMACSearch(SPACE, "loss", "min", continue_from=(folder, TRIALS[["x"]]))


@pytest.mark.parametrize(
    ("lengths", "done", "statuses"),
    [
        ([2, 9, 9], [False, False, True], ("interrupted", "finished", "finished")),
        ([1, 1, 3], [False, False, True], ("stopped", "stopped", "finished")),  # by HyperBand
    ],
)
def test_a_terminated_trial_that_is_not_done_is_not_finished(
    experience, tmp_path, lengths, done, statuses
):
    curves = {x: [1 - x] * length for x, length in zip(XS, lengths, strict=False)}
    entries = [
        (
            json.dumps(
                {"trial_id": str(x), "status": "TERMINATED", "relative_logdir": f"trial_{x}"}
            ),
            json.dumps({"last_result": {"done": flag}}),
        )
        for x, flag in zip(curves, done, strict=True)
    ]
    folder = folder_of(tmp_path / "job", curves, {"trial_data": entries})
    experience.add(folder, task=TASK, metric="loss", mode="min")
    assert experience.runs()[0].statuses == statuses


@pytest.mark.parametrize(
    "columns",
    [
        {"failed": [True, False, False, False]},
        {"dropped": [True, False, False, False]},
        {"Is crashed": ["yes", None, "no", None]},
        {"info.status": ["FAILED", *["FINISHED"] * 3]},
        {"status": ["interrupted", *["finished"] * 3]},
    ],
)
def test_other_marks_of_a_bad_trial_are_read(check_winner, columns):
    assert [*check_winner(TRIALS.assign(**columns), 0.3).configs] == ["x"]


def test_a_count_of_failures_marks_no_trial(check_winner):
    check_winner(TRIALS.assign(failed=[1, 0, 7, 2]), 0.1)


def test_tunes_own_columns_are_no_parameters_of_a_plain_table(check_winner):
    frame = TRIALS.assign(training_iteration=[2, 9, 9, 9], done=[False, *[True] * 3], pid=range(4))
    with pytest.warns(UserWarning, match="whether it crashed"):
        assert [*check_winner(frame, 0.3).configs] == ["x"]
