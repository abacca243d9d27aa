import json
import pickle
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from ray import cloudpickle, tune

from ray_warmstart import Encoder, Experience, LAMCTSSearch, Task, WarmStartSearch, search_space
from tests.released import experiments
from tests.released.writing import TRIALS, VALUES, WINNER, X, searchers
from tests.support.driving import distinct

pytestmark = pytest.mark.filterwarnings("ignore:There is no experience of the model")

LOSSES = [trial % 4 for trial in range(TRIALS)]


@pytest.fixture(params=["format-1", "format-2"], autouse=True)
def in_a_copy(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "copy"))


def test_a_store_opens_whole():
    [run] = Experience("runs").runs()
    assert (run.model, run.name, run.kind) == ("net", "Köln", "classification")
    assert run.scores["loss"].tolist() == LOSSES
    assert run.budgets == (9,) * TRIALS
    assert run.configs.keys() == {"x", "kind", "kind/depth"}
    assert run.descriptions["probes"]["log_rows"] == pytest.approx(1.778)


needs_numpy_2 = pytest.mark.skipif(np.__version__ < "2", reason="NumPy 2 pickled these arrays.")


since_format_2 = pytest.mark.parametrize("in_a_copy", ["format-2"], indirect=True)


@since_format_2
def test_a_stores_digests_still_match_their_options():
    [config] = Experience("values").suggest(Task("net", "values"), VALUES, 1)
    assert repr(config) == repr(WINNER)


@needs_numpy_2
@since_format_2
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_a_users_own_pickles_open():
    program = "import pickle; print(len(pickle.load(open('objects.pkl', 'rb'))))"
    opened = subprocess.run([sys.executable, "-Wignore", "-c", program], capture_output=True)
    assert opened.stdout.strip() == b"4"  # in a process that has imported nothing yet
    objects = pickle.loads(Path("objects.pkl").read_bytes())
    assert objects["task"] == Task("net", "values")
    assert [run.id for run in objects["experience"].runs()] == [objects["run"].id]
    assert objects["run"].winner() == 0
    search = objects["search"]
    assert search.score(X, X[:, 0]) > 0.99
    assert search.searcher_.best().config == search.best_params_
    search.fit(X, X[:, 0])
    assert len(search.experience.runs()) == 2


@needs_numpy_2
@pytest.mark.parametrize("name", ["smac", "lamcts", "hyperucb", "warm"])
def test_a_checkpoint_goes_on_as_the_search_that_wrote_it(name):
    restored = searchers()[name]
    restored.restore(f"{name}.pkl")
    restored.on_trial_complete("running", {"loss": 5, "training_iteration": 9})
    assert restored.progress()["loss"].tolist() == [*LOSSES, 5]
    assert [*map(len, Experience("runs").runs())] == [TRIALS + (name == "warm")]
    rows = json.loads(Path("rows.json").read_text())[name]
    assert [trial.config["x"] for trial in restored.study.log] == rows
    restored.suggest("next")
    assert distinct([trial.config for trial in restored.study.log])

    restored.save("again.pkl")
    assert b"ray_warmstart" not in Path("again.pkl").read_bytes()
    (again := searchers()[name]).restore("again.pkl")
    assert again.suggest("last") == restored.suggest("last")


@needs_numpy_2
@pytest.mark.parametrize("in_a_copy", ["format-1"], indirect=True)
def test_a_checkpoint_opens_in_a_range_that_has_grown_as_those_of_search_space_have():
    kinds = tune.choice([{"depth": tune.randint(1, 5)}, None])
    restored = LAMCTSSearch({"x": tune.uniform(0, 50), "kind": kinds}, "loss", "min")
    restored.restore("lamcts.pkl")
    assert restored.progress()["loss"].tolist() == LOSSES
    assert max(restored.suggest(f"next {trial}")["x"] for trial in range(5)) > 1


@needs_numpy_2
def test_a_trained_encoder_opens_alone_and_inside_a_checkpoint():
    task = Task.from_data(*experiments.TABLE, model="svm")
    encoder = Encoder.load("encoder.safetensors")
    expected = [*json.loads(Path("embedding.json").read_text()).values()]
    assert encoder.embed(task.descriptions, None, "svm") == pytest.approx(expected, abs=1e-3)

    restored = WarmStartSearch(metric="loss", mode="min", task=task)
    restored.restore("unstarted.pkl")
    restored.save("again.pkl")
    (again := WarmStartSearch(task=task)).restore("again.pkl")
    new = WarmStartSearch(search_space("svm"), "loss", "min", task=task, encoder=encoder, seed=0)
    assert again.suggest("first") == restored.suggest("first") == new.suggest("first")


@needs_numpy_2
@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="Python 3.11 pickled their functions.")
@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize(
    ("in_a_copy", "name"),
    [(f"format-{number}", name) for number in (1, 2) for name in ("warm", "paused")]
    + [("format-1", "continued")],
    indirect=["in_a_copy"],
)
def test_an_interrupted_experiment_goes_on_to_its_end(name):
    with tarfile.open("experiments.tar.xz") as archive:
        archive.extractall(filter="data")
    for path in Path(name).glob("search_gen_state-*"):  # Tune would put new trials in the old place
        state = cloudpickle.loads(path.read_bytes())
        state["experiment"].storage.storage_fs_path = str(Path.cwd())
        path.write_bytes(cloudpickle.dumps(state))
    before = {path.parent for path in Path(name).glob("*/result.json")}
    results = tune.Tuner.restore(str(Path(name).resolve()), experiments.trainable()).fit()
    assert (len(results), results.num_errors) == (experiments.SAMPLES, 0)
    assert len(before) >= experiments.INTERRUPTED_AFTER
    assert {folder.resolve() for folder in before} < {Path(result.path) for result in results}

    searcher = experiments.plugins()[name][1]["search_alg"]
    searcher = getattr(searcher, "searcher", searcher)
    searcher.restore(max(Path(name).glob("searcher-state-*")))
    losses = results.get_dataframe()["loss"].tolist()
    earlier = experiments.EARLIER["loss"].tolist() if name == "continued" else []
    assert sorted(searcher.progress()["loss"]) == sorted(losses + earlier)
    steps = sorted(results.get_dataframe()["training_iteration"])
    if name == "paused":  # a bracket of three, one of two, and the start of the next
        assert steps == [1, 1, 3, 3, 3, 3]
    if name == "warm":
        [run] = Experience("records").runs()
        assert sorted(run.scores["loss"]) == sorted(losses)
        assert len(run.stopped) == sum(step < experiments.STEPS for step in steps)
