"""Stores that many jobs write, that lie on object storage, or that fail."""

import errno
import multiprocessing
import os
import runpy
import signal
import socket
import subprocess
import warnings
from concurrent.futures import ProcessPoolExecutor

import pytest
from pyarrow import fs
from ray import tune

from cluster.rehearse import HERE
from ray_warmstart import Experience, Task, WarmStartSearch
from tests.support.driving import drive
from tests.support.histories import add, history, net_loss, net_space, recording
from tests.support.programs import eventually, free_port, program

pytestmark = pytest.mark.filterwarnings("ignore:There is no experience")

KEY, SECRET = "test-key", "test-secret"


def record(path, seed, start):
    searcher = recording(Experience(path), seed=seed)
    start.wait()
    with warnings.catch_warnings(action="error", category=UserWarning):
        return [net_loss(config) for config in drive(searcher, net_loss, 8)]


def tuner(train, experience, folder, samples, callbacks=None):
    searcher = WarmStartSearch(task=Task("net"), experience=experience)
    options = {"num_samples": samples, "max_concurrent_trials": 1, "reuse_actors": True}
    return tune.Tuner(
        train,
        param_space=net_space(),
        tune_config=tune.TuneConfig("min", "loss", searcher, **options),
        run_config=tune.RunConfig("job", str(folder), verbose=0, callbacks=callbacks),
    )


class Minio:
    """A real S3 server on loopback."""

    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        options = f"scheme=http&endpoint_override=127.0.0.1:{self._port}&region=us-east-1"
        self.uri = f"s3://{KEY}:{SECRET}@team/runs?{options}"
        (folder / "team").mkdir(parents=True)

    def start(self):
        env = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
        env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        command = [program("minio"), "server", "--address", f"127.0.0.1:{self._port}", self._folder]
        self._process = subprocess.Popen(command, env=os.environ | env)
        eventually(self._is_ready)

    def stop(self):
        self._process.send_signal(signal.SIGKILL)
        self._process.wait()

    def _is_ready(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self._port)) == 0


@pytest.fixture
def minio(tmp_path):
    server = Minio(tmp_path / "s3")
    server.start()
    yield server
    server.stop()


class Faulty(fs.FSSpecHandler):
    """A local disk whose files cannot be written while `self.flag` names an error."""

    def __init__(self, flag):
        from fsspec.implementations.local import LocalFileSystem

        super().__init__(LocalFileSystem())
        self.flag = flag

    def open_output_stream(self, path, metadata):
        if self.flag.exists():
            with super().open_output_stream(path, metadata) as file:
                file.write(b"half")
            code = getattr(errno, self.flag.read_text())
            raise OSError(code, os.strerror(code))
        return super().open_output_stream(path, metadata)


def test_eight_processes_record_into_one_store_at_once(tmp_path):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "ray_warmstart.transfer.prior"])
    with context.Manager() as manager, ProcessPoolExecutor(8, context) as pool:
        losses = list(pool.map(record, [tmp_path] * 8, range(8), [manager.Barrier(8)] * 8))
    stored = [run.scores["loss"].tolist() for run in Experience(tmp_path).runs()]
    assert sorted(stored) == sorted(losses)


def test_a_team_shares_a_bucket(minio):
    first = add(Experience(minio.uri), history())
    drive(recording(Experience(minio.uri)), net_loss, 3)
    experience = Experience(minio.uri)
    assert experience.to_dataframe()["trials"].tolist() == [40, 3]
    assert len(experience.explain(Task("net"), net_space()).neighbours) == 2
    experience.remove(first)
    assert Experience(minio.uri).to_dataframe()["trials"].tolist() == [3]
    assert SECRET not in repr(experience)
    with pytest.raises(OSError, match="cannot be recorded"):
        recording(Experience(minio.uri.replace("@team", "@nothing"))).suggest("first")


def test_a_bucket_takes_a_large_runs_supplements(minio, monkeypatch):
    monkeypatch.setattr("ray_warmstart.store.recorder.SMALL_RUN", 1)
    drive(recording(experience := Experience(minio.uri)), net_loss, 4)
    [run] = Experience(minio.uri).runs("net")
    assert len(run) == 4
    experience.remove(run.id)
    left = experience.folder.filesystem.get_file_info(fs.FileSelector("team", recursive=True))
    assert not any(info.is_file for info in left)


