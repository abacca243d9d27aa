import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

from benchmarks.__main__ import main
from benchmarks.cold import report as cold_report
from benchmarks.cold import searches as cold
from benchmarks.cold.problems import FUNCTIONS
from benchmarks.paper.report import adtm, different
from benchmarks.support.correlation import distance_correlation
from benchmarks.tables.regret import regrets, trials_to_reach


def trials(**losses):
    return pd.DataFrame(
        {"method": method, "seed": 0, "table": "t", "trial": i, "loss": loss, "test": test}
        for method, pairs in losses.items()
        for i, (loss, test) in enumerate(pairs, start=1)
    )


def test_regret_follows_the_best_validation_loss():
    frame = trials(random=[(5, 6), (9, 10), (7, 2)], warm=[(4, 4), (6, None), (3, 5)])
    seen, unseen = regrets(frame, "loss"), regrets(frame, "test")
    assert seen["warm"].loc["t"].tolist() == [0.25, 0.25, 0]
    assert unseen["warm"].loc["t"].tolist() == [0.5, 0.5, 0.75]
    assert unseen["random"].loc["t"].tolist() == [1, 1, 1]
    assert trials_to_reach(seen["warm"], 0.1) == 3
    assert trials_to_reach(seen["random"], 0.1) is None


def test_unfinished_searches_are_not_averaged():
    whole = trials(random=[(5, 6), (9, 10), (7, 2)])
    with pytest.raises(ValueError, match="unfinished"):
        regrets(pd.concat([whole, whole[:1].assign(seed=1)]), "loss")


def test_adtm_scales_by_the_extremes_of_all_methods():
    aucs = {"a": pd.DataFrame([[0.5] * 5 + [0.9]]), "b": pd.DataFrame([[0.6, 0.8] * 3])}
    assert adtm(aucs)[5].loc[0].tolist() == pytest.approx([1, 0.25])
    assert adtm(aucs)[20].loc[0].tolist() == pytest.approx([0, 0.25])


def test_only_real_differences_survive_the_correction():
    a, b = np.random.default_rng(0).random((2, 30))
    apart = different(pd.DataFrame({"a": a, "copy": a, "b": b, "worse": b + 1}))
    assert apart == {frozenset(("worse", name)) for name in ("a", "copy", "b")}


def test_distances_correlate_only_if_they_agree():
    points, noise = np.random.default_rng(0).random((2, 60, 3))
    assert distance_correlation(5 - 2 * points, points) == "1.000 ± 0.000"
    assert abs(float(distance_correlation(noise, points).split()[0])) < 0.15


@pytest.fixture
def data(tmp_path):
    (tmp_path / "tables").mkdir()
    for seed, name in enumerate(["one", "two"]):
        X, y = make_classification(120, 5, random_state=seed)
        frame = pd.DataFrame(X).rename(columns=str).assign(target=y == 1)
        frame.to_parquet(tmp_path / "tables" / f"{name}.parquet")
    (tmp_path / "tables/index.csv").write_text("name,family\none,wdbc\ntwo,optdigits\n")
    return tmp_path


def test_the_runner_resumes_and_writes_the_page(data):
    page = data / "page.md"
    page.write_text("before\n<!-- lightgbm -->\nstale\n<!-- /lightgbm -->\nafter\n")
    common = ["--work", str(data / "work"), "--page", str(page), "--jobs", "1"]
    journal = data / "work/benchmarks/lightgbm/warm/0/one.json"
    main([*common, "run", str(data), "lightgbm", "--trials", "2"])
    begun = json.loads(journal.read_bytes())
    main([*common, "run", str(data), "lightgbm", "--trials", "3"])
    assert json.loads(journal.read_bytes())[:-1] == begun
    main([*common, "report", str(data), "lightgbm"])
    text = page.read_text("utf-8")
    assert all(word in text for word in ("before", "FLAML zero-shot", "2 tables", "after"))
    assert "stale" not in text
    assert (data / "images/lightgbm.png").read_bytes().startswith(b"\x89PNG")


def test_a_cold_suite_pairs_its_seeds_and_writes_the_page(tmp_path, monkeypatch):
    suite = cold.Suite(["ackley-5", "levy-5"], ["random", "tpe", "smac"], 10, seeds=2, pending=2)
    monkeypatch.setitem(cold.SUITES, "cold", suite)
    page = tmp_path / "page.md"
    page.write_text("<!-- cold -->\n<!-- /cold -->\n")
    common = ["--work", str(tmp_path), "--page", str(page), "--jobs", "1"]
    main([*common, "run", str(tmp_path), "cold"])
    main([*common, "report", str(tmp_path), "cold"])
    assert "SMACSearch against Optuna TPE" in page.read_text("utf-8")
    curves = cold_report.read(tmp_path, tmp_path / "benchmarks", "cold")[0]
    by_method = curves[10].unstack("method")
    assert by_method["random"].equals(by_method["tpe"])  # TPE's first ten are the same draws
    assert (curves > 0).all(axis=None)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_test_function_has_the_minimum_that_regret_assumes(name):
    assert FUNCTIONS[name](np.zeros(7)) == pytest.approx(0, abs=1e-12)
    assert all(FUNCTIONS[name](x) > 0 for x in np.random.default_rng(0).normal(size=(50, 7)))


def test_a_family_in_the_experience_is_never_evaluated(data):
    (data / "tables/index.csv").write_text("name,family\none,wdbc\nAustralian,wdbc\n")
    with pytest.raises(ValueError, match="knows the families of: one"):
        main(["--work", str(data / "work"), "run", str(data), "lightgbm"])
