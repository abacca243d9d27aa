"""A search's own trials all come back, and nothing private reaches the store on the way."""

import gzip
import json
import math
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from ray import cloudpickle, tune
from ray.tune.utils.util import SafeFallbackEncoder
from sklearn.compose import ColumnTransformer
from sklearn.svm import SVC

from ray_warmstart import Experience, SMACSearch, Task, WarmStartSearch
from ray_warmstart.space.columns import label

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.filterwarnings("ignore:.*no experience"),
]

TASK = Task("net", "weekly")


class Activation:
    def __init__(self, slope):
        self.slope = slope


@dataclass
class Layer:
    width: int


def scaled(factor):
    return lambda x: factor * x


def content(value):
    """Equal for equal configurations. A list and a tuple of the same items are one option."""
    if isinstance(value, dict):
        return {key: content(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(content, value)]
    return type(value), cloudpickle.dumps(value)


def record(folder, space, winner=0, count=6, **options):
    """The configurations of a search in which one trial wins, whatever it tried."""
    options |= {"task": TASK, "experience": Experience(folder), "seed": 0}
    searcher, configs = WarmStartSearch(space, "loss", "min", **options), []
    while len(configs) < count:
        if (config := searcher.suggest(str(len(configs)))) == searcher.FINISHED:
            break
        configs.append(config)
    losses = [(trial - winner) % len(configs) for trial in range(len(configs))]
    contents = [*map(content, configs)]  # equal options are repeats, so they score alike
    losses = [min(compress(losses, [x == own for x in contents])) for own in contents]
    for trial, loss in enumerate(losses):
        searcher.on_trial_complete(str(trial), {"loss": loss})
    return configs, configs[losses.index(0)]


def check_round_trip(folder, space, winner):
    configs, best = record(folder, space, winner)
    experience = Experience(folder)
    assert content(experience.suggest(TASK, space, 1)) == content([best])
    [run] = experience.runs()
    continued = SMACSearch(space, "loss", "min", seed=0, continue_from=run)
    assert len(continued.progress()) == len(configs)
    return configs


def stored_text(folder):
    return "".join(gzip.decompress(f.read_bytes()).decode() for f in folder.rglob("*.gz"))


few = st.integers(1, 3)
constants = st.one_of(
    st.sampled_from([None, True, False, 0, 1, 1.0, 0.5, math.inf, "", "a", "A", "None", "a b"]),
    st.sampled_from([math.tanh, np.tanh, Activation, SVC(), SVC(C=2), {1, 2}, {1, 3}, b"x"]),
    few.map(Activation),
    few.map(Layer),
    few.map(scaled),
    few.map(lambda n: partial(max, n)),
    few.map(lambda n: Path("data", str(n))),
    few.map(lambda n: np.arange(3000) == 1500 + n),
    few.map(lambda n: [0] * 40 + [n]),
)
domains = st.one_of(
    few.map(lambda n: tune.randint(0, 1 + n)),
    few.map(lambda n: tune.quniform(0, n, 0.5)),
    few.map(lambda n: tune.uniform(n, 5)),
)
keys = st.sampled_from(["a", "b", "class_weight", "api_key"])
trees = st.recursive(
    constants | domains,
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.tuples(inner, inner),
        st.dictionaries(keys, inner, max_size=2),
        st.lists(inner, min_size=1, max_size=3).map(tune.choice),
    ),
    max_leaves=6,
)
choices = st.lists(trees, min_size=2, max_size=4).map(tune.choice)


@settings(max_examples=int(os.environ.get("EXAMPLES", 40)))
@given(st.fixed_dictionaries({"p": choices}, optional={"q": trees}), st.integers(0, 5))
def test_any_spaces_history_comes_back(tmp_path_factory, space, winner):
    check_round_trip(tmp_path_factory.mktemp("runs"), space, winner)


