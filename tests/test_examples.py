import gzip
import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"

pytestmark = pytest.mark.usefixtures("cluster")


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("svc_iris", "shrinking"),
        ("choose_algorithm", "Log-loss 0."),
        ("high_dimensional", "Saved tree.png"),
    ],
)
def test_the_example_runs(name, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](trials=10)
    assert printed in capsys.readouterr().out.rpartition("TERMINATED")[2]


def test_the_mnist_example_downloads_its_data_and_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for part in ("train", "t10k"):
        labels = rng.integers(10, size=50, dtype=np.uint8)
        images = 255 * np.eye(784, dtype=np.uint8)[labels]
        for kind, header, array in (("images-idx3", 16, images), ("labels-idx1", 8, labels)):
            content = gzip.compress(bytes(header) + array.tobytes())
            Path(f"{part}-{kind}-ubyte.gz").write_bytes(content)
    example = runpy.run_path(str(EXAMPLES / "mnist.py"))
    assert example["load"]("data", tmp_path.as_uri())[3].tolist() == labels.tolist()
    example["main"]("data", trials=3, max_t=3, method="synchronous")
    assert "Saved curves.png" in capsys.readouterr().out
