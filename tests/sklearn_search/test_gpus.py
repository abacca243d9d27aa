"""On a cluster with one logical GPU. No real one is used: the fits only look at what they got."""

import json
import subprocess
import sys

PROGRAM = """
import json
import numpy as np
import ray
from lightgbm import LGBMRegressor
from ray_warmstart import WarmStartSearchCV

class Unfitted(LGBMRegressor):
    def fit(self, X, y):
        return self

def scoring(model, X, y):
    return {"gpus": len(ray.get_gpu_ids()), "threads": model.n_jobs}

ray.init(address="local", num_cpus=1, num_gpus=1, include_dashboard=False)
X, grid = np.arange(40.0)[:, None], {"device": ["cuda", "cpu"], "verbose": -1}
search = WarmStartSearchCV(Unfitted(), grid, cv=2, scoring=scoring, refit=False, race=False)
results = search.fit(X, X[:, 0]).cv_results_
scores = zip(results["mean_test_gpus"], results["mean_test_threads"])
print("RESULT", json.dumps(dict(zip(results["param_device"], scores))))
"""


def test_only_a_fit_on_the_gpu_reserves_one():
    output = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert output.returncode == 0, output.stderr
    found = json.loads(output.stdout.partition("RESULT")[2].splitlines()[0])
    assert found == {"cuda": [1, 1], "cpu": [0, 1]}
