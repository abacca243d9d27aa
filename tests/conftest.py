from functools import partialmethod

import pytest
import ray
from hypothesis import HealthCheck, settings
from ray.tune.execution.tune_controller import TuneController

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Without this file in its home, Ray queries cloud metadata addresses when it starts."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        yield


@pytest.fixture(scope="session")
def cluster(private_home):
    ray.init(address="local", num_cpus=2, include_dashboard=False)
    yield
    ray.shutdown()


@pytest.fixture
def snapshots(monkeypatch):
    """Tune saves at every step, and waits for the copy, which could otherwise be torn."""
    monkeypatch.setenv("TUNE_GLOBAL_CHECKPOINT_S", "0")
    waiting = partialmethod(TuneController.checkpoint, wait=True)
    monkeypatch.setattr(TuneController, "checkpoint", waiting)
