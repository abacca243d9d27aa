"""Choose a scikit-learn algorithm together with its settings, on the wine data.

The domains inside each option of the choice apply only when that option is taken.
"""

from ray import tune
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ray_warmstart import SMACSearch

ALGORITHMS = {
    "linear": LogisticRegression,
    "forest": RandomForestClassifier,
    "neighbours": KNeighborsClassifier,
}
OPTIONS = [
    {"name": "linear", "C": tune.loguniform(1e-3, 1e3), "max_iter": 1000},
    {"name": "forest", "min_samples_leaf": tune.lograndint(1, 30), "n_estimators": 30},
    {
        "name": "neighbours",
        "n_neighbors": tune.randint(1, 50),
        "weights": tune.choice(["uniform", "distance"]),
    },
]
SPACE = {"scale": tune.choice([True, False]), "model": tune.choice(OPTIONS)}


def train(config):
    settings = dict(config["model"])
    model = ALGORITHMS[settings.pop("name")](**settings)
    pipeline = make_pipeline(StandardScaler() if config["scale"] else "passthrough", model)
    scores = cross_val_score(pipeline, *load_wine(return_X_y=True), scoring="neg_log_loss")
    return {"loss": -scores.mean()}


def main(trials=40):
    config = tune.TuneConfig(
        search_alg=SMACSearch(seed=0),
        metric="loss",
        mode="min",
        num_samples=trials,
        max_concurrent_trials=2,
        reuse_actors=True,
    )
    best = tune.Tuner(train, param_space=SPACE, tune_config=config).fit().get_best_result()
    print(f"Log-loss {best.metrics['loss']:.3f} with {best.config}")


if __name__ == "__main__":
    main()
