import gzip
import json
import math
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import fs
from ray import tune
from sklearn.svm import SVC

from ray_warmstart import Experience, SMACSearch, Task, WarmStartSearch
from ray_warmstart.records import Run
from tests.support.driving import as_tune_passes, distinct, drive
from tests.support.histories import add, history, net_loss, net_space, recording

pytestmark = pytest.mark.filterwarnings("ignore:There is no experience")


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_runs_are_listed_and_removed(tmp_path):
    experience = Experience(tmp_path / "new")
    assert experience.to_dataframe().empty
    assert not (tmp_path / "new").exists()
    frame = history().assign(loss=lambda f: f["loss"].where(f.index > 1))
    ids = [add(experience, frame, "a"), add(experience, history(1), "b", mode="max")]
    listed = Experience(tmp_path / "new").to_dataframe().set_index("task")
    assert listed.loc["a", ["id", "model", "trials", "failed"]].tolist() == [ids[0], "net", 40, 2]
    assert listed["best"].to_dict() == {"a": frame["loss"].min(), "b": history(1)["loss"].max()}
    with pytest.raises(KeyError, match=r"\.\./nothing"):
        experience.remove(ids[0], "../nothing")
    experience.remove(ids[1])
    assert experience.to_dataframe()["id"].tolist() == ids[:1]


@pytest.mark.parametrize(
    "name", ["../../up", "/etc/x", "a\x00b", "größe\n", "x" * 999, "", "\udc80"]
)
def test_names_are_text_and_never_paths(tmp_path, name):
    experience = Experience(tmp_path / "a" / "b")
    experience.add(history(), task=Task(name or "m", name), metric="loss", mode="min")
    [file] = files(tmp_path)
    assert file.parents[2] == tmp_path / "a" / "b"
    assert [run.name for run in experience.runs()] == [name]


scalars = st.none() | st.booleans() | st.integers(-(2**40), 2**40) | st.just("relu")
words = st.text(st.characters(categories=["Lu"]), min_size=1, max_size=8)
values = (
    scalars | words | st.floats(allow_nan=False, allow_infinity=False) | st.tuples(scalars, scalars)
)


@given(st.lists(values, min_size=2, max_size=5, unique_by=repr))
def test_values_read_back_as_they_were_given(tmp_path_factory, cells):
    folder = tmp_path_factory.mktemp("store")
    configs = [{"x": cell} for cell in (*cells, "other")]
    add(Experience(folder), pd.DataFrame({"params": configs, "loss": 0.1}))
    [run] = Experience(folder).runs()
    assert repr(run.typed["x"].tolist()) == repr([*cells, "other"])


def test_a_uri_and_a_file_system_work_like_a_folder(tmp_path):
    add(Experience((tmp_path / "a b").as_uri()), history())
    remote = Experience("a b", filesystem=fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()))
    drive(pickle.loads(pickle.dumps(recording(remote))), net_loss, 2)
    assert Experience(tmp_path / "a b").to_dataframe()["trials"].tolist() == [40, 2]
    memory = Experience("mock:///bucket/runs")
    memory.remove(add(memory, history(1)))
    assert add(memory, history()) == memory.to_dataframe()["id"].item()


@pytest.mark.parametrize(
    ("path", "message"), [(__file__, "is a file"), ("nowhere://runs", "URI"), ("", "empty")]
)
def test_what_is_not_a_folder_is_refused(path, message):
    with pytest.raises(ValueError, match=message):
        Experience(path)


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
        (edited(statuses=["unheard of"] * 40), "damaged"),
        (edited(name=3), "damaged"),
        (edited(configs={"lr": [1]}), "damaged"),
        (edited(modes={"unrecorded": "min"}), "damaged"),
        (edited(modes={"loss": "low"}), "damaged"),
        (edited(descriptions={"probes": {"log_rows": "many"}}), "damaged"),
        (edited(format=3), "upgrade"),
        (lambda data: gzip.compress(b" " * 10**6) * 10**4, "256 MB"),
    ],
)
def test_an_unreadable_file_is_named_kept_and_skipped(tmp_path, spoil, reason):
    add(Experience(tmp_path), history(), "a")
    [file] = files(tmp_path)
    file.write_bytes(spoiled := spoil(file.read_bytes()))
    experience = Experience(tmp_path)
    add(experience, history(1), "b")
    with pytest.warns(UserWarning, match=f"{file.name}.*{reason}"):
        assert experience.to_dataframe()["task"].tolist() == ["b"]
    with pytest.warns(UserWarning, match=reason), pytest.raises(ValueError, match=file.name):
        add(experience, history(), "a")
    assert file.read_bytes() == spoiled


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)


