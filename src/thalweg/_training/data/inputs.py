"""The rows that a fit is given."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import InputError


@dataclass(frozen=True)
class FitInputs:
    """The arguments of `fit`. With `times`, the latest rows are held out."""

    X: Any
    y: Any
    regression: bool
    sample_weight: Any = None
    X_val: Any = None
    y_val: Any = None
    groups: Any = None
    times: NDArray[np.float64] | None = None
    classes: Any = None  # that y may lack
    total_rows: int | None = None  # if these are an even sample of more rows than memory holds
    distributed: bool = False  # whether those are on a cluster

    def check(self) -> None:
        if self.y is None:
            raise InputError("Training requires y to be passed, but the target y is None.")
        if (self.X_val is None) != (self.y_val is None):
            raise InputError("X_val and y_val go together. Give both, or neither.")