REPORTED = {
    "None or a dict": [None, {"warmup": tune.randint(1, 1000)}],
    "one dict in another": [{"a": 1}, {"a": 1, "b": 2}, {}],
    "shared text": [{"a": "x"}, {"a": "x", "b": 2}],
    "shared words": [["age", "sex"], ["age", "zip"], ["age"]],
    "lengths": [[tune.randint(8, 64)] * n for n in (1, 2, 3)],
    "choice in a choice": [tune.choice([0.0]), tune.quniform(0.1, 0.4, 0.1)],
    "objects": [Activation(0.01), Activation(0.1)],
    "types": [1, 1.0, True, 2],
    "text like numbers": ["1", 1, "None", None],
    "count or share": [tune.randint(1, 3), tune.quniform(0.5, 1, 0.5)],
    "long searched list": [None, [tune.uniform(0, 1)] * 40],
    "credentials": [{"name": n, "api_key": f"key-{n}"} for n in "ab"],
    "only credentials": [{"api_key": f"key-{n}"} for n in "ab"],
}


@pytest.mark.parametrize("options", REPORTED.values(), ids=REPORTED)
def test_each_option_can_win(tmp_path, options):
    space, shown = {"p": tune.choice(options)}, set()
    for winner in range(4):
        configs = check_round_trip(tmp_path / str(winner), space, winner)
        shown.add(repr(Experience(tmp_path / str(winner)).to_dataframe()["best_config"].item()))
    assert len(shown) == min(4, len(configs))


def test_best_config_shows_what_is_not_private(tmp_path):
    space = {
        "layers": tune.choice([[tune.randint(8, 64)] * n for n in (1, 2)]),
        "head": tune.choice([{"name": "svm", "kernel": "poly"}, {"name": "knn", "kernel": "ball"}]),
        "model": tune.choice(["google/flan-t5-base", "resnet50"]),
        "max_features": tune.choice(["sqrt", "log2"]),
        "train": {"epochs": 3},
    }
    _, best = record(tmp_path, space)
    assert Experience(tmp_path).to_dataframe()["best_config"].item() == {
        "layers": tuple(best["layers"]),
        "head/name": best["head"]["name"],
        "head/kernel": best["head"]["kernel"],
        "model": best["model"],
        "max_features": best["max_features"],
        "train/epochs": 3,
    }


@pytest.mark.parametrize(
    "options",
    [
        [Layer(1), Layer(2)],
        [partial(scaled, 1), partial(scaled, 2)],
        [Path("a/b"), Path("a/c")],
        [np.arange(3), np.arange(4)],
        [[0] * 50, [0] * 49 + [1]],
        [SVC(C=1), SVC(C=2)],
        [scaled, Activation],
        [["age", Layer(1)], ["age", Layer(2)]],
    ],
    ids=lambda options: type(options[0]).__name__,
)
def test_options_are_recognised_as_tune_prints_them(tmp_path, options):
    for trial, option in enumerate(options):
        (folder := tmp_path / "job" / str(trial)).mkdir(parents=True)
        result = {"config": {"p": option}, "loss": -trial}
        (folder / "result.json").write_text(json.dumps(result, cls=SafeFallbackEncoder))
    experience, space = Experience(tmp_path / "runs"), {"p": tune.choice(options)}
    experience.add(tmp_path / "job", task=TASK, metric="loss", mode="min")
    assert content(experience.suggest(TASK, space, 1)) == content([{"p": options[1]}])
    assert len(SMACSearch(space, "loss", "min", continue_from=tmp_path / "job").progress()) == 2


def test_an_option_with_only_shared_text_is_recognised_in_an_import(tmp_path):
    options = [{"a": "x", "b": 2}, {"a": "x"}]
    frame = pd.DataFrame({"p": options, "loss": [1, 0]})
    Experience(tmp_path).add(frame, task=TASK, metric="loss", mode="min")
    assert Experience(tmp_path).suggest(TASK, {"p": tune.choice(options)}, 1) == [{"p": options[1]}]


