"""Moved to `ray_warmstart.roles.metrics`."""

from ray_warmstart.roles.metrics import implied_kind, recorded_metric

__all__ = ["implied_kind", "recorded_metric"]
