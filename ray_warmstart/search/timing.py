"""Counting the time for which a searcher holds up Tune's control loop."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def timed(method: Method) -> Method:
    """Add the method's time to its object's `seconds`. Nested calls count once."""

    @wraps(method)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        before, start = self.seconds, time.perf_counter()
        try:
            return method(self, *args, **kwargs)
        finally:
            self.seconds = before + time.perf_counter() - start

    return cast(Method, wrapper)
