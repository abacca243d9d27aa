"""Stores with strays, many runs, long runs, or a file system that falls short."""

import errno
import gzip
import json
import math
import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from fsspec.implementations.local import LocalFileSystem
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import fs
from ray import tune

from ray_warmstart import Experience, Task, WarmStartSearch
from ray_warmstart.store import recorder, run_file
from tests.support.driving import drive
from tests.support.histories import add, history, net_loss, net_space, recording

pytestmark = pytest.mark.filterwarnings(
    "ignore:There is no experience", "error:Skipping", "error:The run cannot"
)


class Disk(fs.FSSpecHandler):
    """A local disk that notes what is read and written, and raises `errors` by operation."""

    def __init__(self, **errors):
        super().__init__(LocalFileSystem())
        self.errors, self.read, self.written = errors, [], []

    def _fail(self, operation):
        if operation in self.errors:
            raise self.errors[operation]

    def open_input_stream(self, path):
        self.read.append(path)
        return super().open_input_stream(path)

    def open_output_stream(self, path, metadata):
        file = super().open_output_stream(path, metadata)
        self._fail("write")
        return file

    def move(self, source, target):
        self._fail("move")
        self.written.append(Path(source).read_bytes())
        super().move(source, target)

    def copy_file(self, source, target):
        self._fail("copy")
        super().copy_file(source, target)

    def store(self, path):
        return Experience(path, filesystem=fs.PyFileSystem(self))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def quick(experience, trials):
    """A search of given points, which fits no model."""
    points = [{"x": i / trials} for i in range(trials)]
    options = {"task": Task("net"), "experience": experience, "seed": 0}
    return WarmStartSearch({"x": tune.uniform(0, 1)}, "loss", "min", points, **options)


def test_strays_hide_no_run(tmp_path):
    add(Experience(tmp_path), history(), "weekly")
    [file] = files(tmp_path)
    for folder in (tmp_path, file.parent.parent, file.parent):
        (folder / os.fsdecode(b"caf\xe9.txt")).touch()
        (folder / os.fsdecode(b"\xe9t\xe9")).mkdir()
        (folder / "folder.run.json.gz").mkdir()
        (folder / "link.run.json.gz").symlink_to("nowhere")
        os.mkfifo(folder / "pipe.run.json.gz")
    experience = Experience(tmp_path)
    add(experience, history(1), "weekly")
    drive(recording(experience), net_loss, 1)
    assert experience.to_dataframe()["trials"].tolist() == [40, 40, 1]
    shutil.copy(file, tmp_path / os.fsdecode(b"caf\xe9.run.json.gz"))
    with pytest.warns(UserWarning, match="rename it in UTF-8"):
        assert len(experience.runs()) == 3


def test_any_name_can_be_listed_and_explained(tmp_path):
    odd = os.fsdecode(b"caf\xe9")
    experience, task = Experience(tmp_path, author=odd), Task(odd, odd)
    experience.add(history(), task=task, metric="loss", mode="min")
    assert experience.runs()[0].name == odd
    assert r"caf\udce9" in experience.to_dataframe().to_csv().encode().decode()
    assert r"caf\udce9" in str(experience.explain(task, net_space())).encode().decode()


def test_a_huge_foreign_file_is_not_read(tmp_path):
    add(Experience(tmp_path), history())
    with (tmp_path / "video.run.json.gz").open("wb") as file:
        file.truncate(7 * 10**9)
    with pytest.warns(UserWarning, match="video.*256 MB"):
        assert len((disk := Disk()).store(tmp_path).runs()) == 1
    assert len(disk.read) == 1


@pytest.mark.parametrize("error", [NotImplementedError(), OSError(errno.ENOSYS, "No rename")])
def test_a_file_system_with_no_move_stores_runs(tmp_path, error):
    experience = Disk(move=error).store(tmp_path)
    add(experience, history())
    drive(recording(experience), net_loss, 2)
    assert experience.to_dataframe()["trials"].tolist() == [40, 2]
    assert len(files(tmp_path)) == 2


def test_a_file_system_that_cannot_replace_a_file_is_refused_at_the_start(tmp_path):
    disk = Disk(move=NotImplementedError(), copy=NotImplementedError("No copy"))
    with pytest.raises(OSError, match=r"cannot be recorded.*No copy"):
        recording(disk.store(tmp_path)).suggest("first")
    assert not files(tmp_path)


@pytest.mark.parametrize("operation", ["write", "move"])
def test_a_full_disk_leaves_the_store_as_it_was(tmp_path, operation):
    add(Experience(tmp_path), history()[:9])
    before = files(tmp_path)
    full = Disk(**{operation: OSError(errno.ENOSPC, "No space left")}).store(tmp_path)
    with pytest.raises(OSError, match="No space left"):
        add(full, history())
    with pytest.raises(OSError, match=r"cannot be recorded.*No space left"):
        recording(full).suggest("first")
    assert files(tmp_path) == before


