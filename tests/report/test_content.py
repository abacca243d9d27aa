"""What the page holds, read without a browser."""

import ast
import json
import math
import re
from html import unescape
from itertools import accumulate
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from plotly.offline import get_plotlyjs
from ray import tune
from sklearn.svm import SVC

from ray_warmstart import Experience, SMACSearch, Task, WarmStartSearch
from ray_warmstart.report.page import write_run
from ray_warmstart.report.source import PythonSource
from tests.report.searches import SPACE, curves, loss_of, searched
from tests.support.driving import drive


class Page:
    def __init__(self, path):
        self.html = path.read_text("utf-8").partition("</main>")[0]
        self.sections = dict(re.findall(r'<section id="(\w+)">(.*?)</section>', self.html, re.S))

    def text(self, section):
        return " ".join(unescape(re.sub("<.*?>", "", self.sections[section])).split())

    def source(self):
        return unescape(re.search("<pre>(.*?)</pre>", self.html, re.S)[1])

    def figures(self, section):
        """As in a browser, NaN is not JSON."""
        scripts = re.findall(r"<script.*?>(.*?)</script>", self.sections[section])
        return [json.loads(script, parse_constant=pytest.fail) for script in scripts]

    def traces(self, section):
        """For each figure, its traces by name."""
        return [{trace.get("name"): trace for trace in f["data"]} for f in self.figures(section)]

    def table(self, section):
        table = self.sections[section].partition("</table>")[0]
        rows = [re.findall(r"<t[hd]\b.*?>(.*?)</t[hd]>", row) for row in table.split("<tr")[1:]]
        rows = [[unescape(re.sub("<.*?>", "", cell)) for cell in row] for row in rows]
        return pd.DataFrame(rows[1:], columns=rows[0])


def numbers(trace):
    return [position + 1 for position in trace["customdata"]]


@pytest.mark.parametrize(("metric", "mode"), [("loss", "min"), ("score", "max")])
def test_the_page_agrees_with_the_searcher(metric, mode, tmp_path):
    searcher = searched(SPACE, curves, metric, mode)
    page, best = Page(searcher.report(tmp_path / "new" / "report.html")), searcher.best()
    assert f"<b>{best.value:.5g}</b>" in page.sections["recommendation"]
    assert ast.literal_eval(page.source()) == best.config
    assert "15 finished, 1 error, 1 diverged, 1 stopped, 1 running, 1 NaN" in page.html
    assert 'is that of Trial 3, which cannot win, since its status is "stopped"' in page.text(
        "recommendation"
    )

    by_trials, by_time = page.traces("progress")
    assert numbers(by_trials["recommended"]) == [int(best.trial_id[1:])]
    assert [numbers(by_trials[kind]) for kind in ("error", "diverged", "NaN")] == [[1], [2], [5]]
    expected = searcher.progress()[f"best {metric}"].tolist()[4:]
    assert by_trials["best so far"]["y"][5:] == pytest.approx(expected)
    minutes = [*accumulate(np.nan_to_num(trial.seconds) / 60 for trial in searcher.study.log)]
    assert by_time["best so far"]["x"] == pytest.approx(minutes)
    for section in ("progress", "pareto", "curves"):  # the diverged trial flattens none of them
        traces = page.traces(section)[0].values()
        assert max(abs(y) for trace in traces for y in trace["y"] if y is not None) < 20

    name, share = next(searcher.importance().items())
    assert f"{name}{share:.0%}" in page.text("importance")
    assert page.traces("curves")[0]["recommended"]["x"] == [1, 2, 3, 4, None]
    assert page.table("trials").loc[1, metric].lstrip("-") == "1e+12"


