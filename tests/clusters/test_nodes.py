"""A head and two workers as separate nodes, each with its own network if the tests are root."""

import json
import subprocess
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import psutil
import pytest
import yaml
from ray import tune

from benchmarks.clusters.faults import survive
from cluster.rehearse import HERE, Cluster, can_isolate
from ray_warmstart import Experience
from tests.support.programs import eventually, free_port, program

pytestmark = pytest.mark.timeout(300)

FETCH = """
import sys, requests
response = requests.get(sys.argv[1], headers={"Authorization": f"Bearer {sys.argv[2]}"})
print(response.text if response.ok else response.status_code)
"""
SHARE_GPUS = """
import pathlib, sys, time, ray
from ray import tune
from ray_warmstart import SMACSearch

def train(config):
    node = ray.get_runtime_context().get_node_id()
    pathlib.Path(folder, f"{config['x']}.trial").write_text(f"{node} {ray.get_gpu_ids()}")
    while len(list(pathlib.Path(folder).glob("*.trial"))) < 4:  # all must be placed at once
        time.sleep(0.1)
    return {"loss": config["x"]}

folder = sys.argv[1]
tune.Tuner(
    tune.with_resources(train, {"cpu": 0.25, "gpu": 0.5}),
    param_space={"x": tune.uniform(0, 1)},
    tune_config=tune.TuneConfig("min", "loss", SMACSearch(), num_samples=4),
    run_config=tune.RunConfig(storage_path=folder, verbose=0),
).fit()
"""


@pytest.fixture(scope="module")
def nodes():
    """Ray's own start can fail before any of our code runs, so it gets two tries."""
    with ExitStack() as stack:
        try:
            cluster = stack.enter_context(Cluster(gpus=1, namespaces=can_isolate()))
        except RuntimeError as error:
            warnings.warn(str(error), stacklevel=1)
            cluster = stack.enter_context(Cluster(gpus=1, namespaces=can_isolate()))
        yield cluster


def fetch(nodes, url, token=""):
    """From the head's network: the JSON, or else the status, or None if nothing listens."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    text = nodes.run([sys.executable, "-c", FETCH, url, token], **pipes).communicate()[0]
    return json.loads(text or "null")


def start_prometheus(nodes, folder):
    """With the configuration that ships, for this cluster's address and token."""
    config = (HERE / "monitoring" / "prometheus.yaml").read_text()
    config = config.replace("http://head:8265", nodes.dashboard)
    config = config.replace("/run/secrets/ray_token", str(nodes.token_path))
    (folder / "prometheus.yml").write_text(config)
    address = f"127.0.0.1:{free_port()}"
    return nodes.run(
        [program("prometheus"), f"--web.listen-address={address}"], cwd=folder
    ), address


def test_the_submitted_job_records_and_shows_its_progress(nodes, tmp_path):
    prometheus, address = start_prometheus(nodes, tmp_path)
    job = nodes.submit([tmp_path, "--trials=24", "--parallel=3"], stdout=subprocess.PIPE, text=True)
    log = job.communicate()[0]
    assert job.returncode == 0, log

    trials = tune.ExperimentAnalysis(str(tmp_path / "results" / "xgboost")).dataframe()
    [run] = Experience(tmp_path / "runs").runs()
    assert sorted(run.scores["loss"]) == pytest.approx(sorted(trials["loss"]))
    assert (len(run), run.kind) == (24, "classification")
    summary = f"xgboost: 24 trials ended, best loss {trials['loss'].min():.5g}"
    assert summary in log

    url = f"{nodes.dashboard}/api/v0/actors?limit=1000"
    assert fetch(nodes, url, "wrong") == 403
    actors = fetch(nodes, url, nodes.token_path.read_text())["data"]["result"]["result"]
    assert any(actor["name"].startswith(summary) for actor in actors)

    def values(query):
        query = urlencode({"query": query.replace("$experiment", "xgboost")})
        answer = fetch(nodes, f"http://{address}/api/v1/query?{query}")
        return [float(series["value"][1]) for series in answer["data"]["result"]]

    panels = json.loads((HERE / "monitoring" / "dashboard.json").read_bytes())["panels"]
    queries = {panel["title"]: panel["targets"][0]["expr"] for panel in panels}
    del queries["Expected gain"], queries["Trials on the Pareto front"]  # too few trials finish
    stopped = int((trials["training_iteration"] < 9).sum())
    final = [0, 0, 0, 0, *sorted([stopped, 24 - stopped])]
    eventually(lambda: sorted(values(queries["Trials by state"])) == final)
    shown = {title: eventually(lambda q=query: values(q)) for title, query in queries.items()}
    assert shown["Best value"] == pytest.approx([trials["loss"].min()])
    assert shown["Training saved"] == pytest.approx([1 - trials["training_iteration"].mean() / 9])
    assert max(shown["Trials judged at each rung"]) == 24
    assert values('count({__name__=~"ray_warmstart_.+"})') in ([5 + 6 + 3], [6 + 6 + 3])
    nodes.kill(prometheus)


def test_the_compose_files_health_check_needs_no_token(nodes):
    head = yaml.safe_load((HERE / "compose.yaml").read_bytes())["services"]["head"]
    url = head["healthcheck"]["test"][-1].replace("http://127.0.0.1:8265", nodes.dashboard)
    visit = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
    assert nodes.run([sys.executable, "-c", visit, url]).wait() == 0


def test_trials_share_the_workers_logical_gpus(nodes, tmp_path):
    assert nodes.run([sys.executable, "-c", SHARE_GPUS, tmp_path]).wait() == 0
    places = sorted(path.read_text() for path in tmp_path.glob("*.trial"))
    assert places[0] == places[1] != places[2] == places[3]
    assert all(place.endswith(("[0]", "['0']")) for place in places)


def test_killed_drivers_and_a_killed_worker_lose_nothing(nodes, tmp_path):
    """`survive` fails unless trials report from every node."""
    found = survive(nodes, "warm", tmp_path, trials=60, kills=2, seed=4)
    assert found.pop("Failed") <= found.pop("Met the lost node") >= 1
    assert found.pop("Trials") == 60
    assert found.pop("Saved before a kill") > 0
    del found["Store also has"], found["Torn snapshots"]
    assert set(found.values()) == {0}


@pytest.mark.usefixtures("cluster")
def test_the_rehearsal_listens_on_loopback_and_stops_only_its_own_processes(tmp_path):
    others = [p for p in psutil.Process().children() if p.name() in ("raylet", "gcs_server")]
    command = [sys.executable, Path(HERE, "rehearse.py"), tmp_path, "--workers=1"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as script:
        assert "dashboard" in script.stdout.readline()
        own = script.children(recursive=True)
        listening = [c for c in psutil.net_connections() if c.status == "LISTEN"]
        addresses = {c.laddr.ip for c in listening if c.pid in {p.pid for p in own}}
        script.terminate()
    assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}

    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    eventually(lambda: not any(map(is_alive, own)))
    assert len(others) == 2
    assert all(map(is_alive, others))
