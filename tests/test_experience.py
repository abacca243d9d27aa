import gzip
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.corpus import ALWAYS_HELD_OUT
from ray_warmstart import Experience, Task, search_space


@cache
def builtin():
    return Experience.builtin().runs()


def test_builtin_runs_cover_both_kinds_with_all_metrics():
    recorded = {(run.kind, *sorted(run.scores)) for run in builtin()}
    assert recorded == {
        ("classification", "accuracy", "auc", "fit_seconds", "log_loss"),
        ("regression", "fit_seconds", "rmse"),
    }
    assert all(run.configs.keys() == search_space("lightgbm").keys() for run in builtin())
    assert not ALWAYS_HELD_OUT & {run.name for run in builtin()}


def test_builtin_runs_are_described_like_new_tasks():
    task = Task.from_data(np.eye(4), [0, 1, 0, 1], model="lightgbm")
    assert {tuple(run.descriptions["probes"]) for run in builtin()} == {
        tuple(task.descriptions["probes"])
    }


def test_builtin_experience_is_read_only():
    with pytest.raises(PermissionError):
        Experience.builtin().write(builtin()[0])


def test_a_run_reads_back_whole_and_its_name_is_never_a_path(tmp_path):
    run = replace(builtin()[0], name="../../größe/a")
    experience = Experience(tmp_path / "a" / "b")
    experience.write(run)
    experience.write(run)
    [file] = (path for path in tmp_path.rglob("*") if path.is_file())
    assert file.parent == experience.path
    np.testing.assert_equal([vars(read) for read in experience.runs()], [vars(run)])


def edited(**changes):
    return lambda data: gzip.compress(
        json.dumps(json.loads(gzip.decompress(data)) | changes).encode()
    )


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda data: data[:100], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: gzip.compress(b"[]"), "damaged"),
        (edited(origins=["explore"]), "damaged"),
        (edited(modes={"unrecorded": "min"}), "damaged"),
        (edited(descriptions={"probes": {"log_rows": "many"}}), "damaged"),
        (edited(format=2), "upgrade"),
    ],
)
def test_an_unreadable_file_is_named_kept_and_skipped(tmp_path, spoil, reason):
    experience = Experience(tmp_path)
    experience.write(builtin()[0])
    [file] = tmp_path.iterdir()
    file.write_bytes(spoiled := spoil(file.read_bytes()))
    experience.write(builtin()[1])
    with pytest.warns(UserWarning, match=f"{file.name}.*{reason}"):
        assert [run.name for run in experience.runs()] == [builtin()[1].name]
    assert file.read_bytes() == spoiled


@pytest.mark.parametrize("path", ["s3://bucket/runs", __file__])
def test_what_is_not_a_folder_is_refused(path):
    with pytest.raises(ValueError, match="folder"):
        Experience(path)
