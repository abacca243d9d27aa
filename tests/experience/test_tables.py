"""Which rows of a table are trials, which columns are parameters, and which trial wins."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ray import tune
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from ray_warmstart import Experience, SMACSearch, Task
from ray_warmstart.importers import read_results

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TRIALS = pd.DataFrame({"x": [0.1, 0.3, 0.5, 0.7], "loss": [0.4, 0.2, 0.3, 0.5]})


@pytest.fixture(params=["frame", "file"])
def imported(request, tmp_path):
    def imported(frame, metric="loss", mode="min", **options):
        if request.param == "file":
            frame.to_csv(tmp_path / "trials.csv", index=False)
            frame = tmp_path / "trials.csv"
        experience = Experience(tmp_path / "runs")
        run_id = experience.add(frame, task=Task("net"), metric=metric, mode=mode, **options)
        return next(run for run in experience.runs() if run.id == run_id)

    return imported


def best(run):
    return run.trials()[run.winner()].config


def log(counter="epoch", first=1, stride=1):
    """The worst configuration ran for one lucky step, and the second worst dips on its way."""
    curves = {0.1: [0.01], 0.3: [0.9, 0.5, 0.2], 0.5: [0.8, 0.05, 0.4], 0.7: [0.7, 0.6, 0.3]}
    return pd.DataFrame(
        {"run": f"r{x}", "x": x, counter: first + i * stride, "loss": y, "norm": y + x}
        for x, curve in curves.items()
        for i, y in enumerate(curve)
    )


@pytest.mark.parametrize(
    "frame",
    [
        log(),
        log("Step", 100, 100).assign(state="finished"),
        pd.concat([log(), pd.DataFrame([{"run": "r0.1", "x": 0.1}])]),
        log(first=0).drop(columns="run"),
        log().drop(columns="run").sort_values("epoch"),
        log("global_step", 50, 50).drop(columns="run").assign(id=range(10)),
        log().rename(columns={"x": "config/x"}).sample(frac=1, random_state=0),
    ],
    ids=["ids", "finished", "a gap", "from 0", "interleaved", "numbered rows", "marked"],
)
def test_a_log_of_steps_has_a_trial_for_each_training(imported, frame):
    run = imported(frame)
    assert (len(run), best(run)) == (4, {"x": 0.3})


@pytest.mark.parametrize(
    ("name", "lengths"), [("epochs", [10, 20, 30]), ("epoch", [5, 10, 50]), ("step", [10, 20])]
)
def test_a_grid_of_lengths_is_no_log(imported, name, lengths):
    frame = pd.DataFrame(
        {"x": x, name: n, "loss": x + n / 100} for x in (0.1, 0.3) for n in lengths
    )
    run = imported(frame)
    assert (len(run), best(run)) == (len(frame), {"x": 0.1, name: lengths[0]})


@pytest.mark.parametrize(
    ("lengths", "more"),
    [
        ([2, 5, 3, 5], {"folds": [2, 5, 3, 5]}),
        ([1, 5, 1, 5], {}),
        ([1, 5, 2, 5], {"fold": [0, 4, 1, 4]}),
    ],
)
def test_a_trial_that_lacks_folds_does_not_win(imported, lengths, more):
    frame = pd.DataFrame({"config/x": TRIALS["x"], "loss": [0.1, 0.4, 0.2, 0.5]})
    assert best(imported(frame.assign(training_iteration=lengths, **more))) == {"x": 0.3}


def test_steps_that_follow_from_two_parameters_stop_no_trial(imported):
    grid = [(epochs, batch) for epochs in (1, 2) for batch in (1, 2, 4)] * 2
    frame = pd.DataFrame(grid, columns=["config/epochs", "config/batch"])
    steps = [40 * epochs // batch for epochs, batch in grid]
    assert not imported(frame.assign(training_iteration=steps, loss=steps)).stopped


def test_a_model_that_reports_once_is_whole_beside_one_that_stops_itself(imported):
    frame = pd.DataFrame(
        {"config/kind": ["svm", "net"] * 3, "loss": [0.1, 0.5, 0.7, 0.6, 0.8, 0.9]}
    )
    assert not imported(frame.assign(training_iteration=[1, 12, 1, 17, 1, 30])).stopped


def test_repeats_count_by_their_mean(imported):
    frame = pd.DataFrame({"x": [0.2] * 3 + [0.8] * 3, "seed": [0, 1, 2] * 2})
    assert best(imported(frame.assign(loss=[0.3, 0.31, 0.29, 0.7, 0.1, 0.7])))["x"] == 0.2


@pytest.mark.parametrize(
    "columns",
    [
        {"Trial": [1, 2, 3, 4], "id": [17, 5, 23, 8]},
        {"trial_index": range(4), "arm_name": [f"{i}_0" for i in range(4)]},
        {"trial_status": "COMPLETED", "generation_node": ["Sobol", "Sobol", "MBM", "MBM"]},
        {"Name": [*"abcd"], "Runtime": range(4), "Agent": [*"ppqq"], "epoch": [9, 9, 7, 9]},
        {"weights": [f"out/{i}/last.ckpt" for i in range(4)], "checkpoint": [*"abcd"]},
        {"MAPE": [3.1, 2.2, 5.0, 2.4], "train_time": [12, 15, 11, 30], "iteration": range(1, 5)},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_ids_labels_and_metrics_are_no_parameters(imported, columns):
    assert best(imported(TRIALS.assign(**columns))) == {"x": 0.3}


def test_many_different_words_are_labels_whatever_their_name(imported):
    frame = pd.DataFrame(
        {"x": np.linspace(0, 1, 12), "Versuch": [*"abcdefghijkl"], "Nr": range(12)}
    )
    assert [*imported(frame.assign(loss=frame["x"])).configs] == ["x"]


@pytest.mark.parametrize(
    "columns",
    [
        {"name": ["resnet", "vit", "resnet", "vit"]},
        {"precision": [16, 32, 16, 32], "loss_weight": [0.1, 0.2, 0.3, 0.4]},
        {"depth": [1, 2, 3, 4], "model": ["vgg", "resnet", "vit", "swin"]},
        {"x": 0.3, "name": ["vgg", "resnet", "vit", "swin"]},
    ],
)
def test_parameters_that_look_like_them_are_kept(imported, columns):
    assert imported(TRIALS.assign(**columns)).configs.keys() >= columns.keys() - {"x"}


def test_a_column_of_dicts_holds_all_the_parameters(imported):
    params = [{"x": np.float64(x)} for x in TRIALS["x"]]
    frame = TRIALS.drop(columns="x").assign(
        params=params, iteration=[1, 2, 3, 4], trees=[9, 4, 7, 5]
    )
    run = imported(frame)
    assert (best(run), run.stopped) == ({"x": 0.3}, ())


def test_a_grid_search_keeps_1_apart_from_1_point_0(imported):
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_features": [1, 1.0]}, cv=2)
    search.fit(*make_classification(random_state=0))
    run = imported(pd.DataFrame(search.cv_results_), "mean_test_score", "max")
    assert [repr(trial.config) for trial in run.trials()] == [
        *map(repr, search.cv_results_["params"])
    ]


@pytest.mark.parametrize(
    "ends",
    [
        [["Std", None, 0.1]],
        [["Average", 2.5, 0.35], ["Std dev", 1.29, 0.13]],
        [["Mittelwert", 2.5, 0.35], ["Streuung", None, 0.13]],
        [["mean", 2.5, 0.35], ["min", 1, 0.2]],
        [[None, None, 0.35]],
    ],
)
def test_rows_of_statistics_are_left_out(imported, ends):
    frame = TRIALS.assign(depth=[1, 2, 3, 4])[["x", "depth", "loss"]]
    with pytest.warns(UserWarning, match="Rows that hold no trial"):
        assert len(imported(pd.DataFrame([*frame.to_numpy(), *ends], columns=frame.columns))) == 4


@pytest.mark.parametrize(
    "end", [["mean", 0.4, 0.35], ["std", None, 0.1], ["Standard error", 0.1, 0.06]]
)
def test_a_statistic_among_options_is_left_out(imported, end):
    frame = TRIALS.assign(pool=["max", "sum"] * 2)[["pool", "x", "loss"]]
    with pytest.warns(UserWarning, match="Rows that hold no trial"):
        assert len(imported(pd.DataFrame([*frame.to_numpy(), end], columns=frame.columns))) == 4


@pytest.mark.parametrize("start", ["/home/ann/", "10.0.0.", "hf_abcdefgh"])
def test_private_text_is_not_stored_as_a_trials_name(imported, start):
    names = [f"{start}{i}" for i in range(4)]
    assert imported(TRIALS.assign(checkpoint_path=names, Name=names)).trial_ids == (*"0123",)


@pytest.mark.parametrize(
    "options", [["Avg", "Avg", "Max"], ["Median", "Constant", "Mean"], ["cos", "step", "none"]]
)
def test_a_last_winner_keeps_an_option_that_is_named_like_a_statistic_or_a_gap(imported, options):
    frame = pd.DataFrame({"kind": options, "x": [1, 2, 1], "loss": [0.4, 0.2, 0.1]})
    assert best(imported(frame)) == {"kind": options[-1], "x": 1}


def test_a_last_trial_with_a_new_option_and_a_gap_is_kept(imported):
    frame = pd.DataFrame({"kernel": [*["RBF"] * 3, "Linear"], "gamma": [1, 2, 3, None]})
    assert best(imported(frame.assign(loss=[0.4, 0.3, 0.2, 0.1]))) == {"kernel": "Linear"}


def test_a_trackers_trials_keep_their_names_and_order_and_date(imported):
    names, days = ["d-4", "c-3", "b-2", "a-1"], ["2021-03-05", *["2021-03-04"] * 3]
    run = imported(TRIALS.assign(Name=names, State="finished", Created=days))
    assert (run.trial_ids, run.configs["x"][0]) == ((*names[::-1],), 0.7)
    summary = [{"loss": 1.0 + i, "_timestamp": 1615809600 + i} for i in range(2)]
    run = imported(pd.DataFrame({"config": [{"x": 1}, {"x": 2}], "summary": summary}))
    assert run.created.startswith("2021-03-15")


def runs_table(runs):
    """As `mlflow.search_runs` gives it. A run is its id, its parent's, and its other cells."""
    rows = [
        {"run_id": run, "tags.mlflow.parentRunId": parent} | cells for run, parent, cells in runs
    ]
    return pd.DataFrame([{"status": "FINISHED"} | row for row in rows])


