import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from xgboost import XGBClassifier, XGBRegressor

from ray_warmstart import Task, WarmStartSearch, search_space
from ray_warmstart.builder.tables import read_table
from ray_warmstart.builder.trainers import trainer
from ray_warmstart.builder.trainers.boosting import Stopping
from ray_warmstart.experience.builder import Budget, Limits, build_experience

SMALL = Budget(explore=3, tune=2, candidates=2)


@pytest.fixture
def tables(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, 3)), columns=["a", "b", "c"])
    X = X.assign(town=rng.choice(["Oslo", "Lima", "Pune", None], 150), c=X["c"].where(X["b"] < 1))
    signal = X["a"] + (X["town"] == "Lima") + rng.normal(0, 0.5, 150)
    folder = tmp_path / "tables"
    folder.mkdir()
    X.assign(target=signal > 0).to_parquet(folder / "binary.parquet")
    X.assign(target=pd.qcut(signal, 3, labels=["x", "y", "z"])).to_parquet(folder / "three.parquet")
    X.assign(target=signal).to_csv(folder / "number.csv", index=False)
    (folder / "README.md").write_text("not a table")
    return folder


BOOSTERS = {
    "lightgbm": (LGBMClassifier, LGBMRegressor, {"n_jobs": 1, "verbose": -1}),
    "xgboost": (XGBClassifier, XGBRegressor, {"n_jobs": 1, "enable_categorical": True}),
    "hist_gradient_boosting": (
        HistGradientBoostingClassifier,
        HistGradientBoostingRegressor,
        {"categorical_features": None},
    ),
}


@pytest.mark.parametrize("file", ["binary.parquet", "three.parquet", "number.csv"])
@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("lightgbm", {"n_estimators": 70, "subsample": 0.7, "subsample_freq": 1}),
        ("lightgbm", {"n_estimators": 70, "reg_alpha": 1e9}),  # unable to split
        ("xgboost", {"n_estimators": 70, "max_depth": 2, "max_bin": 20}),
        ("hist_gradient_boosting", {"max_iter": 70, "max_leaf_nodes": 3}),
    ],
)
def test_every_stage_scores_as_a_separate_scikit_learn_fit_does(tables, file, family, config):
    table = read_table(tables / file)
    train, valid = split = table.splits()[0]
    results = trainer(family, table).evaluate(config, split)
    assert [next(iter(stage.values())) for stage, _ in results] == [17, 35, 70]
    classifier, regressor, settings = BOOSTERS[family]
    features = pd.DataFrame(table.codes()) if "hist" in family else table.X
    X, y = features.iloc[valid], table.y[valid]
    for stage, scores in results:
        model = (classifier if table.classes else regressor)(**stage, **settings)
        model.fit(features.iloc[train], table.y[train])
        if table.classes:
            odds = model.predict_proba(X)
            ranked = odds if table.classes > 2 else odds[:, 1]
            expected = {
                "log_loss": metrics.log_loss(y, odds),
                "auc": metrics.roc_auc_score(y, ranked, multi_class="ovr"),
                "accuracy": model.score(X, y),
            }
        else:
            expected = {"rmse": metrics.root_mean_squared_error(y, model.predict(X))}
        assert scores.pop("seconds") > 0
        assert scores == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("file", ["binary.parquet", "three.parquet", "number.csv"])
@pytest.mark.parametrize("family", ["lightgbm", "xgboost", "catboost"])
def test_a_fit_that_stops_early_keeps_its_curve_and_its_best_round(tables, file, family):
    table = read_table(tables / file)
    booster = trainer(family, table)
    config = {booster.rounds: 5000, "learning_rate": 0.3}
    results = booster.evaluate(config, table.splits()[0], Stopping(patience=25))
    curve = pd.DataFrame([scores for _, scores in results], [c[booster.rounds] for c, _ in results])
    assert curve.index[-1] == curve.iloc[:, 0].idxmin() + 25
    assert curve["seconds"].is_monotonic_increasing
    assert curve["auc"].max() > 0.75 if table.classes else curve["rmse"].min() < 0.8 * table.y.std()


@pytest.mark.parametrize("file", ["binary.parquet", "three.parquet", "number.csv"])
@pytest.mark.parametrize("family", ["random_forest", "svm", "mlp"])
def test_the_other_families_learn_from_gaps_and_categories(tables, file, family):
    table = read_table(tables / file)
    [(_, scores)] = trainer(family, table).evaluate({}, table.splits()[0])
    assert scores["auc"] > 0.75 if table.classes else scores["rmse"] < 0.8 * table.y.std()


@pytest.mark.parametrize("limits", [Limits(57, 12, 3), Limits(57.0, 12.0, 3.0)])
def test_limits_subsample_and_keep_the_commonest_classes(tmp_path, limits):
    frame = pd.DataFrame(np.eye(200, 30)).rename(columns=str)
    frame.assign(target=np.repeat([*"abcd"], [10, 100, 50, 40])).to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet").within(limits)
    assert table.X.shape == (19, 4)
    assert np.bincount(table.y.astype(int)).tolist() == [10, 5, 4]