def test_a_changed_object_is_not_taken_as_known(tmp_path):
    record(tmp_path, {"p": tune.choice([Activation(1), Activation(2)])})
    [run] = Experience(tmp_path).runs()
    space = {"p": tune.choice([Activation(1), None])}
    with pytest.warns(UserWarning, match="1 of the 2"):
        assert len(SMACSearch(space, "loss", "min", continue_from=run).progress()) == 1


def test_options_that_an_earlier_release_stored_by_name_still_transfer(tmp_path):
    names = pd.DataFrame(
        {"f": ["scaled", "Activation"], "m": ["SVC()", "SVC(C=2)"], "loss": [1, 0]}
    )
    Experience(tmp_path).add(names.assign(m=["x", "y"]), task=TASK, metric="loss", mode="min")
    [file] = tmp_path.rglob("*.gz")
    text = stored_text(tmp_path).replace('["x","y"]', json.dumps([*names["m"]]))
    file.write_bytes(gzip.compress(text.encode()))
    best = {"f": Activation(1), "m": SVC(C=2)}
    space = {"f": tune.choice([scaled, best["f"]]), "m": tune.choice([SVC(), best["m"]])}
    assert Experience(tmp_path).suggest(TASK, space, 1) == [best]


def test_an_objects_digest_is_the_same_in_another_process():
    values = [{"a", "b", "c"}, partial(max, "ab"), scaled(2), SVC(C=2), Layer({"x": np.ones(2)})]
    program = (
        "import pickle, sys; from ray_warmstart.space.columns import label;"
        "print(label(pickle.load(sys.stdin.buffer)))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program],
        input=cloudpickle.dumps(values),
        cwd=Path(__file__).parents[2],
    )
    assert printed.decode().strip() == str(label(values))


def test_a_models_learnt_state_is_no_part_of_its_identity():
    nn = pytest.importorskip("torch.nn")
    assert label(nn.Linear(2, 3)) == label(nn.Linear(2, 3)) != label(nn.Linear(2, 4))
    assert label(nn.LeakyReLU(0.1)) != label(nn.LeakyReLU(0.01))
    assert label(SVC().fit([[0], [1]], [0, 1])) == label(SVC())


PLACES = [
    lambda a, b: {"class_weight": {a: 5, b: 1}},
    lambda a, b: {"model": {"monotone_constraints": {a: 1}, "y": tune.uniform(0, 1)}},
    lambda a, b: {"anything": {a: 1, "deeper": {b: True}}},
    lambda a, b: {"clf__class_weight": {a: tune.uniform(1, 9), b: 1}},
    lambda a, b: {"class_weight": tune.choice([None, "balanced", {a: 2}, {a: 5, b: 2}])},
    lambda a, b: {"features": {name: tune.choice([True, False]) for name in (a, b)}},
    lambda a, b: {"cols": tune.choice([[a, b], [a], (b, "relu")])},
    lambda a, b: {"target_col": tune.choice([a, b]), "note": a, "names": [a, b]},
    lambda a, b: {"llm": tune.choice([{"name": "x", "api_key": a}, {"name": "y", "api_key": b}])},
    lambda a, b: {"db": tune.choice([{"password": a}, {"password": b}])},
    lambda a, b: {"db": tune.choice([f"postgres://me:{a}@db/x", f"/home/{b}/x.csv"])},
    lambda a, b: {key: tune.choice([a, b]) for key in ("groupby", "sort_on", "outcome", "jwt")},
    lambda a, b: {"sample_weight_map": {a: tune.uniform(1, 9), b: 1}},
    lambda a, b: {"to": tune.choice([f"{a}@example.org", f"--data=C:\\{b}", f"sk-{a}12345678"])},
    lambda a, b: {"mix": {f"/home/{a}/x": tune.uniform(0, 1), f"s3://{b}": tune.uniform(0, 1)}},
    lambda a, b: {"db": tune.choice([f"Uid=sa;Pwd={a}", f"run --token {b}", f"$HOME/{a}"])},
    lambda a, b: {"llm": tune.choice([{"api_keys": [a], "k": 1}, {"auth": {"value": b}, "k": 2}])},
    lambda a, b: {"command": [f"--token={a}", tune.uniform(0, 1), f"/{b}"]},
    lambda a, b: {"step": tune.choice([ColumnTransformer([("n", "drop", [c])]) for c in (a, b)])},
    lambda a, b: {
        "file": tune.choice([Path(a), Path(b)]),
        "f": tune.choice([partial(max, a), max]),
    },
]
planted = st.from_regex(r"zq[a-z]{4}(_[a-z]{3}|[0-9]{2}|[A-Z]{3})?", fullmatch=True)


