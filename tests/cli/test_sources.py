"""Importing from the storage of Tune, Optuna and MLflow, as those libraries write it."""

import json
import math
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import optuna
import pytest
from sqlalchemy.dialects import mssql

from ray_warmstart import Experience, SMACSearch, Task
from ray_warmstart.importers import read_results
from ray_warmstart.importers.mlflow import from_runs, in_database, on_server
from tests.support.histories import history, net_loss, net_space

GOAL = "--model net --metric val/loss --mode min --json"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def test_a_folder_of_tune_experiments(cli):
    for name, trial in [("a", 1), ("a", 2), ("b", 3)]:
        (folder := Path("results", name, f"trial{trial}")).mkdir(parents=True)
        result = {"config": {"x": trial}, "val": {"loss": trial}}
        (folder / "result.json").write_text(json.dumps(result))
    assert "one of: 'a', 'b'" in cli(f"import runs results {GOAL}", code=1).stderr
    [row] = cli(f"import runs results/b {GOAL}").data
    assert (row["task"], row["best"]) == ("b", 3)
    rows = cli(f"import runs results --all {GOAL}").data
    assert [(r["outcome"], r["trials"]) for r in rows] == [("added", 2), ("unchanged", 1)]


def test_a_trials_folder_does_not_reveal_its_configuration(cli):
    for x, result in enumerate(['{"loss": 1}', ""]):
        (folder := Path("job", f"train_{x}_api_key=SECRET,x={x}")).mkdir(parents=True)
        (folder / "params.json").write_text(json.dumps({"api_key": "SECRET", "x": x}))
        (folder / "result.json").write_text(result)
    cli("import runs job --model net --metric loss --mode min")
    [run] = Experience("runs").runs()
    assert len({*run.trial_ids}) == 2
    assert "SECRET" not in repr(run)


@pytest.mark.parametrize("source", ["sqlite:///a/my.db", "a/my.db", "a/my.log"])
def test_optunas_storage_gives_the_run_that_its_study_does(cli, source):
    Path("a").mkdir()
    journal = optuna.storages.journal
    storage = "sqlite:///a/my.db"
    if source.endswith("log"):
        storage = journal.JournalStorage(journal.JournalFileBackend(source))
    optuna.create_study(storage=storage, study_name="empty")
    study = optuna.create_study(storage=storage, study_name="birds", direction="maximize")
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), 4)
    before = contents("a")
    birds, empty = cli(f"import runs {source} --model net --all --json", code=1).data
    assert (birds["task"], birds["mode"], birds["best"]) == ("birds", "max", study.best_value)
    assert "no finished trials" in empty["error"]
    assert "'birds', 'empty'" in cli(f"import runs {source} --model net --study x", code=1).stderr
    add, task = Experience("other").add, Task("net", "birds")
    assert add(study, task=task) == add(source, task=task, experiment="birds") == birds["id"]
    assert contents("a") == before


@pytest.fixture(scope="module", params=["folder", "database"])
def tracked(request, tmp_path_factory):
    """The URI of an MLflow store with a search in it, its folder, and MLflow's own table of it."""
    root = tmp_path_factory.mktemp("mlflow")
    uri = (root / "mlruns").as_uri() if request.param == "folder" else f"sqlite:///{root}/mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        patch.setenv("MLFLOW_TRACKING_URI", uri)
        patch.chdir(root)
        import mlflow

        client = mlflow.MlflowClient()
        birds, deleted = map(client.create_experiment, ["birds", "deleted"])

        def log(params, losses, status="FINISHED", parent=None, experiment=birds, **tags):
            tags |= {"mlflow.parentRunId": parent} if parent else {}
            run = client.create_run(experiment, 1_700_000_000_000, tags).info.run_id
            for key, value in params.items():
                client.log_param(run, key, value)
            for step, loss in reversed([*enumerate(losses)]):
                client.log_metric(run, "val/loss", loss, step=step)
            client.set_terminated(run, status, 1_700_000_100_000)
            return run

        search = log({"lr": 0.5, "trials": 6}, [0.0])
        best = {"lr": 0.01, "net/layers": [8, 8], "depth": None, "norm": True, "kind": "adam"}
        winner = log(best, [0.1, 0.25], parent=search)
        log(best | {"fold": 0}, [0.01], parent=winner)
        other = {"lr": 0.1, "net/layers": [4], "depth": 3, "norm": False, "kind": "sgd"}
        log(other, [0.6, 0.5], parent=search)
        log(other | {"lr": 0.7}, [0.2, 0.04], parent=search, state="PRUNED")
        log(other | {"lr": 0.2}, [0.3, 0.02], "KILLED", search)
        log(other | {"lr": 0.3}, [0.3, math.nan], parent=search)
        log(other | {"lr": 0.4}, [0.3, -math.inf], parent=search)
        client.delete_run(log(other | {"lr": 0.6}, [0.03]))
        log(other, [0.0], experiment=deleted)
        client.delete_experiment(deleted)
        frame = mlflow.search_runs([birds])
        log(best, [])  # the final refit
        log(best | {"lr": 0.9}, [0.05])  # a try of one step
    return uri, root, frame


