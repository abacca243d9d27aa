"""Optimisers and the models behind them. They know nothing of Ray.

Start with `optimizer`, which says what an optimiser is. The others serve:

- a cold search: `smac`, on a `surrogate` (`gaussian_process`, `kernels`, `forest`), or `facade`;
- LA-MCTS: `lamcts`, on a `partition`;
- a warm start: `warm_start`, on a `portfolio` of past runs' `surfaces` and `regrets`, weighted by
  `similarity`; and `landmarks` for the published one;
- HyperUCB: `hyperucb`, with its `rules`, `brackets`, `tournament`, `bandit` and learning `curves`;
- looking into a search: `importance` and `regions`.
"""
