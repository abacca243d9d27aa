"""From the user's own runs to a new task."""

import io
import math

import ConfigSpace as cs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ray import tune
from ray.tune.search.optuna import OptunaSearch
from sklearn.datasets import make_classification

from ray_warmstart import Experience, SMACSearch, Task, WarmStartSearch, search_space
from tests.support.driving import distinct, drive
from tests.support.histories import add, history, net_loss, net_space
from tests.support.spaces import contains

NEW = Task("net", "new")


@pytest.fixture
def experience(tmp_path):
    return Experience(tmp_path)


def warm(experience, task=NEW, space=None):
    options = {"task": task, "experience": experience, "seed": 0}
    return WarmStartSearch(space or net_space(), "loss", "min", **options)


def test_runs_with_other_names_metrics_directions_and_failures_agree(experience):
    a, b, c, d = map(history, range(4))
    add(experience, a.add_prefix("model__"), "a", "model__loss")
    add(experience, b.assign(score=100 - 7 * b.pop("loss")), "b", "score", "max")
    add(experience, c.assign(loss=np.exp(c["loss"]).where(c["lr"] < 0.1)), "c")
    add(experience, d.drop(columns="dropout").assign(seed=range(40)), "d")
    assert net_loss(experience.suggest(NEW, net_space(), 1)[0]) < 0.15


def test_a_csv_file_gives_the_suggestions_of_a_clean_copy(tmp_path):
    options = {"layers": [(8,), (8, 8)], "depth": [None, 4], "bias": [True, False], "k": ["a", 0.5]}
    space = {name: tune.choice(values) for name, values in options.items()}
    rows = pd.MultiIndex.from_product([[0, 1]] * 4)
    clean = pd.DataFrame(
        [[v[i] for v, i in zip(options.values(), row, strict=True)] for row in rows],
        columns=[*options],
        dtype=object,
    ).assign(loss=[abs(np.subtract(row, (1, 0, 1, 1))) @ [1, 2, 3, 4] for row in rows])
    found = []
    for name, frame in {"a": clean, "b": pd.read_csv(io.StringIO(clean.to_csv()))}.items():
        add(experience := Experience(tmp_path / name), frame)
        found.append(experience.suggest(NEW, space, 3))
    assert found[0] == found[1]
    assert found[0][0] == {"layers": (8, 8), "depth": None, "bias": False, "k": 0.5}


def test_the_weekly_retrain_starts_from_the_latest_winner(experience):
    for seed in range(8):
        add(experience, history(seed, best_lr=0.3), f"other {seed}")
    add(experience, history(8, best_lr=0.01), "weekly")
    add(experience, latest := history(9), "weekly")
    first, *rest = drive(warm(experience, Task("net", "weekly")), net_loss, 5)
    assert first == latest.drop(columns="loss").loc[latest["loss"].idxmin()].to_dict()
    assert min(map(net_loss, rest)) < 0.15


def test_a_table_that_has_grown_is_the_same_task_without_a_name(experience):
    X, y = make_classification(1200, 8, flip_y=0.1, random_state=0)
    old, grown, other = (
        Task.from_data(*data, model="svm") for data in [(X[:1000], y[:1000]), (X, y), (X[:, 1:], y)]
    )
    frame = pd.DataFrame({"C": [0.02, 1, 50], "gamma": [5, 0.1, 0.01], "loss": [0, 1, 1]})
    experience.add(frame, task=old, metric="loss", mode="min")
    assert experience.suggest(grown, search_space("svm"), 1) == [{"C": 0.02, "gamma": 5}]
    assert experience.suggest(other, search_space("svm"), 1)[0]["gamma"] < 1


def test_similar_tables_count_for_more(experience):
    def task(rows, noise, seed):
        X, y = make_classification(rows, 9 + seed, flip_y=noise, random_state=seed)
        return Task.from_data(X, y, model="net", name=f"{rows}/{seed}")

    for seed in range(2):
        for rows, noise, rate in [(100, 0.7, 1e-4), (900, 0.0, 0.1)]:
            frame = history(seed, best_lr=rate)
            experience.add(frame, task=task(rows, noise, seed), metric="loss", mode="min")
    assert experience.suggest(task(110, 0.7, 2), net_space(), 1)[0]["lr"] < 1e-3
    assert experience.suggest(task(950, 0.0, 2), net_space(), 1)[0]["lr"] > 1e-2


def test_own_runs_outweigh_the_built_in_ones_that_they_contradict(experience):
    for seed in range(30):
        C, gamma = 10 ** np.random.default_rng(seed).uniform([-2, -4], [3, 1], (20, 2)).T
        frame = pd.DataFrame({"clf__C": C, "clf__gamma": gamma, "loss": 10 - np.log(gamma)})
        experience.add(frame, task=Task("svm", str(seed)), metric="loss", mode="min")
    assert max(c["gamma"] for c in experience.suggest(Task("svm"), search_space("svm"), 2)) > 2
    builtin = Experience.builtin().suggest(Task("svm"), search_space("svm"), 2)
    assert max(config["gamma"] for config in builtin) < 1


