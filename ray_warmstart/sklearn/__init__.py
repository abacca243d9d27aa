"""The warm start behind scikit-learn's search interface."""

from typing import TYPE_CHECKING

__all__ = ["WarmStartSearchCV"]

if TYPE_CHECKING:
    from ray_warmstart.sklearn.search import WarmStartSearchCV
else:

    def __getattr__(name: str) -> object:
        """joblib's workers import `fitting`, and need not wait for Ray to be imported too."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ray_warmstart.sklearn.search import WarmStartSearchCV

        return WarmStartSearchCV
