"""`WarmStartSearchCV` against Optuna and FLAML, by loss on unseen rows and processor time."""
