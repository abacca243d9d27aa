import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import make_classification

from ray_warmstart import Experience, Task, search_space
from ray_warmstart.cli import terminal
from tests.support.histories import add, history, net_space

SPACE = {
    "lr": {"loguniform": [1e-5, 1.0]},
    "dropout": {"uniform": [0, 1]},
    "activation": {"choice": ["relu", "tanh", "elu"]},
}
IMPORT = "import runs trials.csv --model net --metric loss --mode min"


@pytest.fixture
def store(cli):
    experience = Experience("runs")
    add(experience, history().assign(date="2024-01-01"), "weekly")
    add(experience, history(1, 20, best_lr=0.1).assign(date="2024-02-01"), "other")
    history(2).to_csv("trials.csv")
    Path("space.json").write_text(json.dumps(SPACE))
    return experience


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "ray_warmstart", "import", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--metric" in done.stdout
    assert loaded & {"click", "ray", "numpy", "pandas", "pyarrow", "tqdm"} == {"click"}


def test_runs_lists_the_store(cli, store):
    frame, listed = store.to_dataframe(), cli("runs runs --json").data
    for key in ("id", "task", "trials", "best", "best_config"):
        assert [row[key] for row in listed] == frame[key].tolist()
    header, row = map(str.split, cli("runs runs --task other").stdout.splitlines())
    assert dict(zip(header, row, strict=True))["trials"] == "20"
    assert cli("runs runs --model svm --json").data == []


def test_import_says_whether_it_added_or_updated_a_run(cli):
    outcomes = []
    for trials in (10, 10, 20):
        history()[:trials].to_csv("trials.csv")
        [row] = cli(f"{IMPORT} --author ann --json").data
        outcomes.append((row["outcome"], row["trials"]))
    assert outcomes == [("added", 10), ("unchanged", 10), ("updated", 20)]
    assert [run.author for run in Experience("runs").runs()] == ["ann"]
    assert "parameters: 'lr', 'dropout', 'activation'" in cli(IMPORT).stdout


def test_a_bad_source_fails_the_command_but_not_the_other_sources(cli):
    history().to_csv("trials.csv")
    result = cli(IMPORT.replace("trials.csv", "lost.csv trials.csv --json"), code=1)
    assert [row["outcome"] for row in result.data] == ["failed", "added"]
    assert "no file or folder lost.csv" in result.stderr


def test_parameters_can_be_named(cli):
    history().assign(seconds=range(40)).to_csv("trials.csv")
    assert cli(f"{IMPORT} -p lr -p dropout --json").data[0]["parameters"] == ["lr", "dropout"]


def test_suggest_gives_what_the_library_does_for_a_space_in_json_or_python(cli, store):
    Path("job.py").write_text("from tests.support.histories import net_space\nprint('noise')")
    expected = store.suggest(Task("net", "weekly"), net_space(), 3)
    for space in ("space.json", "job.py:net_space"):
        assert cli(f"suggest runs --model net --task weekly --space {space} -n 3 --json").data == (
            expected
        )


def test_with_no_space_suggest_keeps_to_what_the_task_tried(cli, store):
    result = cli("suggest runs --model net --task weekly -n 1 --json")
    assert result.data == [pytest.approx(store.to_dataframe()["best_config"][0])]
    assert store.runs()[0].id in result.stderr
    assert "tanh" in cli("suggest runs --model net").stdout


@pytest.mark.parametrize("values", ["2 0.1", "1.0 10.0", "3 5", "1.0 0.3 sqrt", "1 1.0", '"6,4" a'])
def test_the_winners_value_is_suggested_with_its_type(cli, values):
    rows = [f"{value},{i}.5" for i, value in enumerate(values.split())]
    Path("trials.csv").write_text("\n".join(["x,loss", *rows]))
    cli(f"{IMPORT} --task a")
    [config] = cli("suggest runs --model net --task a -n 1 --json").data
    assert json.dumps(config["x"]) == values.split()[0]


def test_a_digest_is_never_given_as_a_value(cli):
    trials = {"data": ["/srv/ann/a", "/srv/ann/b"] * 2, "x": [1, 1, 2, 2], "loss": range(4)}
    pd.DataFrame(trials).to_csv("trials.csv")
    for line in (f"{IMPORT} --json", "runs runs --json", "explain runs --model net --json"):
        assert not re.search(r"#\w{8}|/srv", cli(line).stdout)
    assert "<hidden>" in cli("suggest runs --model net").stdout
    result = cli("suggest runs --model net -n 1 --json")
    assert (result.data, "--space brings it back" in result.stderr) == ([{"x": 1}], True)
    Path("space.json").write_text('{"data": {"choice": ["/srv/ann/b", "/srv/ann/a"]}}')
    assert cli("suggest runs --model net --space space.json -n 1 --json").data == [
        {"data": "/srv/ann/a"}
    ]


