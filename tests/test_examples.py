import runpy
from pathlib import Path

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
