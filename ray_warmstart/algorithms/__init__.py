"""Optimisers and the models behind them. They know nothing of Ray."""
