from functools import cache

import numpy as np
import pytest
import torch
from sklearn.datasets import make_classification

from ray_warmstart import Encoder, Experience, Task, search_space, train_encoder
from ray_warmstart.algorithms.landmarks import cluster_portfolio
from ray_warmstart.encoders.forward import histograms, matrices
from ray_warmstart.encoders.sample import draw_sample
from ray_warmstart.encoders.training.networks import Dataset2Vec
from ray_warmstart.encoders.training.objectives import OBJECTIVES
from tests.support.histories import add, history, net_space

PUBLISHED = ["dataset2vec", "metric", "reconstruction"]


def table(seed):
    """Even seeds give noisy, balanced tables, and odd ones clean, lopsided ones."""
    options = {"flip_y": 0.0, "weights": [0.85], "class_sep": 3} if seed % 2 else {"flip_y": 0.8}
    return make_classification(80, 5 + seed % 3, random_state=seed, **options)


TABLES = {str(seed): table(seed) for seed in range(10)}


@pytest.fixture(scope="module")
def experience(tmp_path_factory):
    """Runs with no descriptions, in which the two kinds of table want opposite rates."""
    store = Experience(tmp_path_factory.mktemp("runs"))
    for name in TABLES:
        add(store, history(int(name), 25, 0.1 if int(name) % 2 else 1e-4), name)
    return store


def train(experience, objective, **options):
    options = {"tables": TABLES, "space": net_space(), "shrink": 32, "progress": False} | options
    return train_encoder(experience, model="net", objective=objective, **options)


@cache
def described(seed):
    return Task.from_data(*table(seed), model="svm")


@pytest.mark.parametrize("encoder", ["preferences", *PUBLISHED, "probes", "statistics"])
def test_each_shipped_encoder_tells_tables_apart(encoder):
    a, b = (
        Experience.builtin().explain(described(seed), search_space("svm"), 0, encoder=encoder)
        for seed in (0, 1)
    )
    assert a.neighbours["task"][0] != b.neighbours["task"][0]


def test_the_published_warm_start_runs_the_nearest_tables_winners():
    options = {"encoder": "metric", "strategy": "nearest"}
    explained = Experience.builtin().explain(described(0), search_space("svm"), 2, **options)
    assert all(origin.startswith("the best trial") for origin in explained.suggestions["origin"])
    with pytest.raises(ValueError, match="tasks made from tables"):
        Experience.builtin().suggest(Task("svm"), search_space("svm"), 1, **options)


def test_each_cluster_sends_the_winner_that_suits_its_members():
    features = np.array([[0.0], [1], [2], [100], [101]])
    chosen = cluster_portfolio(features, lambda winner, _: [5, 1, 5, 9, 8][winner], 2)
    assert sorted(chosen) == [1, 4]


@pytest.mark.parametrize("landmarkers", [0, 3])
def test_describing_without_torch_follows_the_published_formula(landmarkers):
    torch.manual_seed(0)
    network = Dataset2Vec([8, 8, 8], 2, 4, landmarkers).double()
    sample = draw_sample(*make_classification(60, 6, n_informative=3, n_classes=3, random_state=0))
    X, Y = map(torch.tensor, matrices(sample))
    rows = [network.f(torch.stack([x, y], dim=1)).mean(dim=0) for x in X.T for y in Y.T]
    exact = network.h(torch.nn.functional.gelu(network.g(torch.stack(rows))).mean(dim=0))
    exact = 0.5 + 0.5 * network.head(exact).clip(0, 1) if landmarkers else exact
    [trained] = network([torch.tensor(histograms(*matrices(sample)))])
    weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    found = [*Encoder("metric", weights).describe(sample).values()]
    assert found == pytest.approx(exact.tolist(), rel=2e-3)  # the grid interpolates
    assert found == pytest.approx(trained.tolist(), abs=1e-4)


def test_a_trained_encoder_steers_suggestions_and_survives_its_file(
    experience, tmp_path, monkeypatch
):
    monkeypatch.setattr(OBJECTIVES["preferences"], "members", 2)
    train(experience, "preferences", epochs=15).save(tmp_path / "mine")
    encoder = Encoder.load(tmp_path / "mine")
    tasks = [Task.from_data(*table(seed), model="net") for seed in (20, 21)]
    low, high = (experience.suggest(task, net_space(), 1, encoder=encoder)[0] for task in tasks)
    assert low["lr"] < 1e-3 < 1e-2 < high["lr"]


@pytest.mark.parametrize("objective", PUBLISHED)
def test_training_resumes_to_the_same_weights(experience, tmp_path, objective, capsys, monkeypatch):
    monkeypatch.setattr(OBJECTIVES[objective], "batches", 4)
    whole = train(experience, objective, epochs=2, checkpoint=tmp_path / "whole")
    train(experience, objective, epochs=1, checkpoint=tmp_path)
    resumed = train(experience, objective, epochs=2, checkpoint=tmp_path, progress=True)
    assert "2/2" in capsys.readouterr().err
    assert resumed.name == whole.name
    # The best epoch may be the first, so compare the weights after the second too.
    last = [torch.load(path)[1] for path in tmp_path.rglob("*.pt")]
    torch.testing.assert_close(*last, rtol=0, atol=0)
    with pytest.raises(ValueError, match="other tables or options"):
        train(experience, objective, checkpoint=tmp_path, seed=1)
    with pytest.raises(ValueError, match=r"encoders=\[encoder\]"):
        experience.suggest(Task.from_data(*table(20), model="net"), net_space(), 1, encoder=resumed)
    task = Task.from_data(*TABLES["3"], model="net", encoders=[resumed])
    assert experience.explain(task, net_space(), 0, encoder=resumed).neighbours["task"][0] == "3"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("objective", ["preferences", *PUBLISHED])
def test_cuda_trains_what_the_cpu_does(experience, objective):
    cpu, cuda = (train(experience, objective, epochs=1, device=d) for d in ("cpu", "cuda"))
    for name, weights in cpu.weights.items():
        np.testing.assert_allclose(cuda.weights[name], weights, atol=1e-2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "magic"}, "objective must be"),
        ({"tables": {"typo": table(0)}}, "task name 'typo'"),
        ({"tables": None}, "both a table and results"),
        ({"families": dict.fromkeys(TABLES, "one")}, "at least 4 families"),
    ],
)
def test_what_training_lacks_is_named(experience, options, message):
    with pytest.raises(ValueError, match=message):
        train(experience, **{"objective": "metric"} | options)


def test_a_pickle_is_not_an_encoder(tmp_path):
    torch.save({"weights": torch.zeros(2)}, tmp_path / "model.pt")
    with pytest.raises(ValueError, match="not an encoder"):
        Encoder.load(tmp_path / "model.pt")
