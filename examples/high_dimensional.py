"""Search 40 mixed parameters with LAMCTSSearch, and draw what it learnt.

The objective is made up, so that it costs nothing: only the first three layers matter much.
"""

import math

from ray import tune

from ray_warmstart import LAMCTSSearch, plots

LAYER = {
    "rate": tune.loguniform(1e-5, 1),
    "dropout": tune.uniform(0, 0.8),
    "width": tune.lograndint(8, 1024),
    "activation": tune.choice(["relu", "gelu", "tanh"]),
}
SPACE = {f"layer{i}": dict(LAYER) for i in range(10)}


def train(config):
    misses = [
        (math.log10(layer["rate"]) + 2) ** 2
        + 10 * (layer["dropout"] - 0.2) ** 2
        + (math.log2(layer["width"]) - 7) ** 2 / 4
        + 2 * (layer["activation"] != "gelu")
        for layer in config.values()
    ]
    return {"loss": sum(miss / 2**depth for depth, miss in enumerate(misses))}


def main(trials=150):
    searcher = LAMCTSSearch(seed=0)
    config = tune.TuneConfig(
        search_alg=searcher,
        metric="loss",
        mode="min",
        num_samples=trials,
        max_concurrent_trials=2,
        reuse_actors=True,
    )
    tune.Tuner(train, param_space=SPACE, tune_config=config).fit()
    print(searcher.regions().round(2).to_string())
    for draw in (plots.best_so_far, plots.importance, plots.tree):
        draw(searcher).figure.savefig(f"{draw.__name__}.png", dpi=110)
        print(f"Saved {draw.__name__}.png")


if __name__ == "__main__":
    main()