@settings(max_examples=150)
@given(st.sampled_from(["format", *(field.name for field in fields(Run))]), anything)
@pytest.mark.filterwarnings("ignore:Skipping")
def test_a_file_with_any_field_spoilt_is_listed_or_skipped(tmp_path_factory, field, value):
    folder = tmp_path_factory.mktemp("store")
    add(Experience(folder), history()[:3])
    [file] = files(folder)
    (folder / file.name).write_bytes(edited(**{"id": "other", field: value})(file.read_bytes()))
    assert Experience(folder).to_dataframe()["trials"].tolist() in ([3], [3, 3])


def test_each_trial_is_stored_as_it_finishes(tmp_path):
    searcher = recording(Experience(tmp_path))
    configs = [searcher.suggest(name) for name in "abc"]
    assert not files(tmp_path)
    searcher.on_trial_complete("b", {"loss": 0.1 + 0.2})
    searcher.on_trial_complete("a", error=True)
    [run] = Experience(tmp_path).runs()
    assert run.configs["lr"].tolist() == [configs[1]["lr"], configs[0]["lr"]]
    np.testing.assert_equal(run.scores["loss"], [0.1 + 0.2, math.nan])


def test_a_search_restored_from_an_old_checkpoint_loses_no_trial(tmp_path):
    searcher = recording(Experience(tmp_path / "runs"))
    drive(searcher, net_loss, 2)
    searcher.save(tmp_path / "checkpoint")
    expected = drive(searcher, net_loss, 2, first=2)
    restored = recording(Experience(tmp_path / "runs"))
    restored.restore(tmp_path / "checkpoint")
    assert drive(restored, net_loss, 1, first=9) == expected[:1]  # its own run is no experience
    [run] = Experience(tmp_path / "runs").runs()
    assert run.trial_ids == ("0", "1", "3", "9")  # the last is trial 2 again


def test_copies_of_one_searcher_write_at_once_without_loss(tmp_path):
    unused = pickle.dumps(recording(Experience(tmp_path)))
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: drive(pickle.loads(unused), net_loss, 3), range(6)))
    assert Experience(tmp_path).to_dataframe()["trials"].tolist() == [3] * 6
    assert len(files(tmp_path)) == 6


def test_a_store_that_fails_for_a_while_costs_no_trial(tmp_path):
    searcher = recording(Experience(tmp_path / "runs"))
    searcher.suggest("a")
    shutil.rmtree(tmp_path / "runs")
    (tmp_path / "runs").write_text("in the way")
    with pytest.warns(UserWarning, match="cannot be recorded"):
        searcher.on_trial_complete("a", {"loss": 1})
    (tmp_path / "runs").unlink()
    drive(searcher, net_loss, 1)
    assert Experience(tmp_path / "runs").to_dataframe()["trials"].tolist() == [2]


def test_a_record_damaged_midway_is_left_alone(tmp_path):
    drive(searcher := recording(Experience(tmp_path)), net_loss, 1)
    [file] = files(tmp_path)
    file.write_bytes(b"?")
    with pytest.warns(UserWarning, match=file.name):
        drive(searcher, net_loss, 1, first=1)
    assert file.read_bytes() == b"?"
    with pytest.warns(UserWarning, match=file.name):
        assert Experience(tmp_path).to_dataframe()["trials"].tolist() == [2]


