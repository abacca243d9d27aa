"""`tune.grid_search` in a space, with no Tuner."""

import math
import pickle

import pytest
from ray import tune
from ray.tune.search import Repeater

from ray_warmstart import SMACSearch
from tests.conformance.conftest import once
from tests.support.driving import bowl, bowl_space, distinct, drive

OFFSETS = {"easy": -64, "usual": 0, "hard": 64}


def gridded():
    return bowl_space() | {"data": {"name": tune.grid_search([*OFFSETS])}}


def whole(config):
    """In whole numbers, so that means are exact."""
    return round(bowl(config) * 64)


def shifted(config):
    return whole(config) + OFFSETS[config["data"]["name"]]


def line(**options):
    space = {"x": tune.uniform(0, 1), "seed": tune.grid_search(range(options.pop("cells", 2)))}
    return SMACSearch(space, **{"metric": "loss", "mode": "min", "seed": 0} | options)


def test_each_configuration_runs_in_every_cell_and_counts_by_its_mean(make):
    configs = drive(searcher := make(gridded()), shifted, 27)
    assert [config.pop("data")["name"] for config in configs] == [*OFFSETS] * 9
    plain = drive(make(bowl_space()), whole, 9)
    assert configs[::3] == configs[1::3] == configs[2::3] == plain
    assert searcher.progress()["loss"].tolist() == [*map(whole, plain)]
    assert searcher.best().config == min(plain, key=whole)


@once
def test_a_restore_in_the_middle_of_a_configuration_goes_on_exactly(make):
    drive(searcher := make(gridded()), shifted, 3)
    running = searcher.suggest("running")
    futures = []
    for copy in (pickle.loads(pickle.dumps(searcher)), searcher):
        configs = drive(copy, shifted, 5, first=4)
        copy.on_trial_complete("running", {"loss": shifted(running)})
        futures.append((configs, copy.progress()["loss"].tolist()))
    assert futures[0] == futures[1]
    assert len(futures[0][1]) == 3


def test_grids_are_crossed_and_a_finite_space_is_used_up():
    space = {"a": tune.choice([1, 2]), "seed": tune.grid_search([0, 1]), "data": "fixed"}
    searcher = SMACSearch(space, "loss", "min")
    searcher.set_search_properties(None, None, {"data": tune.grid_search([{"n": 1}, {"n": 2}])})
    configs = drive(searcher, len, 20)
    assert len(configs) == 8
    assert distinct(configs)
    with pytest.raises(ValueError, match="fixes 'a'"):
        searcher.set_search_properties(None, None, {"a": tune.grid_search([1, 2])})


def test_a_configuration_that_fails_in_a_cell_or_lacks_one_cannot_win():
    searcher = line(points_to_evaluate=[{"x": x} for x in (0.1, 0.5, 0.2)])
    drive(searcher, lambda c: math.nan if c == {"x": 0.1, "seed": 1} else c["x"], 5)
    searcher.study.interrupt()
    assert searcher.study.log.statuses() == ["failed", "finished", "interrupted"]
    assert searcher.best().config == {"x": 0.5}


def test_a_cell_that_is_run_again_under_a_new_id_mends_its_configuration():
    searcher = line(points_to_evaluate=[{"x": 0.5}])
    config = searcher.suggest("failed")
    searcher.on_trial_complete("failed", error=True)
    drive(searcher, lambda _: 3, 1)
    searcher.on_trial_complete("again", {"loss": 1, "config": config})
    assert searcher.best().observed == 2


def test_cells_that_a_snapshot_lacks_are_started_again_and_those_it_adds_are_not():
    study = line(cells=3).study
    first, lost = study.ask("first"), study.ask("lost")
    study.forget([study.find("lost", {})])
    study.recover("unknown", first | {"seed": 2})
    assert study.ask("next") == lost
    assert study.ask("new")["x"] != first["x"]


def test_every_objective_and_limit_goes_by_its_mean():
    goal = {"metric": ["loss", "size"], "mode": ["min", "min"], "outcome_constraints": ["ms <= 8"]}
    searcher = line(**goal, points_to_evaluate=[{"x": x} for x in (0.25, 0.5, 1)])
    for trial in "abcdef":
        x, seed = searcher.suggest(trial).values()
        searcher.on_trial_complete(trial, {"loss": x + seed, "size": -x, "ms": 32 * x * seed})
    assert searcher.pareto_front()[["loss", "ms"]].to_numpy().tolist() == [[0.75, 4], [1, 8]]


@pytest.mark.parametrize("offset", [-100, 100])
def test_with_the_scheduler_a_loser_skips_cells_and_is_valued_without_their_offsets(offset):
    searcher = line(cells=6, points_to_evaluate=[{"x": x} for x in (0, 0.01, 0.02, 1, 0.03)])
    searcher.study.trainings.scheduled = 0  # as HyperUCBScheduler marks the log
    configs = drive(searcher, lambda c: c["x"] + offset * (c["seed"] == 0), 30)
    assert sum(config["x"] == 1 for config in configs) < 6
    loser = [*searcher.study.log][3]
    assert loser.status == "stopped"
    assert searcher.study.log.objective.value(loser) == pytest.approx(1 + offset / 6)


def test_a_deadline_leaves_time_for_every_cell():
    def longest(cells):
        space = {"epochs": tune.lograndint(1, 1000), "seed": tune.grid_search(range(cells))}
        searcher, used = SMACSearch(space, "loss", "min", seed=0, time_budget_s=1200), 0
        for trial in map(str, range(200)):
            epochs = searcher.suggest(trial)["epochs"]
            if (used := used + epochs) > 1200:
                return searcher.best().config["epochs"], searcher.study.clock.now()
            searcher.on_trial_complete(trial, {"loss": 1 / epochs, "time_total_s": epochs})

    epochs, elapsed = longest(6)
    assert 30 < epochs <= 200
    assert elapsed > 900


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (tune.grid_search([]), "no values"),
        (tune.grid_search([{"lr": tune.uniform(0, 1)}]), "use `choice`"),
        (tune.choice([{"fold": tune.grid_search([1, 2])}]), "in a list or a choice"),
    ],
)
def test_a_grid_that_cannot_be_crossed_is_refused(node, message):
    with pytest.raises(ValueError, match=message):
        SMACSearch({"model": node})


def test_a_repeater_cannot_wrap_a_grid():
    with pytest.raises(ValueError, match=r"grid_search\(range\(3\)\)"):
        Repeater(line(), 3).suggest("first")