def test_a_search_opens_no_run_of_another_model(tmp_path):
    add(Experience(tmp_path), history())
    [own] = files(tmp_path)
    for name in "abc":
        Experience(tmp_path).add(history(), task=Task("other", name), metric="loss", mode="min")
    recording((disk := Disk()).store(tmp_path)).suggest("first")
    assert disk.read == [str(own)]
    with pytest.warns(UserWarning, match="Did you mean 'other'"):
        WarmStartSearch(task=Task("Other"), experience=(disk := Disk()).store(tmp_path))
    assert len(disk.read) == 2  # one run of each model


def test_an_import_opens_no_unrelated_import(tmp_path):
    ids = [add(Experience(tmp_path), history(seed, trials=4)) for seed in range(5)]
    assert add((disk := Disk()).store(tmp_path), history(3, trials=6)[::-1]) == ids[3]
    assert len({*disk.read}) == 1


def test_the_trials_written_for_a_result_do_not_grow_with_the_run(tmp_path):
    disk = Disk()
    drive(quick(disk.store(tmp_path), 400), lambda config: config["x"], 400)
    written = [len(run_file.decode(data)) for data in disk.written[1:]]
    assert np.mean(written[100:]) < recorder.SUPPLEMENT_TRIALS
    [run] = Experience(tmp_path).runs()
    assert run.scores["loss"].tolist() == run.configs["x"].tolist() == [i / 400 for i in range(400)]
    Experience(tmp_path).remove(run.id)
    assert not files(tmp_path)


@pytest.fixture
def small_supplements(monkeypatch):
    monkeypatch.setattr(recorder, "SMALL_RUN", 2)
    monkeypatch.setattr(recorder, "SUPPLEMENT_TRIALS", 2)
    monkeypatch.setattr(recorder, "MOST_SUPPLEMENTED", 0.9)


events = st.tuples(
    st.integers(0, 11), st.sampled_from(["report", "end", "fail"]), st.integers(0, 9)
)


@settings(max_examples=15)
@given(st.lists(events, min_size=20, max_size=40))
@pytest.mark.usefixtures("small_supplements")
def test_a_supplemented_run_reads_as_the_search_stands(tmp_path_factory, events):
    experience, steps = Experience(tmp_path_factory.mktemp("runs")), Counter()
    searcher = quick(experience, 12)
    xs = {str(i): searcher.suggest(str(i))["x"] for i in range(12)}
    for number, event, loss in events:
        steps[number] += 1
        result = {"loss": loss, "training_iteration": steps[number]}
        if event == "report":
            searcher.on_trial_result(str(number), result)
            continue
        searcher.on_trial_complete(str(number), result, error=event == "fail")
        log, [run] = searcher.study.log, experience.runs()
        stored = {
            t.id: (t.config["x"], t.status, t.reports[-1].metrics["loss"]) for t in run.trials()
        }
        expected = {
            trial.id: (xs[trial.id], status, log.objective.value(trial))
            for trial, status in zip(log, log.statuses(), strict=True)
            if status == "failed" or not math.isnan(log.objective.value(trial))
        }
        np.testing.assert_equal(stored, expected)


@pytest.mark.usefixtures("small_supplements")
def test_a_supplemented_run_survives_an_outage_a_removal_and_a_restore(tmp_path):
    disk, folder = Disk(), tmp_path / "runs"
    drive(searcher := quick(disk.store(folder), 9), len, 5)
    stale = files(folder)
    assert len(stale) > 1
    disk.errors["write"] = OSError(errno.ENOSPC, "No space left")
    with pytest.warns(UserWarning, match="No space left"):
        drive(searcher, len, 1, first=5)
    assert [*map(len, Experience(folder).runs())] == [5]
    disk.errors.clear()
    drive(searcher, len, 1, first=6)
    [run] = Experience(folder).runs()
    Experience(folder).remove(run.id)
    drive(searcher, len, 1, first=7)
    assert (len(run), *map(len, Experience(folder).runs())) == (7, 8)

    searcher.save(tmp_path / "checkpoint")
    (restored := quick(Experience(folder), 9)).restore(tmp_path / "checkpoint")
    drive(restored, len, 1, first=8)
    for path, data in stale.items():  # as if a killed job had not deleted them
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            document = json.loads(gzip.decompress(data))
            document["statuses"] = ["failed"] * len(document["statuses"])
            path.write_bytes(gzip.compress(json.dumps(document).encode()))
    assert [run.statuses for run in Experience(folder).runs()] == [("finished",) * 9]