def test_misleading_history_is_overruled(experience):
    for seed in range(5):
        add(experience, history(seed), str(seed), mode="max")
    losses = [*map(net_loss, drive(warm(experience), net_loss, 30))]
    assert min(losses) < 0.1
    assert np.median(losses[5:15]) < min(losses[:5])  # it stopped listening after five trials


def test_good_history_keeps_its_say_while_trials_run_in_parallel(experience):
    for seed in range(5):
        add(experience, history(seed), str(seed))
    searcher = WarmStartSearch(net_space(), "loss", "min", task=NEW, experience=experience, seed=1)
    losses = [net_loss(searcher.suggest(str(trial))) for trial in range(8)]
    for trial in range(7):  # the first new trial checks the experience, and is slow
        searcher.on_trial_complete(str(trial), {"loss": losses[trial]})
        losses.append(net_loss(searcher.suggest(f"after {trial}")))
    assert losses.pop(8) > max(losses[:5])
    assert np.median(losses[-3:]) < 0.3


def test_branches_transfer_between_flat_nested_and_conditional_spaces(experience):
    rng = np.random.default_rng(0)
    kinds, sizes = rng.choice(["tree", "line", "gone"], 45), rng.uniform(1, 9, 45)
    losses = np.select([kinds == "tree", kinds == "line"], [abs(sizes - 7), 5], -1)
    frame = pd.DataFrame({"kind": kinds, "depth": np.where(kinds == "tree", sizes, np.nan)})
    add(experience, frame.assign(loss=losses))
    options = [{"kind": "line"}, {"kind": "tree", "depth": tune.uniform(1, 9)}]
    flat = cs.ConfigurationSpace({"kind": ["line", "tree"], "depth": (1.0, 9.0)})
    flat.add(cs.EqualsCondition(flat["depth"], flat["kind"], "tree"))
    expected = {"kind": "tree", "depth": pytest.approx(7, abs=0.7)}
    assert experience.suggest(NEW, {"model": tune.choice(options)}, 1) == [{"model": expected}]
    assert experience.suggest(NEW, flat, 1) == [expected]


@pytest.mark.parametrize("optimiser", ["adam", tune.choice(["adam", "adamw"])])
def test_the_winner_comes_from_the_options_that_remain(experience, optimiser):
    rates = np.linspace(0.1, 0.9, 5)
    frame = pd.DataFrame({"opt": ["sgd"] * 5 + ["adam"] * 5, "lr": [*rates, *rates]})
    add(experience, frame.assign(loss=[*-rates, *rates]), "new")
    space = {"opt": optimiser, "lr": tune.uniform(0, 1)}
    assert experience.suggest(NEW, space, 1) == [{"opt": "adam", "lr": 0.1}]


def test_the_items_of_a_list_transfer(experience):
    sizes = np.random.default_rng(0).integers(1, 50, (40, 2))
    add(experience, pd.DataFrame({"layers": sizes.tolist(), "loss": sizes @ [1, -1]}))
    [config] = experience.suggest(NEW, {"layers": [tune.randint(1, 50), tune.randint(1, 50)]}, 1)
    assert config["layers"][0] < 15 < 35 < config["layers"][1]


cells = st.sampled_from([0, -1, 1e-3, 0.5, 1e300, math.nan, math.inf, None, "relu", "", (1, 2)])


@settings(max_examples=25)
@given(st.lists(st.tuples(cells, cells, cells, cells), max_size=6))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_history_gives_distinct_suggestions_inside_the_space(tmp_path_factory, rows):
    experience = Experience(tmp_path_factory.mktemp("runs"))
    add(experience, pd.DataFrame([*rows, (1, 1, "elu", 1)], columns=history().columns), "new")
    configs = experience.suggest(NEW, net_space(), 3)
    assert len(configs) == 3
    assert distinct(configs)
    assert all(contains(net_space(), config) for config in configs)


def test_suggestions_are_what_a_search_would_start_at_once(experience):
    add(experience, history())
    searcher = warm(experience)
    assert experience.suggest(NEW, net_space(), 4) == [searcher.suggest(name) for name in "abcd"]
    assert len(experience.suggest(NEW, {"activation": net_space()["activation"]}, 9)) == 3
    with pytest.raises(ValueError, match="n must be"):
        experience.suggest(NEW, net_space(), -1)


def test_an_unknown_model_is_told_the_users_own_too(experience):
    add(experience, history())
    with pytest.warns(UserWarning, match="'nett'.*lightgbm.*sac, net") as caught:
        drive(warm(experience, Task("nett")), net_loss, 2)
    assert len(caught) == 1