@pytest.mark.parametrize("place", PLACES)
@settings(max_examples=3)
@given(st.lists(planted, min_size=2, max_size=2, unique=True))
@example(["hiv_positive", "salary"])
def test_private_words_come_back_without_being_stored(tmp_path_factory, place, words):
    folder, space = tmp_path_factory.mktemp("runs"), place(*words) | {"x": tune.uniform(0, 1)}
    configs = check_round_trip(folder, space, 1)
    frame = pd.DataFrame(configs).assign(loss=range(len(configs)))
    Experience(folder).add(frame, task=Task("net", "imported"), metric="loss", mode="min")
    assert len(Experience(folder).runs()) == 2
    assert not [word for word in words if word in stored_text(folder)]


@pytest.mark.parametrize(
    "options",
    [
        [1.0, 0.3, "sqrt"],
        [1.0, 0.3],
        [2, 0.1],
        [1, 1.0],
        [1.0, 1],
        [2**62 + 1, 2**62],
        ["64,64", "128"],
        ["1", 1],
        ["cosine with warmup", "constant"],
        ["google/vit-base-patch16-224", "facebook/wav2vec2-base-960h"],
        ["unk", "eos"],
        ["ViT-L/14@336px", "ndcg@10"],
        [("q_proj", "v_proj"), ("q_proj",)],
    ],
    ids=repr,
)
@pytest.mark.parametrize("key", ["p", "pad_token"])
def test_a_searched_value_comes_back_as_itself(tmp_path, key, options):
    space = {key: tune.choice(options)}
    _, best = record(tmp_path / "live", space)
    configs = pd.Series([{key: option} for option in options])
    table = pd.DataFrame({"params": configs, "loss": range(len(options))})
    Experience(tmp_path / "imported").add(table, task=TASK, metric="loss", mode="min")
    for name, winner in (("live", best), ("imported", {key: options[0]})):
        experience = Experience(tmp_path / name)
        assert repr(experience.to_dataframe()["best_config"].item()) == repr(winner)
        assert repr(experience.suggest(TASK, space, 1)) == repr([winner])


def test_a_hidden_value_says_so(tmp_path):
    record(tmp_path, {"data": tune.choice(["/data/a.csv", "/data/b.csv"])})
    [shown] = Experience(tmp_path).to_dataframe()["best_config"].item().values()
    assert shown.startswith("<hidden")
    assert "`space` brings it back" in shown


def test_a_credential_that_identifies_nothing_leaves_no_digest_and_may_change(tmp_path):
    def space(key):
        return {"llm": tune.choice([{"name": name, "api_key": key + name} for name in "ab"])}

    _, best = record(tmp_path, space("old"), 1)
    assert [*Experience(tmp_path).runs()[0].configs] == ["llm/name"]
    assert (
        Experience(tmp_path).suggest(TASK, space("new"), 1)[0]["llm"]["name"] == best["llm"]["name"]
    )


def test_what_sample_from_drew_is_kept_unless_it_is_private(tmp_path):
    urls = [f"postgres://me:hunter{i}@db/x" for i in range(3)]
    frame = pd.DataFrame({"config/x": [0.1, 0.2, 0.3], "config/db": urls, "loss": range(3)})
    frame["config/which"] = ["salary", "age", "salary"]
    space = {"x": tune.uniform(0, 1), "db": tune.sample_from(id), "which": tune.sample_from(id)}
    Experience(tmp_path).add(frame, task=TASK, space=space, metric="loss", mode="min")
    assert "hunter" not in stored_text(tmp_path)
    assert Experience(tmp_path).runs()[0].configs["which"].tolist() == [*frame["config/which"]]


