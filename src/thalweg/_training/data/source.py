"""The rows that a fit is given, wherever they are."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from thalweg._errors import InputError
from thalweg._messages import Row
from thalweg._training.data.dataset import Dataset
from thalweg._training.optimize.problem import Problem
from thalweg._training.optimize.runners import MemoryRunner, Runner
from thalweg._training.progress import Observer, Silent

T = TypeVar("T")
R = TypeVar("R")

_VALIDATION_ROW = partial(Row, source="the validation rows")


@dataclass(frozen=True)
class Pile:
    """Which `rows` of X are unlabelled, and so have no entry in y, and the columns that they came without."""

    rows: NDArray[np.bool_]
    lacking: frozenset[str]


@dataclass(frozen=True)
class DataSource:
    """The arguments of `fit`, as the caller gave them, and the means to descend on those rows.

    This class is for rows in memory. In a subclass for more rows than memory holds, the fields are an even
    sample, which settles the encoder, the validation set and the rate, while `runner` goes through them all.
    """

    X: Any
    y: Any
    regression: bool
    sample_weight: Any = None
    X_val: Any = None
    y_val: Any = None
    groups: Any = None
    times: NDArray[np.float64] | None = None  # by which the latest rows are held out
    classes: Any = None  # that y may lack
    total_rows: int | None = None  # if X is a sample
    locate: Callable[[int], Row] = Row  # finds a row of X, counted from 1, in the user's data
    locate_validation: Callable[[int], Row] = _VALIDATION_ROW  # and one of X_val
    unlabelled: Any = None  # more rows, until they join X as the `pile`
    pile: Pile | None = None

    def check(self) -> None:
        if self.y is None:
            raise InputError("Training requires y to be passed, but the target y is None.")
        if (self.X_val is None) != (self.y_val is None):
            raise InputError("X_val and y_val go together. Give both, or neither.")
        if self.groups is not None and self.times is not None:
            raise InputError("groups and time each decide what is held out. Give only one.")

    def runner(self, dataset: Dataset, problem: Problem, observer: Observer) -> Runner:
        """What takes the steps of `problem` on all the training rows, encoded as those of `dataset` are."""
        return MemoryRunner(problem)

    def map(self, task: Callable[[T, int, Observer], R], items: Sequence[T], threads: int) -> Iterator[R]:
        """task(item, its threads, an observer) for each item, in order. Each is a whole run, as of a fold."""
        observer, each = Silent(), max(threads // len(items), 1)
        with ThreadPoolExecutor(threads) as pool:
            try:
                yield from pool.map(lambda item: task(item, each, observer), items)
            finally:
                observer.stopped = True