@pytest.mark.parametrize("is_parents", [True, False], ids=["parent's metric", "children's metric"])
def test_mlflows_fold_runs_belong_to_their_parent(imported, is_parents):
    runs = []
    for x, losses in {"0.1": [0.0, 0.8], "0.3": [0.25, 0.25]}.items():
        mean = np.mean(losses) if is_parents else None
        runs += [(x + "p", None, {"params.x": x, "metrics.loss": mean})]
        name = "metrics.fold_loss" if is_parents else "metrics.loss"
        for k, y in enumerate(losses):
            runs += [(f"{x}f{k}", x + "p", {"params.x": x, "params.fold": str(k), name: y})]
    run = imported(runs_table(runs))
    assert (run.scores["loss"].tolist(), best(run)) == ([0.4, 0.25], {"x": 0.3})


def test_an_mlflow_parent_that_lacks_folds_does_not_win(imported):
    runs = []
    for x, losses in {"0.1": [0.1], "0.3": [0.1, 0.4]}.items():
        runs += [(x + "p", None, {"params.x": x})]
        for k, y in enumerate(losses):
            runs += [(f"{x}f{k}", x + "p", {"params.fold": str(k), "metrics.loss": y})]
    assert best(imported(runs_table(runs))) == {"x": 0.3}


