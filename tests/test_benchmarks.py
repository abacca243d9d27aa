"""The benchmarks' loop, tables, peers and results do what docs/benchmarks.md says of them."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from ray import tune

from benchmarks import methods, results, runner
from benchmarks.networks.problem import Sweep
from benchmarks.peers import NoScheduler, OneEpoch, Optuna, RandomSearch
from benchmarks.problems import formulas, networks, trainings
from benchmarks.problems.problem import Job, Problem
from benchmarks.problems.table import Table, space_of
from benchmarks.runner import Part, Suite, search
from benchmarks.simulator import Replay
from ray_warmstart import Task
from ray_warmstart.transfer import network_model

STEPS = 10
CONFIGS = pd.DataFrame({"x": np.linspace(0, 1, 41)})
CURVES = (CONFIGS[["x"]].to_numpy() - 0.307) ** 2 + 1 / np.arange(1, STEPS + 1)
TABLE = Table(space_of(CONFIGS), CONFIGS, CURVES)
PROBLEM = TABLE.problem("bowl", trials=6)


def losses(training):
    return [result["loss"] for _, result in training]


def test_workers_share_a_deadline_and_each_start_takes_time():
    options = {"workers": 3, "startup": 2, "deadline": 25}
    training = [(5, {"loss": 1.0})] * 2
    job = Replay(lambda _: training, NoScheduler(), RandomSearch(TABLE.space, 0), **options).run()
    assert [time for time, _ in job.reports] == sorted([7, 12, 19, 24] * 3)
    assert (len(job.trials), len(job.ends), job.busy) == (9, 6, 72)
    assert job.reports[-1][1]["time_total_s"] == 10


@pytest.mark.parametrize(("trials", "distinct"), [(10, 3), (11, 1)])
def test_a_row_is_used_again_only_by_a_search_of_over_a_quarter_of_them(trials, distinct):
    train = TABLE.trainer(trials, math.inf)
    ends = [losses(train({"x": 0.51}))[-1] for _ in range(3)]
    assert ends[0] == CURVES[20, -1]
    assert len({*ends}) == distinct
    assert [losses(train({"x": 0.51}))[-1] for _ in range(8)][-1] == ends[0]


@pytest.mark.parametrize(("stretches", "steps"), [(True, [1, 3, 5, 7, 9]), (False, range(5))])
def test_a_training_has_the_length_that_it_asks_for(stretches, steps):
    table = replace(TABLE, length=lambda config: config["n"], stretches=stretches)
    assert losses(table.trainer(1, 1)({"x": 0, "n": 5})) == CURVES[0, steps].tolist()


def test_two_runs_of_a_configuration_are_not_read_as_one_curve():
    steps = pd.DataFrame({"config": 0, "x": 1, "step": [1, 2, 1, 2], "loss": [4, 3, 5, 2]})
    assert Table.of_steps({}, steps[:2]).finals.tolist() == [3]
    with pytest.raises(ValueError, match="joins several runs"):
        Table.of_steps({}, steps)


def test_regret_is_that_of_the_feasible_leader_on_unseen_rows():
    problem = Problem("", {}, None, lambda: (2, 6), bounds={"size": 1})
    trials = [(1, 0, 2), (5, 6, 1), (4, 3, 1), (4.5, 2, 1), (3, 4, 0)]
    reported = [dict(zip(("loss", "unseen", "size"), trial, strict=True)) for trial in trials]
    assert problem.regrets(reported).tolist() == [2, 1, 0.25, 0.25, 0.5]


@pytest.mark.parametrize("method", ["asha", "median", "tpe-median", "one-epoch", "scheduler"])
def test_a_method_that_stops_trials_tries_more_in_the_same_time(method):
    plain, found = (search(PROBLEM, Job(4, trainings=6), m, seed=0) for m in ("random", method))
    assert found["trials"] > plain["trials"] >= plain["finished"] == 24
    assert found["regrets"][-1] < 0.1 < found["regrets"][0]


def test_the_one_epoch_baseline_finishes_only_the_best_starters():
    train, searcher = TABLE.trainer(9, math.inf), RandomSearch(TABLE.space, 0)
    trials = Replay(train, OneEpoch(2), searcher, workers=2, samples=9).run().trials
    trials.sort(key=lambda trial: losses(trial.training)[0])
    assert [trial.steps for trial in trials] == [STEPS] * 2 + [1] * 7


def test_optuna_draws_only_from_the_branch_that_it_chose():
    branches = [{"kind": "a", "n": tune.randint(1, 3)}, {"kind": "b", "m": tune.choice([8, 16])}]
    searcher = Optuna({"model": tune.choice(branches)}, 0, "Random")
    drawn = {(*searcher.suggest(str(trial))["model"].values(),) for trial in range(40)}
    assert drawn == {("a", 1), ("a", 2), ("b", 8), ("b", 16)}


@dataclass(frozen=True)
class Settings:
    rate: float = 1
    depth: int = 2


def test_a_setting_is_changed_in_old_and_new_instances_for_one_search(monkeypatch):
    monkeypatch.setattr(methods, "_dataclass", {"Settings": Settings}.get)
    constant = Settings()
    with methods.plugins("random:Settings.rate=inf", PROBLEM, Job(), 0):
        assert constant == Settings(rate=3) == Settings(math.inf)
        assert constant.rate == math.inf
    assert constant.rate == Settings().rate == 1
    with pytest.raises(ValueError, match="no field typo"):
        search(PROBLEM, Job(), "random:Settings.typo=1", 0)


def test_a_suite_resumes_and_keeps_each_version_of_ours_apart(tmp_path, monkeypatch):
    def run(label, *written):
        suite = Suite("toy", {"bowls": lambda *_: [PROBLEM]}, [Part("2w", written, 1, seeds=2)])
        return runner.run(suite, tmp_path, tmp_path, label=label)

    searched = []
    monkeypatch.setattr(runner, "search", lambda *a: searched.append(a[1:3]) or search(*a))
    first = run("old", "cold", "tpe", "random/2")
    assert {*searched} == {(Job(2), "cold"), (Job(2), "tpe"), (Job(1), "random")}
    searched.clear()
    second = run("new", "cold", "cold@old", "tpe")
    assert searched == [(Job(2), "cold")] * 2
    before, after = (partial(results.Searches(rows).regret, "2w") for rows in (first, second))
    assert after("cold@old").tolist() == pytest.approx(before("cold").tolist(), rel=0.01)
    assert before("random/2").equals(before("tpe"))  # TPE's first ten are the same draws
    results.compact(path := tmp_path / "toy.csv.gz")
    assert {row["version"] for row in results.rows(path)} == {"new", "peer"}


def test_an_interval_counts_tasks_and_not_their_seeds():
    def gaps(seeds):
        index = pd.MultiIndex.from_product([["s"], range(10), range(seeds)])
        return pd.Series(np.arange(10.0).repeat(seeds), index).rename_axis(
            ["source", "task", "seed"]
        )

    assert results.interval(gaps(1)) == results.interval(gaps(9))
    assert results.interval(gaps(1)).startswith("+4.500 (+2.")


@pytest.mark.parametrize("name", ["ackley", "levy", "rosenbrock", "rastrigin"])
def test_each_test_function_has_the_minimum_that_regret_assumes(name):
    function = getattr(formulas, name)
    assert function(np.zeros(7)) == pytest.approx(0, abs=1e-12)
    assert all(function(x) > 0 for x in np.random.default_rng(0).normal(size=(50, 7)))


def test_a_family_in_the_experience_is_never_evaluated(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/index.csv").write_text("name,family\none,wdbc\nAustralian,wdbc\n")
    with pytest.raises(ValueError, match="knows the families of: one"):
        trainings.held_out(tmp_path, "tables")


def test_a_sweep_starts_from_a_prior_that_was_fitted_without_its_group():
    configs = pd.DataFrame({"learning_rate": np.logspace(-6, 0, 25)})
    finals = np.minimum((np.log10(configs["learning_rate"].to_numpy()) + 3) ** 2, 4)
    groups = {"searched": "ours", "sibling": "ours", "stranger": "other"}
    sweeps = tuple(Sweep(Task("ppo", name), g, g, configs, finals) for name, g in groups.items())
    problem = networks.problem(sweeps[0], sweeps)
    with problem.starts["warm"]():
        assert [*network_model.shipped_prior("ppo").sources] == ["other"]
    assert search(problem, Job(trials=6), "ours", seed=0)["regrets"][-1] == 0