def test_a_constant_under_a_digest_still_counts(tmp_path):
    record(tmp_path, {"x": tune.uniform(0, 1), "class_weight": {"ill": 5}, "k": 3})
    [run] = Experience(tmp_path).runs()
    space = {"x": tune.uniform(0, 1), "class_weight": {"ill": 2}, "k": 3}
    with pytest.warns(UserWarning, match="6 of the 6.* in class_weight/ill, so"):
        assert SMACSearch(space, "loss", "min", continue_from=run).progress().empty


def test_only_constants_with_a_role_are_stored(tmp_path):
    kept = {"optimizer": "sgd", "batch_size": 32, "subsample": 0.5, "h1": 0.1}
    others = {"patient_id": 70913, "card_number": 4111111111111111, "api_key": 1234, "note": "x"}
    space = {"x": tune.uniform(0, 1), "n_steps": 5, "output_dir": "out"} | kept | others
    _, best = record(tmp_path, space, roles={"h1": "dropout", "n_steps": None})
    shown = Experience(tmp_path).to_dataframe()["best_config"].item()
    assert shown == {"x": best["x"], **kept}
    assert Experience(tmp_path).runs()[0].constants.keys() == {"patient_id", "card_number"}
    assert "4111111" not in stored_text(tmp_path)


def test_a_large_constant_dict_is_not_stored(tmp_path):
    space = {"x": tune.uniform(0, 1), "lookup": {f"word{i}": i for i in range(20_000)}}
    record(tmp_path, space, count=2)
    assert [*Experience(tmp_path).runs()[0].configs] == ["x"]


def test_a_constant_object_need_not_be_the_same_to_continue():
    earlier = pd.DataFrame({"x": [1, 2], "data": "Loader(at=1)", "loss": 1})
    space = {"x": tune.randint(1, 4), "data": Activation(2)}
    assert len(SMACSearch(space, "loss", "min", continue_from=earlier).progress()) == 2


def test_a_constant_list_that_differs_is_not_continued():
    earlier = pd.DataFrame({"x": [1, 2], "features": [["age"], ["age", "sex"]], "loss": 1})
    space = {"x": tune.randint(1, 4), "features": ["age"]}
    with pytest.warns(UserWarning, match="1 of the 2.*features"):
        assert len(SMACSearch(space, "loss", "min", continue_from=earlier).progress()) == 1


@pytest.mark.usefixtures("cluster")
def test_objects_that_tune_hides_in_param_space_come_back(tmp_path):
    def fit(name, samples, slopes, **options):
        searcher = WarmStartSearch(task=TASK, experience=Experience(tmp_path / "runs"), **options)
        space = {
            "act": tune.choice([partial(max, slope) for slope in slopes]),
            "width": tune.choice(np.array([9, 3])),
            "data": np.ones(3),
        }
        results = tune.Tuner(
            lambda config: {"loss": config["act"](0) + config["width"] * config["data"][0]},
            param_space=space,
            tune_config=tune.TuneConfig(
                "min", "loss", searcher, num_samples=samples, reuse_actors=True
            ),
            run_config=tune.RunConfig(name, str(tmp_path), verbose=0),
        ).fit()
        return results, [result.metrics["loss"] for result in results]

    point = {"act": partial(max, 0.5), "width": 9}
    first, losses = fit("first", 4, [0.5, 0.25], points_to_evaluate=[point])
    assert (losses[0], sorted(losses)) == (9.5, [3.25, 3.5, 9.25, 9.5])
    assert fit("reordered", 1, [0.75, 0.25, 0.5])[1] == [3.25]
    assert sorted(fit("more", 6, [0.75, 0.25, 0.5], continue_from=first)[1]) == [3.75, 9.75]


def test_integers_beyond_a_floats_precision_come_back(tmp_path):
    check_round_trip(tmp_path, {"seed": tune.choice([3**39, 5**27, 7**22])}, 1)