@pytest.mark.parametrize(
    "pruned",
    [
        {"tags.state": "PRUNED"},
        {"tags.state": "TrialState.PRUNED"},
        {"status": "KILLED", "tags.numbers": "0"},
    ],
)
def test_optunas_pruned_trials_in_mlflow_were_stopped(imported, pruned):
    cells = [{"params.x": x, "metrics.loss": float(x)} for x in ("0.1", "0.3")]
    frame = runs_table(
        [("a", None, cells[0] | pruned), ("b", None, cells[1] | {"tags.state": "best"})]
    )
    assert imported(frame).statuses == ("stopped", "finished")


VALUES = st.sampled_from([1, 1.0, 2, 0.1, -3e-07, True, None, "sqrt", "64,64", "a b/c", [8, 8]])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(VALUES, min_size=2, max_size=4))
def test_values_are_read_with_their_types(tmp_path_factory, values):
    path, losses = tmp_path_factory.mktemp("values") / "a.csv", np.arange(len(values)) + 0.5
    texts = pd.DataFrame({"params.v": map(str, values), "metrics.loss": losses})
    texts.rename(columns={"params.v": "v"}).to_csv(path, index=False)
    for source in (
        path,
        texts,
        pd.DataFrame({"v": pd.Series(values, dtype=object), "loss": losses}),
    ):
        assert [repr(t.config["v"]) for t in read_results(source).trials] == [*map(repr, values)]


def test_a_word_among_numbers_is_an_option_though_the_losses_tie(imported):
    assert len(imported(pd.DataFrame({"config/x": [None, -3.8, "Abc", 2.0], "loss": 0.1}))) == 4


def test_continuing_a_grid_takes_the_mean_of_each_configuration_that_had_every_cell(tmp_path):
    earlier = pd.DataFrame({"x": [0.1, 0.1, 0.3, 0.3, 0.5, 0.7, 0.9], "data": [*"ababaaa"]})
    earlier["loss"] = [0.1, 0.9, 0.25, 0.5, 0.0, 0.0, 0.0]
    space = {"x": tune.uniform(0, 1), "data": tune.grid_search(["a", "b"])}
    experience = Experience(tmp_path)
    experience.add(earlier, task=Task("net"), space=space, metric="loss", mode="min")
    for source in (earlier, *experience.runs()):
        searcher = SMACSearch(space, "loss", "min", continue_from=source)
        assert (len(searcher.progress()), searcher.best().config["x"]) == (5, 0.3)


def test_integers_stay_integers_where_pandas_has_gaps(imported):
    frame = pd.DataFrame(
        {"depth": [3, None], "share": [1.0, None], "x": [1, 2], "loss": [0.5, 1.5]}
    )
    assert repr([trial.config for trial in imported(frame).trials()]) == repr(
        [{"depth": 3, "share": 1.0, "x": 1}, {"x": 2}]
    )


@pytest.mark.parametrize(("key", "roles"), [("run_name", None), ("owner", {"owner": None})])
def test_continuing_ignores_a_constant_with_no_bearing(key, roles):
    earlier = TRIALS.add_prefix("config/").rename(columns={"config/loss": "loss"})
    space = {"x": tune.uniform(0, 1), key: "tuesday"}
    for name in ("monday", [*"abcd"]):
        frame = earlier.assign(**{f"config/{key}": name})
        assert (
            len(SMACSearch(space, "loss", "min", continue_from=frame, roles=roles).progress()) == 4
        )
