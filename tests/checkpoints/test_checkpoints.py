import errno
import os
import pickle

import pandas as pd
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import fs
from ray import cloudpickle, tune

from ray_warmstart import Experience, HyperUCBScheduler, LAMCTSSearch, SMACSearch, Task
from ray_warmstart import WarmStartSearch as Warm
from ray_warmstart.checkpoints.filesystems import dump_filesystem, load_filesystem
from tests.support.driving import as_tune_passes, bowl, bowl_space, drive
from tests.support.histories import net_loss, net_space, recording

pytestmark = pytest.mark.filterwarnings("ignore:There is no experience")

constants = st.none() | st.integers(0, 9) | st.sampled_from(["a", "__slot", len])
domains = st.sampled_from([tune.uniform(0, 1), tune.lograndint(1, 99), tune.qrandn(0, 1, 0.5)])
nodes = st.recursive(
    constants | domains,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(tune.choice)
        | st.lists(inner, max_size=2)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from("pq"), inner)
    ),
    max_leaves=6,
)


def is_plain(value):
    if type(value) in (dict, list, tuple):
        return all(map(is_plain, value.items() if type(value) is dict else value))
    return value is len or type(value) in (str, bytes, int, float, bool, type(None))


@given(nodes)
def test_any_space_is_saved_in_built_in_types_and_goes_on_exactly(node):
    original = SMACSearch({"x": tune.uniform(0, 1), "node": node}, "loss", "min", seed=0)
    drive(original, lambda config: config["x"], 3)
    state = original.get_state()
    assert is_plain(state)
    (restored := SMACSearch()).set_state(state)
    assert drive(restored, len, 3, first=3) == drive(original, len, 3, first=3)


def test_what_waits_for_the_space_is_saved_too():
    earlier = pd.DataFrame({"x": [0], "loss": [5.0]})
    original = SMACSearch(points_to_evaluate=[{"x": 3}], continue_from=earlier)
    original.add_evaluated_point({"x": 1}, 4.0)
    assert is_plain(original.get_state())
    restored = pickle.loads(pickle.dumps(original))
    restored.set_search_properties("loss", "min", {"x": tune.randint(0, 4)})
    assert drive(restored, len, 5) == [{"x": 3}, {"x": 2}]
    assert restored.progress()["loss"].tolist() == [4, 5, 1, 1]


def test_an_option_that_is_newer_than_a_checkpoint_gets_its_default():
    state = LAMCTSSearch(bowl_space(), "loss", "min", seed=0, leaf_size=4).get_state()
    del state["options"]["leaf_size"]
    (restored := LAMCTSSearch()).set_state(state)
    assert restored.get_state()["options"]["leaf_size"] == 20


@pytest.mark.parametrize("make", [SMACSearch, HyperUCBScheduler])
def test_a_full_disk_leaves_the_previous_checkpoint_whole(make, tmp_path, monkeypatch):
    make(metric="loss", mode="min").save(path := tmp_path / "checkpoint")
    before = path.read_bytes()

    def fill_the_disk(state, file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(cloudpickle, "dump", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        make(metric="auc", mode="max").save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"space": net_space() | {"dropout": tune.uniform(0, 0.5)}}, "another space"),
        ({"space": net_space() | {"activation": tune.choice([*"abc"])}}, "another space"),
        ({"space": bowl_space()}, "another space"),
        ({"metric": "auc"}, "metric='loss', not 'auc'"),
        ({"mode": "max"}, "mode='min', not 'max'"),
        ({"task": Task("svm", "weekly")}, "same task"),
        ({"task": Task("net", "daily")}, "same task"),
        ({"experience": "other"}, "in the store .*runs, not .*other"),
    ],
)
def test_a_checkpoint_of_another_search_is_refused(change, message, tmp_path):
    drive(original := recording(Experience(tmp_path / "runs")), net_loss, 2)
    original.save(path := tmp_path / "checkpoint")
    options = {"space": net_space(), "metric": "loss", "mode": "min", "task": Task("net", "weekly")}
    options |= change | {"experience": Experience(tmp_path / change.get("experience", "runs"))}
    before = (searcher := Warm(**options)).get_state()
    with pytest.raises(ValueError, match=message):
        searcher.restore(path)
    assert searcher.get_state() == before


@pytest.mark.parametrize("make", [LAMCTSSearch, HyperUCBScheduler])
def test_a_checkpoint_of_another_class_is_refused(make, tmp_path):
    SMACSearch().save(path := tmp_path / "checkpoint")
    with pytest.raises(ValueError, match="checkpoint of a SMACSearch"):
        make().restore(path)


@pytest.mark.parametrize("state", [[1], {"format": 99}, {"_format": 2}])
def test_a_foreign_or_newer_checkpoint_is_refused(state, tmp_path):
    (tmp_path / "checkpoint").write_bytes(pickle.dumps(state))
    with pytest.raises(ValueError, match="not from ray_warmstart, or from a newer"):
        SMACSearch().restore(tmp_path / "checkpoint")


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_checkpoint_that_is_cut_short_is_named(share, tmp_path):
    SMACSearch(bowl_space()).save(path := tmp_path / "checkpoint")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match="checkpoint is cut short"):
        SMACSearch().restore(path)


