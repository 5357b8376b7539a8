"""Methods that exist only where they will work."""

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any


class _Conditional:
    def __init__(self, check: Callable[[Any], None], method: Any) -> None:
        self._check, self._method = check, method
        update_wrapper(self, method)  # type: ignore[arg-type]

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        try:
            if model is not None:
                self._check(model)
        except AttributeError as reason:
            missing = f"This {type(model).__name__!r} has no attribute {self._method.__name__!r}"
            raise AttributeError(f"{missing}: {reason}.") from reason
        return self._method.__get__(model, owner)


def only_if(check: Callable[[Any], None]) -> Callable[[Any], Any]:
    """Like scikit-learn's `available_if`, but the error gives the reason that `check` raised."""
    return partial(_Conditional, check)