def test_an_mlflow_store_gives_its_trials_and_is_left_as_it_was(cli, tracked):
    uri, root, frame = tracked
    before = contents(root)
    [row] = cli(f"import runs {uri} {GOAL}").data
    assert (row["task"], row["trials"], row["failed"], row["best"]) == ("birds", 7, 3, 0.25)
    best = {"lr": 0.01, "net/layers": [8, 8], "depth": None, "norm": True, "kind": "adam"}
    assert (row["best_config"], row["created"][:10]) == (best, "2023-11-14")
    frame.to_csv("runs.csv")
    assert {*frame["tags.mlflow.runName"]} & {*Experience("runs").runs()[0].trial_ids}
    [path] = [path for path in root.iterdir() if path.name == uri.rpartition("/")[2]]
    again = cli(f"import runs {path} runs.csv --task birds {GOAL}").data
    assert [row["outcome"] for row in again] == ["unchanged"] * 2
    assert contents(root) == before


def test_mlflows_client_gives_what_its_store_does(tracked, monkeypatch):
    """The client reads a server, and is given the store in its place."""
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    [(_, read)] = on_server(tracked[0])
    served, stored = (
        [(trial.id, trial.status, repr(trial.budget)) for trial in results.trials]
        for results in (from_runs(read, ()), read_results(tracked[0]))
    )
    assert served == stored


def test_mlflows_queries_quote_what_sql_server_reserves():
    queries = []

    class Server:
        def rows(self, query):
            queries.append(str(query.compile(dialect=mssql.dialect())))
            return [(1, "birds")] if len(queries) == 1 else []

    [(_, read)] = in_database(Server())
    read()
    assert re.findall(r"\S*\bkey\b\S?", " ".join(queries)) == [
        f"{table}.[key]" for table in ("latest_metrics", "params", "tags")
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("sqlite:///lost/my.db", "no database at"),
        ("sqlite:///text.db", "not a database"),
        ("other.db", "holds no Tune trials, Optuna studies or MLflow runs"),
        ("postgresql+lost://ann:secret@/runs", "cannot be read"),
        ("book.xlsx", "Save the table as CSV"),
    ],
)
def test_what_cannot_be_imported_is_named_and_left_as_it_was(cli, source, message):
    Path("text.db").write_text("some text that is long enough to be read as a header " * 3)
    Path("book.xlsx").write_bytes(b"PK\x03\x04")
    with closing(sqlite3.connect("other.db")) as connection:
        connection.execute("CREATE TABLE sales (price)")
    before = contents(".")
    result = cli(f"import runs {source} {GOAL}", code=1)
    assert message in result.stderr
    assert "secret" not in result.output
    assert contents(".") == before


def test_a_search_continues_from_a_file(tmp_path):
    (frame := history(trials=8)).to_csv(path := tmp_path / "trials.csv.gz")
    searcher = SMACSearch(net_space(), "loss", "min", continue_from=path)
    assert searcher.progress()["loss"].tolist() == [*map(net_loss, frame.to_dict("records"))]