def test_a_choice_that_has_grown_goes_on_as_it_was_saved(tmp_path):
    old = {"a": tune.loguniform(0.1, 1), "b": tune.choice(["x", "y"])}
    drive(original := SMACSearch(old, "loss", "min"), lambda config: config["a"], 2)
    original.save(path := tmp_path / "checkpoint")
    restored = SMACSearch({"a": tune.choice([0, 0.1, 1]), "b": tune.choice(["w", "x", "y"])})
    with pytest.warns(UserWarning, match="other values for 'a', 'b'"):
        restored.restore(path)
    assert restored.suggest("next") == original.suggest("next")


def test_the_longest_choice_is_restored(tmp_path):
    space = {"word": tune.choice([f"word {i}" for i in range(10_000)])}
    (original := SMACSearch(space, "loss", "min")).save(tmp_path / "checkpoint")
    (restored := SMACSearch(space, "loss", "min")).restore(tmp_path / "checkpoint")
    assert restored.suggest("next") == original.suggest("next")


def test_a_restore_keeps_the_callers_constants_and_names_the_options_it_overrides(tmp_path):
    drive(original := SMACSearch(bowl_space() | {"data": "old"}, "loss", "min", seed=1), bowl, 2)
    original.save(path := tmp_path / "checkpoint")
    restored = SMACSearch(bowl_space() | {"data": "new"}, seed=2)
    with pytest.warns(UserWarning, match="seed=1, not 2"):
        restored.restore(path)
    assert restored.suggest("next") == original.suggest("next") | {"data": "new"}


@pytest.mark.parametrize(
    "make",
    [
        lambda: fs.FileSystem.from_uri(
            "s3://planted:planted@b/p?region=r&endpoint_override=127.0.0.1:1"
        )[0],
        lambda: fs.SubTreeFileSystem(
            "b/p",
            fs.S3FileSystem(
                access_key="planted", secret_key="planted", session_token="planted", region="r"
            ),
        ),
        lambda: fs.GcsFileSystem(
            access_token="planted", credential_token_expiration=pd.Timestamp("2100-01-01")
        ),
        lambda: fs.AzureFileSystem("account", account_key="planted0"),
        lambda: fs.AzureFileSystem(
            "account", client_id="c", tenant_id="t", client_secret="planted"
        ),
    ],
    ids=["uri", "s3", "gcs", "azure", "service principal"],
)
def test_a_cloud_file_system_is_saved_without_its_keys(make):
    """Making one contacts nothing."""
    assert b"planted" in pickle.dumps(original := make())
    assert b"planted" not in pickle.dumps(data := dump_filesystem(original))
    assert dump_filesystem(load_filesystem(data)) == data


def test_a_searcher_is_saved_without_the_keys_of_its_store(tmp_path):
    options = dict.fromkeys(["key", "passphrase", "pwd"], "planted")
    options["client_kwargs"] = {"endpoint_url": "http://me:planted@host", "cookies": "planted"}
    memory = fs.PyFileSystem(fs.FSSpecHandler(MemoryFileSystem(**options)))
    store = Experience(str(tmp_path), filesystem=memory)
    drive(searcher := recording(store), net_loss, 2)
    searcher.save(tmp_path / "checkpoint")
    assert b"planted" not in (tmp_path / "checkpoint").read_bytes() + pickle.dumps(searcher)
    drive(pickle.loads(pickle.dumps(searcher)), net_loss, 1, first=2)
    assert store.to_dataframe()["trials"].tolist() == [3]


def test_a_file_system_of_the_users_own_comes_from_the_caller(tmp_path):
    class Handler(fs.FSSpecHandler):
        password = "planted"

    store = Experience(str(tmp_path), filesystem=fs.PyFileSystem(Handler(MemoryFileSystem())))
    drive(searcher := recording(store), net_loss, 2)
    searcher.save(path := tmp_path / "checkpoint")
    assert b"planted" not in path.read_bytes()
    (restored := recording(store)).restore(path)
    drive(restored, net_loss, 1, first=2)
    assert store.to_dataframe()["trials"].tolist() == [3]
    with pytest.warns(UserWarning, match="goes on without that store"):
        assert len(drive(pickle.loads(pickle.dumps(restored)), net_loss, 1, first=3)) == 1


def test_what_a_function_drew_for_a_trial_is_saved_only_if_harmless(tmp_path):
    drawn = {"db": "postgres://me:planted@host/db", "token": "planted", "twice": 4}
    space = as_tune_passes(net_space() | dict.fromkeys(drawn, tune.sample_from(len)))
    (searcher := recording(Experience(tmp_path), space)).suggest("a")
    searcher.on_trial_complete("a", {"loss": 1, "config": drawn})
    assert b"planted" not in pickle.dumps(searcher)
    assert searcher.study.log.names["a"].config["twice"] == 4


def test_a_file_system_keeps_its_endpoint():
    original = fs.AzureFileSystem("account", blob_storage_authority="127.0.0.1:10000")
    assert b"127.0.0.1:10000" in pickle.dumps(load_filesystem(dump_filesystem(original)))


def test_an_earlier_experiment_waits_without_its_credentials():
    urls = ["postgres://me:planted@a/db", "postgres://me:planted@b/db"]
    earlier = pd.DataFrame({"db": urls[:1], "api_key": "planted", "loss": 1})
    saved = pickle.dumps(SMACSearch(continue_from=earlier))
    assert b"planted" not in saved
    restored = pickle.loads(saved)
    restored.set_search_properties("loss", "min", {"db": tune.choice(urls), "api_key": "planted"})
    assert [config["db"] for config in drive(restored, len, 2)] == urls[1:]