@pytest.mark.usefixtures("cluster")
def test_it_builds_resumes_and_feeds_a_search(tables, tmp_path):
    def build(budget):
        return build_experience(tables, tmp_path / "out", work=tmp_path / "work", budget=budget)

    def fits(name):
        return json.loads((tmp_path / "work/lightgbm/fits" / f"{name}.json").read_bytes())

    build(Budget(explore=2, tune=0, candidates=0))
    begun = fits("three")
    begun[0]["kept"] = True  # lost if this fit is trained again
    (tmp_path / "work/lightgbm/fits/three.json").write_text(json.dumps(begun))
    experience = build(SMALL)
    assert fits("three")[:2] == begun
    steps = ["explore"] * 3 + ["tune"] * 2 + ["candidate"] * 2
    assert [fit["step"] for fit in fits("three")] == steps

    runs = {run.name: run for run in experience.runs()}
    assert {name: run.kind for name, run in runs.items()} == {
        "binary": "classification",
        "three": "classification",
        "number": "regression",
    }
    rates = [run.configs["learning_rate"] for run in runs.values()]
    winners = {rate[run.losses().argmin()] for rate, run in zip(rates, runs.values(), strict=True)}
    assert set.intersection(*map(set, rates)) & winners

    space, task = search_space("lightgbm"), Task(model="lightgbm")
    searcher = WarmStartSearch(space, "loss", "min", task=task, experience=experience)
    assert searcher.suggest("t").keys() == space.keys()

    pd.read_csv(tables / "number.csv")[:100].to_csv(tables / "number.csv", index=False)
    with pytest.raises(ValueError, match=r"another version of number\.csv"):
        build(SMALL)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("other.csv", "a,label\n1,2\n", "other.csv cannot be read. There is no column 'target'"),
        ("three.csv", "a,target\n1,2\n", "these repeat: three"),
        ("empty.csv", "", "empty.csv"),
        ("tiny.csv", "a,target\n1,x\n2,y\n", "tiny.csv has too few rows"),
        ("same.csv", "a,target\n" + "1,x\n" * 50, "same.csv has only one"),
        ("bare.csv", "target\n" + "x\ny\n" * 25, "bare.csv has no feature"),
    ],
)
def test_a_bad_table_is_named_before_any_training(
    tables, tmp_path, monkeypatch, name, text, message
):
    monkeypatch.delattr("hashlib.file_digest", raising=False)  # as on Python 3.10
    (tables / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        build_experience(tables, tmp_path / "out", work=tmp_path / "work")
    assert not list(tmp_path.rglob("fits"))


def test_a_folder_without_tables_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no Parquet or CSV files"):
        build_experience(tmp_path, tmp_path / "out", work=tmp_path / "work")


@pytest.mark.parametrize(
    ("targets", "classes"),
    [
        (["None", "Mild", "Severe"], 3),
        ([0, 1], 2),
        ([0.0, 1.0], 2),
        ([1, 2, 3], 3),
        ([True, False], 2),
        ([1.0, 2.0, 3.0], 0),
        (range(60), 0),
        ([Decimal("1.5"), Decimal("2.5"), Decimal("3.25")], 0),
    ],
)
def test_csv_and_parquet_agree_on_the_target(tmp_path, targets, classes):
    frame = pd.DataFrame({"a": range(60), "target": list(targets) * (60 // len(targets))})
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    csv, parquet = read_table(tmp_path / "t.csv"), read_table(tmp_path / "t.parquet")
    assert (csv.classes, parquet.classes, len(csv.y)) == (classes, classes, 60)
    assert csv.y.tolist() == parquet.y.tolist()


def test_dates_and_decimals_keep_their_order(tmp_path):
    columns = {
        "day": [dt.date(2020, 1, 1) + dt.timedelta(i) for i in range(39)] + [None],
        "price": [Decimal(i) / 4 for i in range(39)] + [None],
        "tags": [[1], [2, 3]] * 20,
    }
    pd.DataFrame(columns).assign(target=["x", "y"] * 20).to_parquet(tmp_path / "t.parquet")
    X = read_table(tmp_path / "t.parquet").X
    assert (X[["day", "price"]].diff()[1:-1] == [86400, 0.25]).all(axis=None)
    assert X.iloc[-1].isna().tolist() == [True, True, False]
    assert X["tags"].cat.categories.size == 2


def test_a_fold_with_one_class_still_has_scores(tmp_path):
    frame = pd.DataFrame({"a": range(3000), "target": np.arange(3000) < 3})
    frame.to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet").within(Limits(rows=60))
    [(_, scores)] = trainer("lightgbm", table).evaluate({"n_estimators": 16}, table.splits()[0])
    assert scores["auc"] == 0.5