def test_an_explanation_names_runs_origins_and_misfits(experience):
    add(experience, history().rename(columns={"lr": "optim/lr"}), "new")
    add(experience, history(1).assign(seed=range(40)), "<b>old</b>\x1b[2J")
    space = net_space() | {"dropout": tune.uniform(0.5, 1), "width": tune.randint(1, 9)}
    explanation = experience.explain(NEW, space, 3)
    assert explanation.neighbours["task"][0] == "new"
    assert explanation.neighbours["weight"].tolist() == pytest.approx([0.9, 0.1])
    assert explanation.suggestions["config"].tolist() == experience.suggest(NEW, space, 3)
    assert explanation.suggestions["origin"][0] == "the best trial of new, fitted to the space"
    assert dict(explanation.adjustments[["parameter", "action"]].to_numpy()) == {
        "lr": "renamed",
        "seed": "dropped",
        "dropout": "clipped",
        "width": "filled in",
    }
    text, html = str(explanation), explanation._repr_html_()
    assert all(word in text and word in html for word in ("90.0%", "clipped", "optim/lr"))
    assert "\x1b" not in text
    assert "<b>" not in html


def test_built_in_runs_are_explained_too():
    task = Task.from_data(*make_classification(random_state=0), model="svm")
    explanation = Experience.builtin().explain(task, {"clf__C": tune.loguniform(1, 2)})
    assert explanation.neighbours["weight"].sum() == pytest.approx(1)
    assert explanation.neighbours["why"][0].startswith("a similar table: classification")
    changes = dict(explanation.adjustments[["parameter", "action"]].to_numpy())
    assert changes == {"clf__C": "clipped", "gamma": "dropped"}


def test_an_empty_store_says_so(experience):
    with pytest.warns(UserWarning, match="no experience"):
        assert "in use: none" in str(experience.explain(NEW, net_space()))


@pytest.mark.parametrize(
    ("given", "meant"), [("XGBoost", "xgboost"), ("XGBClassifier", "xgboost"), ("Net ", "net")]
)
def test_a_misspelt_model_is_told_its_name(experience, given, meant):
    add(experience, history())
    with pytest.warns(UserWarning, match=f"Did you mean '{meant}'"):
        warm(experience, Task(given))


def test_common_short_names_transfer_for_any_model(experience):
    add(experience, frame := history(), "new")
    [config] = experience.suggest(NEW, {"learning_rate": net_space()["lr"]}, 1)
    assert config == {"learning_rate": frame["lr"][frame["loss"].idxmin()]}


def test_the_opposite_direction_on_one_task_is_named(experience):
    add(experience, history(), "new", mode="max")
    with pytest.warns(UserWarning, match="had the opposite"):
        warm(experience).suggest("first")


def test_suggestions_seed_optuna_whatever_else_the_space_holds(experience):
    add(experience, history(), "new")
    space = {"model": net_space(), "epochs": 3}
    whole = experience.suggest(NEW, space | {"log": tune.sample_from(id)}, 2)
    assert [config.keys() for config in whole] == [space.keys()] * 2
    points = experience.suggest(NEW, space, 2, searched_only=True)
    optuna = OptunaSearch(points_to_evaluate=points)
    optuna.set_search_properties("loss", "min", space)
    assert [optuna.suggest(name)["model"] for name in "ab"] == [c["model"] for c in whole]


def test_suggestions_take_a_seed_as_searchers_do(experience):
    add(experience, history())
    assert len(experience.suggest(NEW, net_space(), 2, seed=None)) == 2
    with pytest.raises(ValueError, match="seed must be"):
        experience.suggest(NEW, net_space(), 2, seed=-1)


def test_results_under_other_constant_text_are_not_continued():
    earlier = pd.DataFrame({"config/depth": [1, 2], "config/solver": "adam", "loss": [1, 2]})

    def continued(solver):
        space = {"depth": tune.randint(1, 4), "solver": solver}
        return SMACSearch(space, "loss", "min", continue_from=earlier).progress()

    assert len(continued("adam")) == len(continued("Adam")) == 2
    with pytest.warns(UserWarning, match="differ from this search space in solver"):
        assert continued("sgd").empty


def test_options_that_cannot_work_fail_in_the_constructor():
    with pytest.raises(ValueError, match="No trial reported 'acc'"):
        SMACSearch(net_space(), "acc", "max", continue_from=history())
    with pytest.raises(ValueError, match="tasks made from tables"):
        WarmStartSearch(task=Task("svm"), strategy="nearest")
    with pytest.raises(ValueError, match="kind must be"):
        Task("net", "name", "clasification")


def test_an_alias_does_not_blur_a_plain_match(experience):
    frame = history().rename(columns={"lr": "optim/lr"}).assign(**{"sched/learning_rate": 0.5})
    add(experience, frame, "new")
    [config] = experience.suggest(NEW, {"lr": net_space()["lr"]}, 1)
    assert config == {"lr": frame["optim/lr"][frame["loss"].idxmin()]}
