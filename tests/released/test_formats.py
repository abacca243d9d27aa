import shutil
from pathlib import Path

import numpy as np
import pytest

from ray_warmstart import Experience
from tests.released.writing import TRIALS, searchers

pytestmark = pytest.mark.filterwarnings("ignore:There is no experience of the model")

LOSSES = [trial % 4 for trial in range(TRIALS)]


@pytest.fixture(params=["format-1"], autouse=True)
def in_a_copy(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "copy"))


def test_a_store_opens_whole():
    [run] = Experience("runs").runs()
    assert (run.model, run.name, run.kind) == ("net", "Köln", "classification")
    assert run.scores["loss"].tolist() == LOSSES
    assert run.budgets == (9,) * TRIALS
    assert run.configs.keys() == {"x", "kind", "kind/depth"}
    assert run.descriptions["probes"]["log_rows"] == pytest.approx(1.778)


@pytest.mark.skipif(np.__version__.startswith("1."), reason="NumPy 2 pickled these arrays.")
@pytest.mark.parametrize("name", ["smac", "lamcts", "hyperucb", "warm"])
def test_a_checkpoint_goes_on(name):
    searcher = searchers()[name]
    searcher.restore(f"{name}.pkl")
    searcher.on_trial_complete("running", {"loss": 5, "training_iteration": 9})
    assert 0 <= searcher.suggest("next")["x"] <= 1
    assert searcher.progress()["loss"].tolist() == [*LOSSES, 5]
    assert [*map(len, Experience("runs").runs())] == [TRIALS + (name == "warm")]
