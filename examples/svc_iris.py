"""Tune a support vector classifier on iris with SMACSearch, and see which parameters matter."""

from ray import tune
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from ray_warmstart import SMACSearch

SPACE = {
    "C": tune.loguniform(1e-3, 1e3),
    "gamma": tune.loguniform(1e-4, 10),
    "kernel": tune.choice(["rbf", "sigmoid"]),
    "shrinking": tune.choice([True, False]),
}


def train(config):
    return {"accuracy": cross_val_score(SVC(**config), *load_iris(return_X_y=True)).mean()}


def main(trials=30):
    searcher = SMACSearch(seed=0)
    config = tune.TuneConfig(
        search_alg=searcher,
        metric="accuracy",
        mode="max",
        num_samples=trials,
        max_concurrent_trials=2,
        reuse_actors=True,
    )
    best = tune.Tuner(train, param_space=SPACE, tune_config=config).fit().get_best_result()
    print(f"Accuracy {best.metrics['accuracy']:.3f} with {best.config}")
    print(searcher.importance().round(2).to_string())


if __name__ == "__main__":
    main()
