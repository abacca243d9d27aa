"""The rule for the winner."""

import json

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial
from ray import tune

from ray_warmstart import Experience, Task, WarmStartSearch
from ray_warmstart.records import Goal, Report, Trial, TrialLog


def ranking(rows, goal=None, roles=None):
    """Each row holds a configuration, its metrics and, unless it finished, its status."""
    log = TrialLog(goal or Goal.of("loss", "min"))
    log.roles = roles or {}
    for i, (config, metrics, *status) in enumerate(rows):
        log.add(Trial(str(i), config, *status or ["finished"], reports=[Report.of(metrics)]))
    return log.ranking()


@pytest.mark.parametrize("status", ["running", "stopped", "interrupted", "failed", "infeasible"])
def test_only_a_whole_feasible_trial_wins(status):
    rows = [({"x": 0}, {"loss": 0}, status), ({"x": 1}, {"loss": 1})]
    assert ranking(rows).winner() == 1
    assert ranking(rows[:1]).winner() is None


@pytest.mark.parametrize(
    ("key", "cells", "roles", "winner"),
    [
        ("seed", [0, 1, 2], None, 2),
        ("data/fold", [0, 1, 2], None, 2),
        ("fold", ["fold0", "fold1", "fold2"], None, 2),
        ("__trial_index__", [0, 1, 2], None, 2),
        ("draw", [0, 1, 2], {"draw": "seed"}, 2),
        ("depth", [3, 3, 3], None, 2),
        ("min_samples_split", [2, 3, 4], None, 4),
        ("split", [0.7, 0.8, 0.9], None, 4),
    ],
)
def test_repeats_are_judged_by_their_mean(key, cells, roles, winner):
    losses = {0.2: [0.30, 0.31, 0.29], 0.8: [0.7, 0.1, 0.7]}
    rows = [
        ({"x": x, key: cell}, {"loss": loss})
        for x in losses
        for cell, loss in zip(cells, losses[x], strict=True)
    ]
    assert ranking(rows, roles=roles).winner() == winner


def test_repeats_may_have_their_own_names_and_folders():
    losses = [(0.2, 0.3), (0.2, 0.4), (0.8, 0.7), (0.8, 0.1)]
    rows = [
        ({"x": x, "seed": i % 2, "run_name": f"r{i}", "output_dir": f"out/{i}"}, {"loss": loss})
        for i, (x, loss) in enumerate(losses)
    ]
    assert ranking(rows).winner() == 0


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 4), min_size=1), st.integers(0, 2))
def test_the_winner_is_the_best_and_is_on_the_front(cells, objective):
    rows = [({"x": x}, {"a": a / 10, "b": b / 10, "c": c / 10}) for x, a, b, c in cells]
    ranked = ranking(rows, Goal.of(["a", "b", "c"], ["min", "max", "min"]))
    winner = ranked.winner(objective)
    assert ranked.groups[winner] in ranked.groups[ranked.front()]
    assert ranked.means[winner, objective] == np.min(ranked.means[:, objective])


def test_a_configuration_that_lacks_folds_cannot_win():
    folds = {0.1: [0.1], 0.2: [0.1, 0.5, 0.5], 0.3: [0.2, 0.4, 0.4]}
    rows = [({"x": x, "fold": k}, {"loss": y}) for x in folds for k, y in enumerate(folds[x])]
    assert ranking(rows).winner() == 4


def tune_folder(path, rows):
    for number, (config, metrics, _) in enumerate(rows):
        (folder := path / f"trial_{number:02}").mkdir(parents=True)
        result = {"config": config, "trial_id": str(number), "timestamp": 1615809600 + number}
        (folder / "result.json").write_text(json.dumps(result | metrics))
    names = {"finished": "TERMINATED", "failed": "ERROR", "running": "RUNNING"}
    entries = [
        json.dumps({"relative_logdir": f"trial_{number:02}", "status": names[status]})
        for number, (_, _, status) in enumerate(rows)
    ]
    (path / "experiment_state-1.json").write_text(json.dumps({"checkpoints": entries}))
    return path