class Outage(tune.Callback):
    """From the first trial's end to the fourth's."""

    def __init__(self, begin, end):
        self._events = {1: begin, 4: end}

    def __getstate__(self):
        return {}

    def on_trial_complete(self, iteration, trials, **info):
        self._events.get(len(trials), lambda: None)()


def check_an_outage(experience, folder, begin, end):
    job = tuner(lambda c: {"loss": c["dropout"]}, experience, folder, 6, [Outage(begin, end)])
    with pytest.warns(UserWarning, match="cannot be recorded") as caught:
        results = job.fit()
    assert sum("cannot be recorded" in str(warning.message) for warning in caught) == 1
    [run] = experience.runs()
    assert (len(results), results.num_errors) == (6, 0)
    assert sorted(run.scores["loss"]) == sorted(results.get_dataframe()["loss"])


@pytest.mark.usefixtures("cluster", "snapshots")
@pytest.mark.parametrize("error", ["ENOSPC", "EACCES"])
def test_a_disk_that_is_full_or_unwritable_for_a_while(error, tmp_path, monkeypatch):
    monkeypatch.setattr("ray_warmstart.store.recorder.WAIT_FACTOR", 0)
    flag, store = tmp_path / "flag", tmp_path / "runs"
    experience = Experience(store, filesystem=fs.PyFileSystem(Faulty(flag)))
    check_an_outage(experience, tmp_path, lambda: flag.write_text(error), flag.unlink)
    assert not list(store.rglob("*.part"))


@pytest.mark.usefixtures("cluster", "snapshots")
def test_a_bucket_that_is_unreachable_for_a_while(minio, tmp_path):
    check_an_outage(Experience(minio.uri), tmp_path, minio.stop, minio.start)


@pytest.mark.usefixtures("cluster")
def test_the_cluster_job_keeps_results_and_experience_in_a_bucket(minio, capsys):
    main = runpy.run_path(str(HERE / "job.py"))["main"]
    for _ in range(2):  # the second finds nothing left to do
        main(minio.uri, trials=2, parallel=1)
        assert "2 trials, of which 0 failed" in capsys.readouterr().out
    assert Experience(minio.uri).to_dataframe()["trials"].tolist() == [2]


@pytest.mark.usefixtures("cluster")
def test_a_restored_job_takes_the_stores_keys_from_its_own_storage(minio, tmp_path):
    results, failed = minio.uri.replace("/runs?", "/results?"), tmp_path / "failed"

    def train(config):
        if not failed.exists():
            failed.touch()
            raise RuntimeError("it lost its node")
        return {"loss": 0.5}

    tuner(train, Experience(minio.uri), results, 1).fit()
    bucket, _ = fs.FileSystem.from_uri(results)
    files = bucket.get_file_info(fs.FileSelector("team/results/job"))
    [saved] = [file.path for file in files if file.base_name.startswith("searcher-state")]
    assert SECRET.encode() not in bucket.open_input_stream(saved).read()
    job = results.replace("/results?", "/results/job?")
    tune.Tuner.restore(job, train, param_space=net_space(), resume_errored=True).fit()
    assert Experience(minio.uri).to_dataframe()["best"].tolist() == [0.5]


@pytest.mark.usefixtures("cluster")
def test_a_bad_path_fails_before_the_first_trial(tmp_path):
    (tmp_path / "file").touch()
    job = tuner(
        lambda _: (tmp_path / "ran").touch(), Experience(tmp_path / "file/runs"), tmp_path, 1
    )
    with pytest.raises(OSError, match=r"cannot be recorded.*read_only"):
        job.fit()
    assert not (tmp_path / "ran").exists()


def test_a_read_only_store_advises_and_never_changes(tmp_path):
    add(Experience(tmp_path), history())
    shared = Experience(tmp_path, read_only=True)
    advised = shared.suggest(Task("net", "weekly"), net_space(), 1)
    assert net_loss(drive(recording(shared), net_loss, 2)[0]) == pytest.approx(
        net_loss(*advised), abs=0.1
    )
    with pytest.raises(PermissionError, match="read-only"):
        add(shared, history(1))
    assert len(shared.runs()) == 1
    with pytest.raises(FileNotFoundError, match="Check the path"):
        Experience(tmp_path / "typo", read_only=True)