def test_constant_text_and_the_contents_of_objects_are_not_stored(tmp_path):
    constants = {"token": "hunter2", "rows": [7.25, 8.25], "epochs": 30}
    objects = {"scaler": tune.choice([pd.Series(["private"]), dict])}
    searcher = recording(Experience(tmp_path), net_space() | constants | objects)
    drive(searcher, net_loss, 4)
    text = gzip.decompress(files(tmp_path)[0].read_bytes()).decode()
    assert not any(secret in text for secret in ("hunter2", "7.25", "private"))
    assert json.loads(text)["configs"].keys() == {*net_space(), "epochs", "scaler"}


@pytest.mark.parametrize(
    "space",
    [
        {"layers": [{"units": tune.randint(1, 99)}, {"units": tune.randint(1, 99)}]},
        {"reg": tune.choice([{}, {"l2": tune.uniform(0, 1)}])},
        {"api": tune.choice([{"k": k, "key": "hunter2", "x": tune.uniform(0, 1)} for k in "ab"])},
        {"command": ["--token=hunter2", tune.uniform(0, 1)]},
        {"model": tune.choice([SVC(kernel=kernel) for kernel in ("rbf", "linear", "poly")])},
    ],
    ids=lambda space: next(iter(space)),
)
@pytest.mark.filterwarnings("error:.*earlier trials")
def test_any_shape_of_space_is_recorded_well_enough_to_continue(tmp_path, space):
    configs = drive(recording(Experience(tmp_path), space), lambda config: len(repr(config)), 3)
    assert b"hunter2" not in gzip.decompress(files(tmp_path)[0].read_bytes())
    [run] = Experience(tmp_path).runs()
    more = drive(SMACSearch(space, "loss", "min", seed=0, continue_from=run), len, 2)
    assert distinct(configs + more)


def test_a_blank_row_does_not_make_constant_text_vary(tmp_path):
    frame = pd.concat([history().assign(token="hunter"), pd.DataFrame({"loss": [None]})])
    add(Experience(tmp_path), frame)
    assert "token" not in Experience(tmp_path).runs()[0].configs


def test_what_tune_hides_is_recorded_as_the_trial_received_it(tmp_path):
    space = as_tune_passes({"width": tune.choice(list(np.array([16, 32])))})
    searcher = recording(Experience(tmp_path), space)
    searcher.suggest("a")
    searcher.on_trial_complete("a", {"loss": 1, "config/width": np.int64(32)})
    assert Experience(tmp_path).runs()[0].configs["width"].tolist() == [32]
    with pytest.warns(UserWarning, match="hides the choices of width"):
        recording(Experience(tmp_path), space).suggest("b")


def test_trial_ids_that_are_used_again_overwrite_nothing(tmp_path):
    searcher = recording(Experience(tmp_path))
    drive(searcher, net_loss, 2)
    drive(searcher, net_loss, 2)
    assert Experience(tmp_path).to_dataframe()["trials"].tolist() == [4]


@pytest.mark.usefixtures("cluster", "snapshots")
def test_a_restored_tuner_continues_its_own_record(tmp_path):
    experience, crashed = Experience(tmp_path / "runs"), tmp_path / "crashed"

    def train(config):
        tune.report({"loss": config["dropout"]})

    class CrashOnce(tune.Callback):
        def on_step_begin(self, iteration, trials, **info):
            if sum(trial.is_finished() for trial in trials) == 2 and not crashed.exists():
                crashed.touch()
                raise RuntimeError("the driver dies")

    searcher = WarmStartSearch(task=Task("net"), experience=experience)
    options = {"num_samples": 4, "max_concurrent_trials": 1, "reuse_actors": True}
    tuner = tune.Tuner(
        train,
        param_space=net_space(),
        tune_config=tune.TuneConfig("min", "loss", searcher, **options),
        run_config=tune.RunConfig("job", str(tmp_path), verbose=0, callbacks=[CrashOnce()]),
    )
    with pytest.raises(RuntimeError, match="the driver dies"):
        tuner.fit()
    assert experience.to_dataframe()["trials"].tolist() == [2]
    results = tune.Tuner.restore(str(tmp_path / "job"), train).fit()
    [run] = experience.runs()
    assert sorted(run.scores["loss"]) == sorted(results.get_dataframe()["loss"])
    assert experience.add(results, task=Task("net")) == run.id