def table(path, rows):
    return pd.DataFrame([config | metrics | {"status": status} for config, metrics, status in rows])


def csv_file(path, rows):
    table(path, rows).to_csv(path.with_suffix(".csv"), index=False)
    return path.with_suffix(".csv")


def mlflow_folder(path, rows):
    """The steps of a system metric count seconds, so the first trial has few of them."""
    (path / "1").mkdir(parents=True)
    (path / "1/meta.yaml").write_text("experiment_id: '1'\nname: weekly")
    for number, (config, metrics, status) in enumerate(rows):
        code = {"running": 1, "finished": 3, "failed": 4}[status]
        files = {"meta.yaml": f"status: {code}\nstart_time: {1615809600000 + number}"}
        files |= {f"params/{key}": str(value) for key, value in config.items()}
        files |= {f"metrics/{key}": f"0 {value} 0" for key, value in metrics.items()}
        files["metrics/system/cpu"] = f"0 50 {number and 40 + number}"
        for name, text in files.items():
            (file := path / "1" / f"run{number}" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
    return path


def mlflow_table(path, rows):
    """As `mlflow.search_runs` gives it: newest first, with parameters as text."""
    frame = table(path, rows).assign(start_time=pd.date_range("2021", periods=len(rows)))
    names = {"x": "params.x", "seed": "params.seed", "a": "metrics.a", "b": "metrics.b"}
    return frame.astype({"x": str, "seed": str}).rename(columns=names)[::-1]


def optuna_study(path, rows):
    study = optuna.create_study(directions=["minimize", "maximize"])
    ranges = {"x": FloatDistribution(0, 1), "seed": IntDistribution(0, 9)}
    for config, metrics, status in rows:
        state = TrialState.COMPLETE if status == "finished" else TrialState.PRUNED
        values = [*metrics.values()]
        study.add_trial(
            create_trial(params=config, distributions=ranges, values=values, state=state)
        )
    return study


levels = st.sampled_from([0.1, 0.2, 0.3, 0.7])
ends = st.sampled_from(["finished", "finished", "finished", "failed", "running"])


@settings(max_examples=12)
@given(st.lists(st.tuples(levels, st.integers(0, 9), levels, levels, ends), min_size=2, max_size=8))
@pytest.mark.filterwarnings("ignore:There is no experience")
def test_a_search_and_its_import_by_any_route_agree_on_the_winner(tmp_path_factory, cells):
    cells = [(0.9, 0, 0.3, 0.2, "finished"), *{cell[:2]: cell for cell in cells}.values()]
    rows = [({"x": x, "seed": seed}, {"a": a, "b": b}, status) for x, seed, a, b, status in cells]
    folder, task = tmp_path_factory.mktemp("job"), Task("net", "weekly")
    space = {"x": tune.uniform(0, 1), "seed": tune.randint(0, 10)}
    goal, points = {"metric": ["a", "b"], "mode": ["min", "max"]}, [row[0] for row in rows]
    stores = [Experience(folder / "recorded")]
    searcher = WarmStartSearch(
        space, **goal, points_to_evaluate=points, task=task, experience=stores[0]
    )
    assert [searcher.suggest(str(number)) for number in range(len(rows))] == points
    for number, (_, metrics, status) in enumerate(rows):
        searcher.on_trial_result(str(number), metrics)
        if status != "running":
            searcher.on_trial_complete(str(number), metrics, error=status == "failed")
    best = searcher.best()
    for route in (tune_folder, table, csv_file, optuna_study, mlflow_folder, mlflow_table):
        stores.append(Experience(folder / "stores" / route.__name__))
        stores[-1].add(route(folder / route.__name__, rows), task=task, **goal)
    for store in stores:
        [listed] = store.to_dataframe().to_dict("records")
        assert (listed["best_config"], listed["best"]) == (
            best.config,
            pytest.approx(best.observed),
        )
    assert stores[0].suggest(task, space, 1, metric="a") == [best.config]