def test_suggest_describes_a_table_however_it_was_saved(cli):
    X, y = make_classification(80, 4, random_state=0)
    table = pd.DataFrame(X.round(3)).add_prefix("x").assign(y=pd.Series(y).map({0: "None", 1: "a"}))
    table.to_parquet("a.parquet")
    table.to_csv("b.csv", sep=";", decimal=",")
    text = table.to_csv(index=False).replace("\n", ",\n").replace(",\n", "\n", 1)
    Path("c.csv.gz").write_bytes(gzip.compress(text.encode()))
    task = Task.from_data(table.drop(columns="y"), table["y"], model="svm")
    expected = Experience.builtin().suggest(task, search_space("svm"), 2)
    for name in ("a.parquet", "b.csv", "c.csv.gz"):
        assert cli(f"suggest --model svm --data {name} --target y -n 2 --json").data == expected


def test_a_target_of_prices_is_a_quantity(cli):
    history().to_csv("trials.csv")
    prices = [900 + 71.31 * i for i in range(40)]
    pd.DataFrame({"x": range(40), "y": map("${:,.2f}".format, prices)}).to_csv("cents.csv")
    assert cli(f"{IMPORT} --data cents.csv --target y --json").data[0]["kind"] == "regression"
    pd.DataFrame({"x": range(40), "y": map("{:,.0f}".format, prices)}).to_csv("whole.csv")
    assert "--thousands" in cli(f"{IMPORT} --data whole.csv --target y", code=1).stderr


def test_explain_gives_its_tables(cli, store):
    line = "explain runs --model net --task weekly --space space.json -n 2"
    assert cli(line).stdout.strip() == str(store.explain(Task("net", "weekly"), net_space(), 2))
    data = cli(f"{line} --json").data
    assert [row["task"] for row in data["neighbours"]] == ["weekly", "other"]
    assert data["suggestions"][0]["config"].keys() == SPACE.keys()


def test_report_writes_the_newest_run_or_the_one_named(cli, store):
    older, newer = (run.id for run in store.runs())
    written = cli("report runs --json").data
    assert (written["id"], Path(written["path"]).name) == (newer, f"report-{newer}.html")
    cli(f"report runs {older} -o pages/a.html")
    assert older in Path("pages/a.html").read_text("utf-8")


def test_remove_deletes_all_of_the_runs_or_none(cli, store):
    first, second = (run.id for run in store.runs())
    assert "'lost'" in cli(f"remove runs {first} lost", code=1).stderr
    assert cli(f"remove runs {second} --json").data == {"removed": [second]}
    assert [run.id for run in store.runs()] == [first]


def test_names_cannot_steer_the_terminal(cli):
    name = "a\x1b[2J\nb\udce9"
    add(Experience("runs"), history(), name)
    assert r"a\x1b[2J\nb\udce9" in cli("runs runs").stdout
    assert cli("runs runs --json").data[0]["task"] == name


def test_progress_and_warnings_stay_out_of_the_result(cli, store, monkeypatch):
    monkeypatch.setattr(terminal, "PROGRESS_DELAY", 0)
    assert cli("runs runs").stderr == ""
    Path("runs/torn.run.json.gz").write_text("torn")
    result = cli("runs runs --progress --json")
    assert len(result.data) == 2
    assert "Reading runs" in result.stderr
    assert "Warning: Skipping" in result.stderr


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("runs lost", 1, "no experience to read"),
        ("runs trials.csv", 1, "must be a folder"),
        ("remove lost 1", 1, "no experience to read"),
        ("report runs lost", 1, "no such run"),
        ("import runs trials.csv", 2, "--model"),
        ("import runs trials.csv --model ''", 2, "empty"),
        ("import runs trials.csv --model net", 1, "Give --metric, one of"),
        ("import runs trials.csv --model net --metric loss", 1, "Give --mode"),
        (f"{IMPORT} --experiment a", 1, "leave --experiment out"),
        (f"{IMPORT} -p depth", 1, "No trial has the parameter 'depth'"),
        (f"{IMPORT} --encoding hex", 2, "not an encoding"),
        (f"{IMPORT} --data trials.csv", 2, "--target"),
        (f"{IMPORT} --data trials.csv --target y", 1, "no column 'y'"),
        ("suggest runs --model nets", 1, "known models are: .*net"),
        ("suggest --model svm -n 0", 2, "-n"),
        ("suggest --model svm --space lost.json", 1, "lost.json"),
        ("suggest --model svm --space lost.py", 1, "lost.py:space"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(cli, store, line, code, message):
    result = cli(line, code)
    assert re.search(message, result.stderr)
    assert (result.stdout, len(store.runs()), Path("lost").exists()) == ("", 2, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"C": {"log_uniform": [1, 2]}}', "Did you mean 'loguniform'"),
        ('{"C": {"uniform": ["1", 2]}}', "takes numbers"),
        ('{"C": {"uniform": [1]}}', "upper"),
        ('{"C": {"quniform": [1, 2, 0]}}', "step"),
        ('{"C": {"qrandint": [1, 9, -1]}}', "step"),
        ('{"C": {"uniform": [1, 1e999]}}', "takes numbers"),
        ('{"C": [1, 2]}', "nothing to search"),
        ('{"C": 1, "C": 2}', "twice"),
        ("[]", "an object"),
        ("C: 1", "not JSON"),
    ],
)
def test_a_mistake_in_a_space_is_named(cli, text, message):
    Path("space.json").write_text(text)
    assert message in cli("suggest --model svm --space space.json", code=1).stderr
