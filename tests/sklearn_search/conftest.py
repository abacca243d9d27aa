import pytest
import ray


@pytest.fixture(autouse=True)
def no_cluster(request, monkeypatch):
    """Another test may have left the shared cluster connected."""
    if "cluster" not in request.fixturenames:
        monkeypatch.setattr(ray, "is_initialized", lambda: False)
        monkeypatch.delattr(ray, "init")
