"""What the pipeline asks of its rows, wherever they are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from thalweg._messages import Row
from thalweg._training.data.dataset import EncodedDataset
from thalweg._training.data.inputs import FitInputs
from thalweg._training.optimize.problem import Problem
from thalweg._training.optimize.runners import Runner
from thalweg._training.progress import Observer, Silent

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class DataSource(ABC):
    """`inputs` are all the rows or, where memory cannot hold those, an even sample.

    The encoder, the validation set and the rate come from `inputs`. The descent is over all the rows.
    """

    inputs: FitInputs
    locate: Callable[[int], Row] = Row  # a row of `inputs` in the user's data

    @abstractmethod
    def runner(self, dataset: EncodedDataset, problem: Problem, observer: Observer) -> Runner:
        """What takes the steps of `problem` on all the training rows, encoded as those of `dataset` are."""

    def map(self, task: Callable[[T, int, Observer], R], items: Sequence[T], threads: int) -> Iterator[R]:
        """task(item, its threads, an observer) for each item, in order. Each is a whole run, as of a fold."""
        observer, each = Silent(), max(threads // len(items), 1)
        with ThreadPoolExecutor(threads) as pool:
            try:
                yield from pool.map(lambda item: task(item, each, observer), items)
            finally:
                observer.stopped = True