def test_the_front_and_the_recommendation_keep_to_the_constraints(tmp_path):
    constraints = ["size <= 120"]
    searcher = searched(
        SPACE, curves, ["loss", "size"], ["min", "min"], outcome_constraints=constraints
    )
    page = Page(searcher.report(tmp_path / "report.html"))
    table, front = page.table("trials"), {*searcher.pareto_front().index}
    assert {f"t{number}" for number in numbers(page.traces("pareto")[0]["Pareto front"])} == front
    assert {*table["Id"][table["Pareto front"] == "yes"]} == front
    assert (table["size"][table["Status"] == "infeasible"].astype(float) > 120).all()
    assert "infeasible" in {*table["Status"]}
    assert f"Trial {searcher.best().trial_id[1:]} again" in page.text("recommendation")


@pytest.mark.parametrize(
    ("sign", "verdict"),
    [(1, "Experience helped."), (-1, "misled the search, and was dropped after")],
)
def test_live_and_stored_reports_say_whether_experience_helped(sign, verdict, tmp_path):
    experience, rates = Experience(tmp_path / "runs"), np.geomspace(1e-4, 1, 15)
    losses = np.array([loss_of({"rate": rate, "width": 9}) for rate in rates])
    results = pd.DataFrame({"rate": rates, "loss": 5 + sign * losses})
    experience.add(results, task=Task("net", "old"), metric="loss", mode="min")
    space, task = {"rate": SPACE["rate"]}, Task("net", "new")
    searcher = WarmStartSearch(space, "loss", "min", task=task, experience=experience, seed=0)
    drive(searcher, lambda config: loss_of(config | {"width": 9}), 12)

    live = Page(searcher.report(tmp_path / "live.html"))
    stored = Page(write_run(tmp_path / "stored.html", experience.runs()[-1]))
    assert verdict in live.text("experience")
    assert sign * float(live.table("experience")["Agreement"].item()) > 0.5
    assert stored.sections["experience"] == live.sections["experience"]
    assert stored.source() == live.source()


def test_an_imported_study_keeps_its_numbers_and_shows_its_best_single_result(tmp_path):
    study = optuna.create_study()
    for x, loss in [(0.8, 0.7), (0.8, 0.1), (0.2, 0.3), (0.8, 0.7)]:
        spaces = {"net/x": optuna.distributions.FloatDistribution(0, 1)}
        study.add_trial(optuna.create_trial(params={"net/x": x}, distributions=spaces, value=loss))
    (experience := Experience(tmp_path)).add(study, task=Task("net", "old"))
    page = Page(write_run(tmp_path / "report.html", *experience.runs()))
    assert page.table("trials")["Trial"].tolist() == ["0", "1", "2", "3"]
    assert "training Trial 2 again" in page.text("recommendation")
    assert "0.1, is that of Trial 1, whose repeats did worse" in page.text("recommendation")
    assert ast.literal_eval(page.source()) == {"net": {"x": 0.2}}


def test_credentials_paths_identifiers_and_data_are_masked_and_named(tmp_path):
    sources = [{"api_key": f"SECRET{i}", "at": f"s3://me:SECRET@bucket/{i}"} for i in range(2)]
    private = {"home": "/data/SECRET", "out": Path("SECRET"), "patient_id": 7654321}
    private |= {"run_name": "SECRET", "train_file": "SECRET.csv", "by": {"/SECRET": 1}}
    private |= {"mrn": 7654321, "account": 7654, "wandb_entity": "SECRET", "auth": "SECRET"}
    keys = {"/SECRET/a": 1, "mix": {"s3://SECRET": tune.uniform(0, 1)}, "samples": 10**7}
    data = {"rows": ["SECRET"] * 500, "frame": pd.DataFrame({"SECRET": [1]})}
    space = SPACE | {"source": tune.choice(sources), "folds": 5, "model_id": "a/b"} | private | data
    path = searched(space | keys, curves, trials=8).report(tmp_path / "report.html")
    assert not re.search("SECRET|7654321", path.read_text("utf-8").replace(get_plotlyjs(), ""))
    config, text = ast.literal_eval(Page(path).source()), Page(path).text("recommendation")
    assert {config[key] for key in private | data} == {...}
    assert (config["folds"], config["model_id"], config["samples"]) == (5, "a/b", 10**7)
    assert "identifiers: source/api_key, source/at, home, out, patient_id, run_name" in text
    assert "objects: rows, frame." in text


