"""What the callback of `fit` is shown."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any


@dataclass
class Epoch:
    """An epoch that has just ended: its `number` from 1, its mean training `loss`, and its `model`."""

    number: int
    loss: float
    _make: Callable[[], Any] = field(repr=False)

    @cached_property
    def model(self) -> Any:
        """A fitted estimator with the weights as they were at the end of this epoch."""
        return self._make()