def test_classes_functions_and_estimators_are_written_as_source():
    config = {"f": math.sqrt, "kind": int, "model": SVC(C=2), "limit": math.inf, "n": np.int64(3)}
    assert repr(eval(PythonSource(config).text)) == repr(config | {"n": 3})


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | st.floats(allow_nan=False),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.integers(), inner),
)


@given(st.dictionaries(st.text(), VALUES | st.text()))
@example({"/home/ann": 1})
def test_the_source_of_any_plain_configuration_gives_it_back(config):
    source = PythonSource(config)
    assert eval(source.text) == config or source.note


def test_a_long_search_shows_a_sample_that_holds_its_best(tmp_path, monkeypatch):
    monkeypatch.setattr("ray_warmstart.report.page.MOST_CELLS", 1)
    searcher = searched(SPACE, curves, trials=60)
    page = Page(searcher.report(tmp_path / "report.html"))
    assert f"These are {len(page.table('trials'))} of the 60 trials" in page.html
    assert searcher.best().trial_id in {*page.table("trials")["Id"]}


@pytest.mark.parametrize(
    ("values", "ticks"),
    [
        ([0.005, 0.0058, 0.1, 0.11, 0.5], ["0.01", "0.03", "0.1", "0.3"]),
        ([1, 8, 64, 512], ["1", "8", "64", "512"]),
        ([1e-30, 2e-30, 1e-15, 1.0], ["1e-30", "1e-23", "1e-16", "1e-09", "0.01"]),
    ],
)
def test_a_log_axis_has_round_ticks_unless_its_values_are_few_and_apart(values, ticks, tmp_path):
    earlier = pd.DataFrame({"x": values, "loss": range(len(values))})
    space = {"x": tune.loguniform(1e-30, 1e3)}
    searcher = SMACSearch(space, "loss", "min", continue_from=earlier)
    [figure] = Page(searcher.report(tmp_path / "report.html")).figures("slices")
    assert figure["layout"]["xaxis"]["ticktext"] == ticks


def test_a_bad_path_gets_a_clear_error(tmp_path):
    searcher = SMACSearch(SPACE, "loss", "min")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        searcher.report(tmp_path)
    with pytest.raises(ValueError, match="local file"):
        searcher.report("s3://bucket/report.html")
    assert not [*tmp_path.iterdir()]


RESULTS = st.fixed_dictionaries(
    {"loss": st.sampled_from([0.0, 1.0, 1 + 1e-15, -3.0, 1e308, -1e308, math.inf, math.nan])},
    optional={
        "training_iteration": st.sampled_from([0, 1, 1000]),
        "time_total_s": st.sampled_from([0, 0.5, 1e7]),
    },
)
STATUSES = st.sampled_from(["finished", "finished", "failed", "stopped", "interrupted", "running"])
DOMAINS = [
    tune.choice([0]),
    tune.choice([0, 1.5, 10**30]),
    tune.choice([True, "a", (1, 2), math.nan, len]),
    tune.choice([{"a": tune.loguniform(1e-300, 1e300)}, {"b": tune.randint(-1, 1)}, None]),
]


@settings(max_examples=20)
@given(st.sampled_from(DOMAINS), st.lists(st.tuples(STATUSES, st.lists(RESULTS, max_size=2))))
def test_any_search_has_a_page_with_all_its_trials(tmp_path_factory, domain, trials):
    searcher = searched({"x": domain}, lambda _, n: trials[n - 1], trials=len(trials))
    page = Page(searcher.report(tmp_path_factory.getbasetemp() / "any.html"))
    for section in page.sections:
        page.traces(section)
    assert (len(page.table("trials")) if trials else 0) == len(trials)
    assert ("There is none" in page.html) != any(
        status == "finished" and reports and math.isfinite(reports[-1]["loss"])
        for status, reports in trials
    )
